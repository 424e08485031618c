"""What a run's reports lead with: its groups of failures, and what has changed. All of it is plain text."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.history.encoding import RecordedRun, has_timings
from ck_matrix.history.failures import OpenFailure, OpenFailures, by_signature
from ck_matrix.history.regressions import EARLIER_RUNS_NEEDED
from ck_matrix.history.report import RunHistory
from ck_matrix.model.results import Result, Results
from ck_matrix.model.signatures import signature, telling_line
from ck_matrix.render.text import count
from ck_matrix.reports.overview import Fastest
from ck_matrix.triage.groups import Group

__all__ = ["Findings"]

_MOST_OF_A_KIND = 10
_HASH_DIGITS = 12


@dataclass(frozen=True, slots=True)
class Findings:
    results: Results
    groups: Sequence[Group]
    history: RunHistory | None = None
    history_error: str = ""
    """A sentence on why the run is not recorded, or why `history` is missing."""
    fastest: Sequence[Fastest] = ()

    def since(self, group: Group) -> RecordedRun | None:
        """The first earlier night with a failure like the group's that is still open."""
        return next(iter(self._first_nights(group).values()), None)

    def age(self, group: Group) -> str:
        if not self.history or not self.history.previous:
            return ""
        if not (since := self.since(group)):
            return "new"
        new = self._new_failures(group)
        return f"since {since}; {len(new):,} with a new message" if new else f"since {since}"

    def _first_nights(self, group: Group) -> dict[str, RecordedRun]:
        """For each of the group's signatures that an earlier night left open, the first; oldest first."""
        nights: dict[str, RecordedRun] = {}
        if not self.history or not self.history.previous:
            return nights
        for failure in self.history.open_failures:
            if failure.first_bad.position > self.history.previous.position:
                break
            if failure.signature in group.by_signature and group.condition.holds(failure.target):
                nights.setdefault(failure.signature, failure.first_bad)
        return nights

    def _new_failures(self, group: Group) -> list[Result]:
        """Judged by signature, so that a new kind of failure is news even where it joins an old group."""
        old = self._first_nights(group)
        new: list[Result] = []
        for text, failures in group.by_signature.items():
            if text not in old:
                new += failures
        return new

    def commit_range(self, group: Group) -> list[str]:
        """A sentence on the closest good and bad commits of one of the group's targets, if any has both."""
        if not (closest := self._closest_ends(group.failures)):
            return []
        failure, last_good = closest
        return [f"one of them was last good on {last_good}, and first bad on {failure.first_bad}"]

    def bisect_command(self, group: Group) -> str:
        """For a group with new failures of committed code, the command that finds their commit."""
        results, new = self.results, self._new_failures(group)
        if not (self.history and self.history.previous and new and results.commit) or results.uncommitted:
            return ""
        target, ends = new[0].target, ["--bad", results.commit[:_HASH_DIGITS]]
        # With both ends named, it also works where the history is not at hand.
        if closest := self._closest_ends(new):
            failure, last_good = closest
            if last_good.commit == results.commit:
                return ""  # the same code passed, so no commit is to blame
            target, ends = failure.target, ["--good", str(last_good.commit)[:_HASH_DIGITS], *ends]

        # It takes the options of the command that repeats a target, which may begin with a plan.
        words = results.arguments or ("ck-matrix", "run")
        program, options = words[: words.index("run")], words[words.index("run") + 1 :]
        if options and not options[0].startswith("--"):
            options = ("--plan", *options)
        return shlex.join([*program, "bisect", target.id, *ends, *options])

    def _closest_ends(self, failures: Sequence[Result]) -> tuple[OpenFailure, RecordedRun] | None:
        """Of these targets' open failures, the one that began soonest after a good night; and that night."""
        targets, ranges = {result.target for result in failures}, []
        for failure, last_good in self.history.last_good.items() if self.history else ():
            if failure.target in targets and last_good.commit and failure.first_bad.commit:
                ranges.append((failure, last_good))
        return min(ranges, key=lambda ends: ends[0].first_bad.position - ends[1].position, default=None)

    def still_open(self) -> list[OpenFailures]:
        """The open failures that this run does not show: it missed their targets, or cannot clear them."""
        if not self.history:
            return []
        shown = {(result.target, signature(result)) for result in self.results.results if result.failed}
        failures = self.history.open_failures
        return by_signature(
            failure for failure in failures if (failure.target, failure.signature) not in shown
        )

    def unjudged_speed(self) -> str:
        """Why the lack of a slowdown proves nothing. Empty if speed was judged, or nothing was timed."""
        if not self.history:
            return ""
        if not self.history.is_night:
            reason = "Speed is not judged: the history compares only the recorded runs of a sampled tier."
            return reason if has_timings(self.results.results) else ""
        if not self.history.unjudged:
            return ""
        names = [f"{unjudged.op} on {unjudged.place}" for unjudged in self.history.unjudged]
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
        most = max(unjudged.earlier_runs for unjudged in self.history.unjudged)
        return (
            f"Speed is not judged yet: that takes {EARLIER_RUNS_NEEDED} earlier runs that timed some of the "
            f"same targets, and the history has {f'at most {most}' if most else 'none'} for {listed}."
        )

    def changes(self) -> list[str]:
        """A sentence for each thing that is new."""
        lines = []
        if history := self.history:
            novelties = []
            for group in self.groups if history.previous else ():
                if new := self._new_failures(group):
                    message = f"{new[0].status}: {telling_line(new[0].error)}".removesuffix(": ")
                    novelties.append(f"New failure in {count(len(new), 'target')}: {message}")
            lines += _some(novelties)
            fixes = []
            for fixed in history.fixed:
                targets = count(fixed.targets, "target")
                fixes.append(f"Mended in {targets}, after failing since {fixed.first_bad}: {fixed.signature}")
            lines += _some(fixes)
            lines += _some(list(map(str, history.slowdowns)))
        lines += _some(self._quarantines())
        return [*lines, self.history_error] if self.history_error else lines

    def _quarantines(self) -> list[str]:
        covered: defaultdict[str, list[Result]] = defaultdict(list)
        for result in self.results.results:
            if result.known_failure:
                covered[result.known_failure].append(result)
        lines = []
        for name, own in sorted(covered.items()):
            if not (passes := [result for result in own if result.status == "unexpected-pass"]):
                continue
            advice = "It can go" if len(passes) == len(own) else "Narrow its condition"
            elsewhere = sorted({one.ran_on for one in passes if one.ran_on and not one.verified})
            if elsewhere and not any(one.verified for one in passes):
                advice += f", unless it needs the real device: these ran on {', '.join(elsewhere)}"
            share = f"{len(passes):,} of {count(len(own), 'target')}"
            lines.append(f"The known failure {name} passed in {share}. {advice}.")
        return lines


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_OF_A_KIND
    return [*lines[:_MOST_OF_A_KIND], f"And {more:,} more like these."] if more > 0 else lines
