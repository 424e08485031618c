"""From timings to ratios with intervals.

A *series* is one problem of one target. A *sample* is the logarithm of how many times longer the head took
than the base, in two timings made one after the other. Drift of the machine touches both, and so cancels.

Samples are averaged with the highest and lowest eighth left out, since a timing now and then is far off.
The interval is Tukey and McLaughlin's for such a trimmed mean. The chance that it misses is divided among all
the intervals of a comparison and all the times that they are looked at (Bonferroni's correction). So neither
a large plan nor stopping early makes a false alarm more likely.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ck_matrix.history.encoding import PASSES
from ck_matrix.model.results import Result

__all__ = [
    "LOOKS",
    "MISS_CHANCE",
    "Ratio",
    "Series",
    "SpeedVerdict",
    "TimingPair",
    "common_noise",
    "mean_ratio",
    "pair_timings",
    "ratio_of",
    "student",
]

SpeedVerdict = Literal["slower", "faster", "same", "unsettled"]

MISS_CHANCE = 0.05
"""That any interval of a comparison misses the true ratio."""
LOOKS = (8, 12, 18, 27, 40, 60)
"""The numbers of rounds after which the intervals are looked at. The last ends the timing."""

# The sign turns a metric into time. Throughput is preferred, as some programs round latency coarsely.
_SIGNS = {"tflops": -1, "latency_ms": 1, "bandwidth_gbs": -1}
_PRINTED_STEPS = (0.01, 0.001)
_MOST_FOR_NOISE = 500


class Series(NamedTuple):
    target_id: str
    problem: str


class TimingPair(NamedTuple):
    metric: str
    base: float
    head: float

    @property
    def sample(self) -> float:
        return _SIGNS[self.metric] * math.log(self.head / self.base)

    @property
    def rounding(self) -> float:
        """How far off the sample may be, since 0.03 and 0.04 may both stand for 0.035."""
        for step in _PRINTED_STEPS:
            if all(math.isclose(value / step, round(value / step)) for value in (self.base, self.head)):
                return step / 2 / self.base + step / 2 / self.head
        return 0.0


@dataclass(frozen=True, slots=True)
class Ratio:
    """The head's time over the base's, and an interval round it. Above 1, the head is slower."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, centre: float, margin: float) -> Ratio:
        """Both are logarithms."""
        margin = min(margin, 20)  # beyond this, it only says that nothing is known
        return cls(math.exp(centre), math.exp(centre - margin), math.exp(centre + margin))

    def widened(self, margin: float) -> Ratio:
        return Ratio(self.value, self.low / math.exp(margin), self.high * math.exp(margin))

    def verdict(self, threshold: float) -> SpeedVerdict:
        """A change between one and two thresholds may go either way, so that any ratio can be settled."""
        if self.low > 1 + threshold:
            return "slower"
        if self.high < 1 / (1 + threshold):
            return "faster"
        is_narrow = 1 / (1 + 2 * threshold) <= self.low and self.high <= 1 + 2 * threshold
        return "same" if is_narrow else "unsettled"

    def __str__(self) -> str:
        return f"{self.value:.3f}× ({self.low:.3f} to {self.high:.3f})"


def pair_timings(base: Result, head: Result) -> dict[Series, TimingPair]:
    """For each problem that both timed by the same metric, if both passed on one kind of device."""
    if base.status not in PASSES or head.status not in PASSES or base.ran_on != head.ran_on:
        return {}
    # Of several attempts at a problem, the last counts.
    base_metrics = {run.problem: run.metrics for run in base.runs if run.status == "passed"}
    pairs = {}
    for run in head.runs:
        for metric in _SIGNS if run.status == "passed" else ():
            before, after = base_metrics.get(run.problem, {}).get(metric, 0), run.metrics.get(metric, 0)
            if before > 0 and after > 0:
                pairs[Series(head.target.id, run.problem)] = TimingPair(metric, before, after)
                break
    return pairs


def student(freedom: int, chance: float) -> float:
    """The size that Student's t exceeds with this chance. This is Wallace's formula, which errs upwards."""
    normal = statistics.NormalDist().inv_cdf(chance / 2)
    return math.sqrt(freedom * math.expm1(normal**2 / (freedom - 0.5)))


def ratio_of(samples: Sequence[float], chance: float, rounding: float = 0.0) -> Ratio:
    """An interval that misses with this `chance`. One sample gives one that says nothing."""
    ordered, cut = sorted(samples), len(samples) // 8
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) < 2:
        return Ratio.around(kept[0], math.inf)
    # The spread is that of all samples, with those that were cut moved in to the nearest that was kept.
    pulled_in = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = math.sqrt(float(np.var(pulled_in)) * len(ordered) / (len(kept) * (len(kept) - 1)))
    return Ratio.around(statistics.fmean(kept), student(len(kept) - 1, chance) * error + rounding)


def mean_ratio(ratios: Iterable[Ratio]) -> Ratio:
    """The geometric mean. Its interval holds whenever all the parts' do, however they were picked."""
    values, lows, highs = zip(*((ratio.value, ratio.low, ratio.high) for ratio in ratios), strict=True)
    return Ratio(*map(statistics.geometric_mean, (values, lows, highs)))


def common_noise(samples: Sequence[float]) -> float:
    """The standard deviation of single samples of different series, even if half of them really changed.

    This is Rousseeuw and Croux's Qn: it goes by the closest quarter of all pairs.
    """
    some = np.array(samples[:: len(samples) // _MOST_FOR_NOISE + 1])
    distances = np.abs(some[:, None] - some)[np.triu_indices(len(some), 1)]
    return 2.22 * float(np.quantile(distances, 0.25))
