"""Find what a night ran slower than before, and tell that from noise.

1. A *series* is the timings of one target and one problem in one place. A timing's *change* is how much
   slower it is than the median of the few before it in its series. Nothing else is ever compared, since
   two targets or two devices differ in speed for good reasons.
2. One change is noisy, so the changes of a *group* of series are averaged, run by run. The groups are tried
   from wide to narrow: the op, each cell, each target, each problem. Series that a wide group explains are
   left out of the narrower ones, so that one cause gives one finding.
3. A group's *noise* is how much that same average moved in earlier runs. It is measured rather than derived
   from the single series, because a machine's bad day slows them all at once and does not average out.
4. Tonight's average is held against the noise with a t-test. The chance of a false alarm is fixed for the
   whole night, and is divided among all the groups that are tested.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.history.encoding import (
    TICKS,
    Batch,
    RecordedRun,
    Rows,
    Slowdown,
    UnjudgedOp,
    split_timing_word,
)
from ck_matrix.history.store import HistoryStore

__all__ = ["EARLIER_RUNS_NEEDED", "SlowGroup", "changes", "judge_speed", "slow_groups"]

Array = NDArray[Any]

_DATES = 60
"""How far back a series reaches."""
_BASELINE = 7
"""The timings whose median a new one is held against."""
_SMALLEST_CHANGE = 0.05
_FEWEST_NOISE_RUNS = 4
EARLIER_RUNS_NEEDED = _FEWEST_NOISE_RUNS + 2
"""The first run has no change, and the latest is kept out of the noise."""
_LEAST_NOISE = 0.002
_OUTLIER = 8
"""In medians of the size of a change. A past step this large was an event, not noise."""
_NOISE_OF_TWO_RUNS = 1.55
"""That of the sum of two runs' changes: more than √2, since they share their baseline."""
_FALSE_ALARMS = {"op": 0.003, "cell": 0.001, "target": 0.001, "problem": 0.001}
"""For each width of group, the chance allowed in a night."""
_MOST_KEPT = 200


@dataclass(frozen=True, slots=True)
class SlowGroup:
    group: int
    change: float
    noise: float


@dataclass(frozen=True, slots=True)
class _Changes:
    """The changes in the series that tonight's batches of one op continue, as parallel arrays."""

    series: Array
    """Which of the batches' timings, counted through them all."""
    run: Array
    """The run's index among the recent nights, of which tonight is the last."""
    change: Array


def judge_speed(store: HistoryStore, run: RecordedRun, batches: Sequence[Batch]) -> list[Slowdown]:
    """Judge a recorded night. Stores its largest slowdowns, and the ops that cannot be judged yet."""
    earlier_nights = store.recent_nights(_DATES, up_to=run)[:-1]
    by_op_and_place: defaultdict[tuple[str, str], list[Batch]] = defaultdict(list)
    for batch in batches:
        if len(batch.timings):
            by_op_and_place[batch.cell.op, batch.place].append(batch)

    slowdowns: list[Slowdown] = []
    for (op, place), op_batches in by_op_and_place.items():
        changed = _changes_of(store, op_batches, earlier_nights)
        # Each run with a change follows one that it was compared with, so this counts the earlier runs.
        earlier_runs = np.count_nonzero(np.bincount(changed.run))
        if earlier_runs < EARLIER_RUNS_NEEDED:
            store.add_speed_finding(run, UnjudgedOp(op, place, int(earlier_runs)))
        else:
            slowdowns += _widest_slowdowns(store, op_batches, changed, len(by_op_and_place))

    slowdowns.sort(key=lambda slowdown: (-slowdown.timings, -slowdown.change))
    for slowdown in slowdowns[:_MOST_KEPT]:
        store.add_speed_finding(run, slowdown)
    return slowdowns[:_MOST_KEPT]


def _changes_of(store: HistoryStore, batches: Sequence[Batch], nights: Sequence[RecordedRun]) -> _Changes:
    index_of = {night.number: index for index, night in enumerate(nights)}
    parts, first_series = [], 0
    for batch in batches:
        timings_by_run = {}
        for past in store.timings_of_cell(batch.cell, nights):
            if past.place == batch.place:
                timings_by_run[index_of[past.run.number]] = past.rows
        timings_by_run[len(nights)] = batch.timings
        part = _series_of(batch.timings, timings_by_run)
        part[0] += first_series
        parts.append(part)
        first_series += len(batch.timings)
    series, run, slowness = np.concatenate(parts, axis=1)
    change = changes(series, slowness / TICKS)
    has_change = ~np.isnan(change)
    return _Changes(series[has_change], run[has_change], change[has_change])


def _series_of(tonight: Rows, timings_by_run: dict[int, Rows]) -> Array:
    """Three parallel arrays: which of tonight's timings, the run, and slowness. Sorted by the first two."""
    timings = np.concatenate(list(timings_by_run.values()))
    runs = np.repeat(list(timings_by_run), list(map(len, timings_by_run.values())))

    # Most past timings are of targets that tonight's sample lacks. A table drops those cheaply.
    ran_tonight = np.zeros(timings[:, 0].max() + 1, bool)
    ran_tonight[tonight[:, 0]] = True
    kept = np.flatnonzero(ran_tonight.take(timings[:, 0]))
    timings, runs = timings.take(kept, axis=0), runs[kept]

    # The rest are matched to tonight's by target and problem, with a binary search.
    tonight_keys, keys = _series_keys(tonight), _series_keys(timings)
    order = tonight_keys.argsort()
    nearest = order[np.minimum(tonight_keys[order].searchsorted(keys), len(order) - 1)]
    matches = np.flatnonzero(tonight_keys[nearest] == keys)
    matches = matches[nearest[matches].argsort(kind="stable")]
    return np.stack([nearest[matches], runs[matches], timings[:, 2][matches]])


def _series_keys(timings: Rows) -> Array:
    return timings[:, 0].astype(np.int64) << 32 | timings[:, 1]


def changes(series: Array, slowness: Array) -> Array:
    """Each slowness less the median of those before it, or NaN. Items are sorted by series, then by time."""
    items = np.arange(len(series))
    series_start = np.maximum.accumulate(np.where(np.diff(series, prepend=-1) != 0, items, 0))
    predecessors = np.minimum(items - series_start, _BASELINE)
    # Each item gets a row of its predecessors. Gaps hold infinity, which sorting moves out of the way.
    window = np.full((len(series), _BASELINE), np.inf, np.float32)
    for back in range(1, _BASELINE + 1):
        np.copyto(window[back:, back - 1], slowness[:-back], where=predecessors[back:] >= back)
    window.sort(axis=1)
    row_starts = items * _BASELINE
    median = (
        window.take(row_starts + (predecessors - 1) // 2) + window.take(row_starts + predecessors // 2)
    ) / 2
    return np.where(predecessors > 0, slowness - median, np.nan)


def _widest_slowdowns(
    store: HistoryStore, batches: Sequence[Batch], changed: _Changes, ops_tested: int
) -> list[Slowdown]:
    """The batches are those of one op in one place."""
    # These arrays have an item for each series.
    batch_of = np.repeat(np.arange(len(batches)), [len(batch.timings) for batch in batches])
    target_rows, problems, _ = np.concatenate([batch.timings for batch in batches]).T
    group_keys = {
        "op": np.zeros_like(batch_of),
        "cell": batch_of,
        "target": batch_of << 32 | target_rows,
        "problem": np.arange(len(batch_of)),
    }
    # A value printed as 0.03 and then as 0.04 may hardly have moved, so a change must pass one such step.
    floors = np.log1p(1.5 * np.concatenate([batch.rounding for batch in batches]))
    is_unexplained = np.bincount(changed.series, minlength=len(batch_of)) > 0

    slowdowns = []
    for width, keys in group_keys.items():
        if not is_unexplained.any():
            break
        groups = np.unique(keys, return_inverse=True)[1]
        chance = _FALSE_ALARMS[width] / ops_tested / len(np.unique(groups[is_unexplained]))
        used = is_unexplained[changed.series]
        series = changed.series[used]
        for slow in slow_groups(
            groups[series], changed.run[used], changed.change[used], floors[series], chance
        ):
            members = np.flatnonzero((groups == slow.group) & is_unexplained)
            is_unexplained[members] = False
            batch = batches[batch_of[members[0]]]
            subject = _subject(store, width, batch, target_rows[members[0]], problems[members[0]])
            slowdowns.append(
                Slowdown(batch.cell.op, subject, batch.place, len(members), slow.change, slow.noise)
            )
    return slowdowns


def _subject(store: HistoryStore, width: str, batch: Batch, row: int, problem_word: int) -> str:
    if width == "op":
        return batch.cell.op
    if width == "cell":
        return str(batch.cell)
    target_id = store.target_id(batch.cell, row)
    if width == "target":
        return target_id
    problem, _ = split_timing_word(store.texts[problem_word])
    return f"{target_id} at {problem}"


def slow_groups(groups: Array, runs: Array, change: Array, floor: Array, chance: float) -> list[SlowGroup]:
    """The groups that are slower in the last of `runs` than noise makes them more than `chance` of the time.

    The arrays have an item for each change. Most of a group's last changes must pass their `floor`.
    """
    # Only a group in which most series slowed is a suspect. Else one very slow target would accuse its op.
    is_last = runs == runs.max()
    group_count = int(groups.max()) + 1
    is_slower = is_last & (change > np.maximum(floor, np.log1p(_SMALLEST_CHANGE)))
    slower = np.bincount(groups[is_slower], minlength=group_count)
    suspects = np.flatnonzero(2 * slower > np.bincount(groups[is_last], minlength=group_count))
    if not len(suspects):
        return []

    # Two tables with a row for each suspect and a column for each run: how many changes, and their mean.
    row_of = np.full(group_count, -1)
    row_of[suspects] = np.arange(len(suspects))
    is_suspect = row_of[groups] >= 0
    shape = len(suspects), int(runs.max()) + 1
    slots = row_of[groups[is_suspect]] * shape[1] + runs[is_suspect]
    counts = np.bincount(slots, minlength=shape[0] * shape[1]).reshape(shape)
    means = np.bincount(slots, change[is_suspect], counts.size).reshape(shape) / np.maximum(counts, 1)

    # The group's previous run may hold the same slowdown, so it adds to the evidence and not to the noise.
    rows, is_past = np.arange(len(suspects)), counts[:, :-1] > 0
    previous = np.where(is_past, np.arange(shape[1] - 1), 0).max(axis=1, initial=0)
    is_past[rows, previous] = False
    noise, noise_runs = _noise(means, counts, is_past)

    # A small slowdown shows better in two runs than in one. The previous run counts for less if it had
    # fewer timings, and never for more than tonight: a spike that is over is no finding.
    tonight = means[:, -1]
    weight = np.sqrt(np.minimum(counts[rows, previous] / counts[:, -1], 1))
    two_runs = (tonight + np.minimum(means[rows, previous] * weight, tonight)) / _NOISE_OF_TWO_RUNS
    student = np.maximum(np.maximum(tonight, two_runs), 0) / noise

    # Wallace's approximation turns Student's t into a normal deviate, for which Python has quantiles.
    freedom = np.maximum(noise_runs, 1)
    normal = np.sqrt((freedom - 0.5) * np.log1p(student**2 / freedom))
    is_slow = (noise_runs >= _FEWEST_NOISE_RUNS) & (normal > -NormalDist().inv_cdf(chance))
    found = []
    for row in np.flatnonzero(is_slow):
        found.append(SlowGroup(int(suspects[row]), float(np.expm1(tonight[row])), float(noise[row])))
    return found


def _noise(means: Array, counts: Array, is_past: Array) -> tuple[Array, Array]:
    """For each group, the root mean square of its past means, and the number of runs that gave it."""
    # A mean of fewer timings is noisier. A past mean of more timings than tonight's is scaled up to match.
    # One of fewer is not scaled down, since the noise that all series share would not shrink.
    sizes = np.abs(means[:, :-1]) * np.sqrt(np.maximum(counts[:, :-1] / counts[:, -1:], 1))
    # An earlier real slowdown, or its fix, would pass for noise and hide the next one.
    median = np.sort(np.where(is_past, sizes, np.inf), axis=1)[
        np.arange(len(means)), is_past.sum(axis=1) // 2
    ]
    is_noise = is_past & (sizes <= np.maximum(_OUTLIER * median, _SMALLEST_CHANGE)[:, None])
    runs = is_noise.sum(axis=1)
    noise = np.sqrt((sizes**2 * is_noise).sum(axis=1) / np.maximum(runs, 1))
    return np.maximum(noise, _LEAST_NOISE), runs
