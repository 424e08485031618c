"""Between which two nights a target broke or slowed, as the ends from which to bisect."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.history.encoding import RecordedRun
from ck_matrix.history.failures import commit_range
from ck_matrix.history.store import HistoryStore
from ck_matrix.model.targets import Target

__all__ = ["KnownEnds", "ends_of_failure", "ends_of_slowdown"]

_MOST_NIGHTS = 30
"""Of a target's timings, so that an old step does not outweigh a recent one."""


@dataclass(frozen=True, slots=True)
class KnownEnds:
    good: Sequence[str] = ()
    """Commits to try as the good end, newest first."""
    bad: RecordedRun | None = None
    signature: str | None = None


def ends_of_failure(store: HistoryStore, target: Target) -> KnownEnds:
    failure, last_pass = store.open_failure(target), store.last_pass(target)
    last_good, first_bad = commit_range(store, target) or (last_pass and last_pass.run, None)
    signature = failure.signature if failure else None
    if last_good and last_good.commit:
        return KnownEnds([last_good.commit], first_bad, signature)

    # A sample seldom repeats a target, so it may never have run before. The nights before its failure are
    # then guesses: the last, and ever further back, up to the first.
    commits: dict[str, None] = {}
    for run in reversed(store.runs()[: first_bad.position if first_bad else None]):
        if run.commit and not run.is_provisional:
            commits[run.commit] = None
    guesses = []
    for number, commit in enumerate(commits, 1):
        if number.bit_count() == 1 or number == len(commits):
            guesses.append(commit)
    return KnownEnds(guesses, first_bad, signature)


def ends_of_slowdown(store: HistoryStore, target: Target) -> KnownEnds:
    """The nights on each side of the clearest step up in its times, on the device that timed it last."""
    timed = []
    for outcome in store.outcomes(target):
        if outcome.timings and outcome.run.commit and not outcome.run.is_provisional:
            timed.append(outcome)
    timed = [outcome for outcome in timed if outcome.place == timed[-1].place][-_MOST_NIGHTS:]
    by_series: defaultdict[tuple[str, str], list[tuple[RecordedRun, float]]] = defaultdict(list)
    for outcome in timed:
        for problem, metrics in outcome.timings.items():
            for metric, value in metrics.items():
                slowness = -math.log(value) if metric == "tflops" else math.log(value)
                by_series[problem, metric].append((outcome.run, slowness))

    ends, clearest = KnownEnds(), 0.0
    for series in by_series.values():
        runs, values = zip(*series, strict=True)
        for split in range(1, len(series)):
            # A step counts for more the more nights stand on both sides of it.
            step = statistics.fmean(values[split:]) - statistics.fmean(values[:split])
            clearness = step * math.sqrt(split * (len(series) - split) / len(series))
            if clearness > clearest and runs[split - 1].commit != runs[split].commit:
                ends, clearest = KnownEnds([runs[split - 1].commit], runs[split]), clearness
    return ends
