"""Tell a slowdown from noise.

A series is the timings of one target and one problem on one device. Each timing is held against the median
of the few before it in its own series, and against nothing else. The changes of a group of series are
averaged run by run, and tonight's average is held against that group's averages in earlier runs. So noise
that all series share, such as a machine's bad day, counts as noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["Excess", "changes", "excesses"]

Array = NDArray[Any]

SMALLEST_CHANGE = 0.05
FEWEST_RUNS = 4
"""From which to judge a group's noise."""

_BASELINE = 7
_LEAST_NOISE = 0.002
_OUTLIER = 8
"""In medians of the size of a change. A past step this large was an event, not noise."""
_TWO_RUNS = 1.55
"""The noise of the sum of two runs' changes: more than √2, since they share their baseline."""


@dataclass(frozen=True, slots=True)
class Excess:
    group: int
    change: float
    noise: float


def changes(series: Array, slowness: Array) -> Array:
    """Each timing less the median of those before it, or NaN. Rows are sorted by series, then by time."""
    rows = np.arange(len(series))
    first = np.maximum.accumulate(np.where(np.diff(series, prepend=-1) != 0, rows, 0))
    before = np.minimum(rows - first, _BASELINE)
    window = np.full((len(series), _BASELINE), np.inf, np.float32)
    for back in range(1, _BASELINE + 1):
        np.copyto(window[back:, back - 1], slowness[:-back], where=before[back:] >= back)
    window.sort(axis=1)
    median = (window[rows, (before - 1) // 2] + window[rows, before // 2]) / 2
    return np.where(before > 0, slowness - median, np.nan)


def excesses(groups: Array, runs: Array, change: Array, floor: Array, chance: float) -> list[Excess]:
    """The groups that are slower in the last of `runs` than noise makes them more than `chance` of the time.

    The arrays have an element for each change. Most of a group's changes must pass their `floor`.
    """
    is_last = runs == runs.max()
    size = int(groups.max()) + 1
    slower = is_last & (change > np.maximum(floor, np.log1p(SMALLEST_CHANGE)))
    suspects = np.flatnonzero(
        2 * np.bincount(groups[slower], minlength=size) > np.bincount(groups[is_last], minlength=size)
    )
    if not len(suspects):
        return []
    row_of = np.full(size, -1)
    row_of[suspects] = np.arange(len(suspects))
    chosen = row_of[groups] >= 0
    shape = len(suspects), int(runs.max()) + 1
    keys = row_of[groups[chosen]] * shape[1] + runs[chosen]
    counts = np.bincount(keys, minlength=shape[0] * shape[1]).reshape(shape)
    means = np.bincount(keys, change[chosen], counts.size).reshape(shape) / np.maximum(counts, 1)

    # The group's previous run may hold the same slowdown, so it adds to the evidence and not to the noise.
    rows, is_past = np.arange(shape[0]), counts[:, :-1] > 0
    previous = np.where(is_past, np.arange(shape[1] - 1), 0).max(axis=1, initial=0)
    is_past[rows, previous] = False
    # A mean of fewer timings is noisier. Weights bring the earlier runs to tonight's count, but never below.
    past = np.abs(means[:, :-1]) * np.sqrt(np.maximum(counts[:, :-1] / counts[:, -1:], 1))
    middle = np.sort(np.where(is_past, past, np.inf), axis=1)[rows, is_past.sum(axis=1) // 2]
    is_past &= past <= np.maximum(_OUTLIER * middle, SMALLEST_CHANGE)[:, None]
    known = is_past.sum(axis=1)
    freedom = np.maximum(known, 1)
    noise = np.maximum(np.sqrt((past**2 * is_past).sum(axis=1) / freedom), _LEAST_NOISE)
    tonight, before = means[:, -1], means[rows, previous]
    before = np.minimum(before * np.sqrt(np.minimum(counts[rows, previous] / counts[:, -1], 1)), tonight)
    student = np.maximum(np.maximum(tonight, (tonight + before) / _TWO_RUNS), 0) / noise
    normal = np.sqrt((freedom - 0.5) * np.log1p(student**2 / freedom))  # Wallace's approximation
    found = (known >= FEWEST_RUNS) & (normal > -NormalDist().inv_cdf(chance))
    return [
        Excess(int(suspects[row]), float(np.expm1(tonight[row])), float(noise[row]))
        for row in np.flatnonzero(found)
    ]
