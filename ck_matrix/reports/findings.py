"""What a run's reports lead with: its groups of failures, and what has changed. All of it is plain text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.history.database import Stamp
from ck_matrix.history.news import News
from ck_matrix.model.results import Result, Results
from ck_matrix.render.text import count
from ck_matrix.triage.groups import Group

__all__ = ["Findings"]

_MOST_OF_A_KIND = 10


@dataclass(frozen=True, slots=True)
class Findings:
    results: Results
    groups: Sequence[Group]
    news: News | None = None
    history_error: str = ""

    def since(self, group: Group) -> Stamp | None:
        """The first earlier run with a failure like the group's that is still open."""
        older = self.news.older.get(group.signature, ()) if self.news else ()
        return next((run for run, target in older if group.condition.holds(target)), None)

    def age(self, group: Group) -> str:
        if not self.news or not self.news.previous:
            return ""
        return f"since {since}" if (since := self.since(group)) else "new"

    def changes(self) -> list[str]:
        """A sentence for each thing that is new."""
        lines = []
        if news := self.news:
            new = [group for group in self.groups if self.age(group) == "new"]
            lines += _some(
                [f"New failure in {count(len(own.failures), 'target')}: {own.signature}" for own in new]
            )
            lines += _some(
                [
                    f"Mended in {count(number, 'target')}, after failing since {since}: {signature}"
                    for signature, number, since in news.mended
                ]
            )
            lines += _some(list(map(str, news.slowdowns)))
        lines += _some(self._quarantines())
        return [*lines, f"No word from the history: {self.history_error}"] if self.history_error else lines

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
