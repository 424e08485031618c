"""What two sides differ in: statuses and speed. The sides are two commits, or two finished runs."""

from __future__ import annotations

import dataclasses
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ck_matrix.commits.speed import (
    MISS_CHANCE,
    Ratio,
    Series,
    SpeedVerdict,
    TimingPair,
    common_noise,
    mean_ratio,
    pair_timings,
    ratio_of,
    student,
)
from ck_matrix.history.encoding import PASSES
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Target
from ck_matrix.text import count
from ck_matrix.triage.conditions import Condition
from ck_matrix.triage.grouping import triage
from ck_matrix.triage.groups import Group

__all__ = [
    "ComparedSide",
    "Comparison",
    "OpSpeed",
    "SeriesSpeed",
    "SpeedChange",
    "StatusChange",
    "StatusPair",
    "compare_runs",
    "status_change",
]

StatusChange = Literal["new-failure", "fixed", "still-failing", "flaky", "unchanged", "not-judged"]

_FEWEST_FOR_NOISE = 6
_FEWEST_THAT_AGREE = 3
_LONE_TIMING_DOUBT = math.log(2)
"""A timing that nothing backs up may be this far off, as when another job took the machine for a moment."""


@dataclass(frozen=True, slots=True)
class ComparedSide:
    name: str
    """The ref or the folder, as it was given."""
    commit: str | None


@dataclass(frozen=True, slots=True)
class StatusPair:
    """One target on both sides. A side that did not plan it has it `skipped`."""

    base: Result
    head: Result
    change: StatusChange


@dataclass(frozen=True, slots=True)
class SeriesSpeed:
    target: Target
    problem: str
    ratio: Ratio
    timings: Sequence[TimingPair]


@dataclass(frozen=True, slots=True)
class OpSpeed:
    op: str
    ratio: Ratio
    series: int


@dataclass(frozen=True, slots=True)
class SpeedChange:
    """Series that moved the same way, and what sets their targets apart from those that did not."""

    members: Sequence[SeriesSpeed]
    """The largest change comes first."""
    condition: Condition
    """Without clauses where nothing simple does."""
    ratio: Ratio


@dataclass(frozen=True, slots=True)
class Comparison:
    base: ComparedSide
    head: ComparedSide
    statuses: Sequence[StatusPair]
    threshold: float
    """The smallest change of speed that counts, as a fraction."""
    series: Sequence[SeriesSpeed] = ()
    ops: Sequence[OpSpeed] = ()
    rounds: int | None = None
    """The most times that a target was timed on each side. None for finished runs."""
    build_only: bool = False
    notes: Sequence[str] = field(default_factory=tuple)
    """What the reader must know to trust the rest."""

    def having(self, change: StatusChange) -> list[StatusPair]:
        return [pair for pair in self.statuses if pair.change == change]

    def series_that_are(self, verdict: SpeedVerdict) -> list[SeriesSpeed]:
        return [series for series in self.series if series.ratio.verdict(self.threshold) == verdict]

    def ops_that_are(self, verdict: SpeedVerdict) -> list[OpSpeed]:
        return [op for op in self.ops if op.ratio.verdict(self.threshold) == verdict]

    @property
    def is_slower(self) -> bool:
        return bool(self.series_that_are("slower") or self.ops_that_are("slower"))

    @property
    def has_evidence(self) -> bool:
        """False where no target got through on either side, so that the lack of a change means nothing."""
        for pair in self.statuses:
            if pair.change in ("new-failure", "fixed"):
                return True
            only_builds = self.build_only or pair.head.not_run_cause == "no-run-step"
            if pair.change == "unchanged" and (pair.head.was_executed or only_builds):
                return True
        return False

    @property
    def ok(self) -> bool:
        return self.has_evidence and not self.having("new-failure") and not self.is_slower

    def failure_groups(self) -> list[Group]:
        """The new failures, by cause."""
        results = [
            pair.head for pair in self.statuses if pair.change in ("new-failure", "unchanged", "fixed")
        ]
        return triage(None, results)

    def speed_changes(self, verdict: SpeedVerdict) -> list[SpeedChange]:
        """The series that are `slower` or `faster`, by the parameters that explain them."""
        moved: defaultdict[Target, list[SeriesSpeed]] = defaultdict(list)
        for series in self.series_that_are(verdict):
            moved[series.target].append(series)
        # Triage finds what sets failures apart from passes. Here the targets that moved play the failures.
        # A target that is unsettled is evidence for neither.
        results = {target: Result(target, "wrong", "device") for target in moved}
        unsettled = {series.target for series in self.series_that_are("unsettled")}
        for series in self.series:
            if series.target not in unsettled:
                results.setdefault(series.target, Result(series.target, "passed", "device"))

        changes = []
        for group in triage(None, list(results.values())):
            members = []
            for result in group.failures:
                members += moved[result.target]
            members.sort(key=lambda series: -abs(math.log(series.ratio.value)))
            condition = group.condition if group.passes and not group.passes_inside else Condition()
            changes.append(SpeedChange(members, condition, mean_ratio(series.ratio for series in members)))
        return changes


def status_change(base: Result, head: Result) -> StatusChange:
    if head.failed:
        # A target that is new, or was quarantined, must not fail either. But if the base merely did not
        # get as far, nobody knows whether it would have failed too.
        if base.failed:
            return "still-failing"
        is_new = base.not_run_cause == "outdated" or base.status == "known-failure"
        if is_new or (base.status != "skipped" and not head.was_executed):
            return "flaky" if base.flaky else "new-failure"
        return "new-failure" if base.status in PASSES and base.ran_on == head.ran_on else "not-judged"
    if base.failed or base.status == "known-failure":
        if head.status == "known-failure":
            return "still-failing"
        got_as_far = head.status in PASSES and base.ran_on in (None, head.ran_on)
        if got_as_far or (head.status == "built" and not base.was_executed):
            return "flaky" if head.flaky else "fixed"
        return "not-judged"
    if head.flaky:
        return "flaky"
    if head.status in PASSES and (base.status in PASSES or base.not_run_cause == "outdated"):
        return "unchanged"
    return "unchanged" if base.status == head.status == "built" else "not-judged"


def compare_runs(names: tuple[str, str], base: Results, head: Results, threshold: float) -> Comparison:
    """Judge two finished runs by what they hold, which is one timing of each series."""
    base_results = {result.target: result for result in base.results}
    head_results = {result.target: result for result in head.results}
    statuses, timings = [], {}
    for target in {**head_results, **base_results}:
        absent = Result(target, "skipped", error="It is not in this run.")
        before, after = base_results.get(target, absent), head_results.get(target, absent)
        statuses.append(StatusPair(before, after, status_change(before, after)))
        timings.update(pair_timings(before, after))

    sides = ComparedSide(names[0], base.commit), ComparedSide(names[1], head.commit)
    build_only = base.settings.build_only and head.settings.build_only
    notes = _differences_beside_code(base, head, statuses)
    comparison = Comparison(*sides, statuses, threshold, build_only=build_only, notes=notes)
    if not timings:
        return comparison
    targets = {target.id: target for target in head_results}
    notes.append(
        "Each run timed each problem once, so a change of the machine between them cannot be told from one "
        "of the code. Compare the two commits for intervals that can."
    )
    series, ops = _single_timings(targets, timings)
    return _doubt_lone_timings(dataclasses.replace(comparison, series=series, ops=ops))


def _single_timings(
    targets: Mapping[str, Target], timings: Mapping[Series, TimingPair]
) -> tuple[list[SeriesSpeed], list[OpSpeed]]:
    """With no repeats to show the noise, it is taken from how much the series disagree."""
    ops = {targets[key.target_id].cell.op for key in timings}
    chance = MISS_CHANCE / (len(timings) + len(ops))
    margin = _LONE_TIMING_DOUBT
    if len(timings) >= _FEWEST_FOR_NOISE:
        noise = common_noise([timing.sample for timing in timings.values()])
        margin = min(margin, noise * student(len(timings) // 2, chance))

    by_op: defaultdict[str, list[SeriesSpeed]] = defaultdict(list)
    for key, timing in timings.items():
        target, ratio = targets[key.target_id], Ratio.around(timing.sample, margin + timing.rounding)
        by_op[target.cell.op].append(SeriesSpeed(target, key.problem, ratio, [timing]))

    all_series, op_speeds = [], []
    for op, members in by_op.items():
        all_series += members
        ratio = mean_ratio(series.ratio for series in members)
        if len(members) >= _FEWEST_FOR_NOISE:
            rounding = statistics.fmean(series.timings[0].rounding for series in members)
            ratio = ratio_of([series.timings[0].sample for series in members], chance, rounding)
        op_speeds.append(OpSpeed(op, ratio, len(members)))
    return all_series, op_speeds


def _doubt_lone_timings(comparison: Comparison) -> Comparison:
    """One timing can be far off. A change is believed if its whole op, or a condition, backs it up."""
    if len(comparison.series) < _FEWEST_FOR_NOISE:
        return comparison  # every interval holds that doubt already
    lone: set[Series] = set()
    for verdict in ("slower", "faster"):
        moved = Counter(series.target.cell.op for series in comparison.series_that_are(verdict))
        whole_ops = {op.op for op in comparison.ops if 2 * moved[op.op] > max(op.series, _FEWEST_THAT_AGREE)}
        for change in comparison.speed_changes(verdict):
            if change.condition.clauses and len(change.members) >= _FEWEST_THAT_AGREE:
                continue
            for series in change.members:
                if series.target.cell.op not in whole_ops:
                    lone.add(Series(series.target.id, series.problem))

    all_series = []
    by_op: defaultdict[str, list[Ratio]] = defaultdict(list)
    for series in comparison.series:
        is_lone = Series(series.target.id, series.problem) in lone
        ratio = series.ratio.widened(_LONE_TIMING_DOUBT) if is_lone else series.ratio
        all_series.append(dataclasses.replace(series, ratio=ratio))
        by_op[series.target.cell.op].append(ratio)
    # The interval of a small op is made of those of its series, so it widens with them.
    ops = []
    for op in comparison.ops:
        is_small = op.series < _FEWEST_FOR_NOISE
        ops.append(dataclasses.replace(op, ratio=mean_ratio(by_op[op.op])) if is_small else op)
    return dataclasses.replace(comparison, series=all_series, ops=ops)


def _differences_beside_code(base: Results, head: Results, statuses: Sequence[StatusPair]) -> list[str]:
    notes = []
    for name, run in [("base", base), ("head", head)]:
        if run.uncommitted:
            notes.append(f"The {name} ran with uncommitted changes.")
        if run.partial:
            notes.append(f"The {name} did not finish: {run.stopped}.")
    if base.code and head.code:
        for tool in sorted(base.code.tools.keys() & head.code.tools.keys()):
            if base.code.tools[tool] != head.code.tools[tool]:
                notes.append(f"{tool} changed too, from {base.code.tools[tool]} to {head.code.tools[tool]}.")
    moved = 0
    for pair in statuses:
        moved += pair.base.was_executed and pair.head.was_executed and pair.base.ran_on != pair.head.ran_on
    if moved:
        notes.append(f"Speed is not judged for {count(moved, 'target')} that ran on different devices.")
    return notes
