"""Decide whether one commit is good or bad: for a failure that may be flaky, and for a slowdown.

A criterion is measured on the two ends of the range, and is then held against each commit between them.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from ck_matrix.commits.bench import Bench
from ck_matrix.commits.speed import LOOKS, MISS_CHANCE, Ratio, Series, TimingPair, pair_timings, ratio_of
from ck_matrix.history.encoding import PASSES
from ck_matrix.model.results import FAILURES, Result
from ck_matrix.model.signatures import signature, signature_of, telling_line
from ck_matrix.text import count

__all__ = ["CommitVerdict", "FailureCriterion", "Judgement", "RunTally", "SlowdownCriterion"]

CommitVerdict = Literal["good", "bad", "skipped"]
Judgement = tuple[CommitVerdict, str]
"""A verdict, and what it rests on in words."""

_END_RUNS, _FLAKY_END_RUNS, _MOST_END_RUNS = 12, 48, 200
_ENOUGH_FAILURES = 30
_MOST_RUNS = 1000
_MOST_OTHER_FAILURES = 4
"""In a row. Fewer may be flakiness that has nothing to do with the commit."""
_SURE = math.log(100_000)
"""The odds at which a commit is decided."""


@dataclass(slots=True)
class RunTally:
    """How the runs of one target on one commit ended."""

    bench: Bench
    target_id: str
    runs: int = 0
    passes: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    """By signature. A run whose problems fail in several ways counts for each, the worst first."""
    last: Result | None = None

    @property
    def can_repeat(self) -> bool:
        return self.bench.has_run(self.target_id)

    def run(self) -> list[str]:
        """Run once more, and return the signatures that showed."""
        result = self.last = self.bench.run([self.target_id])[self.target_id]
        signatures = [signature(result)] if result.failed else []
        # These hold what a worse problem, or an entry of known failures, would hide.
        for run in result.runs:
            if run.status in FAILURES:
                signatures.append(signature_of(result.target, run.status, run.error))
        if result.status == "known-failure" and not result.runs:
            signatures.append(signature_of(result.target, "build-failed", result.error))
        self.runs += 1
        self.passes += result.status in PASSES and result.was_executed
        self.failures.update(dict.fromkeys(signatures, 1))
        return signatures

    def run_as_end(self, wanted: str | None, at_least: int = 0) -> None:
        """Run often enough to know how often `wanted`, or else the commonest failure, shows."""
        self.run()
        while self.can_repeat and self.runs < _MOST_END_RUNS:
            hits = self.failures[wanted] if wanted else max(self.failures.values(), default=0)
            if not hits and not self.passes:
                needed = _MOST_OTHER_FAILURES  # it is broken in another way
            elif hits and self.passes:
                needed = _MOST_END_RUNS if hits < _ENOUGH_FAILURES else max(_FLAKY_END_RUNS, at_least)
            else:
                # The bad end must get its chance to fail. The good end needs as many runs as that had.
                needed = max(_END_RUNS, at_least) if hits or at_least else _FLAKY_END_RUNS
            if self.runs >= needed:
                break
            self.run()

    def describe(self, wanted: str) -> str:
        assert self.last
        if not self.can_repeat or not (self.failures[wanted] or self.passes):
            return _outcome(self.last)
        if self.failures[wanted]:
            return f"failed in {self.failures[wanted]:,} of {count(self.runs, 'run')}"
        return f"passed {self.passes:,} of {count(self.runs, 'run')}"


@dataclass(frozen=True, slots=True)
class FailureCriterion:
    """The failure that is followed, and how often it shows."""

    signature: str
    is_of_build: bool
    rate_if_bad: float
    """A cautious estimate, on the low side."""
    rate_if_good: float
    """On the high side. A flaky test may fail in the same way on good commits."""
    is_flaky: bool

    @classmethod
    def of(cls, wanted: str, good: RunTally, bad: RunTally) -> FailureCriterion | None:
        """None unless the good end is clearly better than the bad one."""
        if not bad.can_repeat:
            return cls(wanted, True, 1, 0, False) if _has_built(good) else None
        # Where chance is at work, the ends must differ by more than chance would make them.
        is_flaky = bool(bad.passes or good.failures[wanted])
        deviations = 2 if is_flaky else 1
        rate_if_bad = _rate_range(bad.failures[wanted], bad.passes, deviations)[0]
        rate_if_good = _rate_range(good.failures[wanted], good.passes, deviations)[1]
        if not good.passes or rate_if_bad < min(1.5 * rate_if_good, rate_if_good + 0.2):
            return None
        return cls(wanted, False, rate_if_bad, rate_if_good, is_flaky)

    def judge(self, bench: Bench, target_id: str) -> Judgement:
        """Wald's sequential test: each run moves the odds, until they are clear one way or the other."""
        tally = RunTally(bench, target_id)
        signatures = tally.run()
        if self.is_of_build:
            if _has_built(tally):
                return "good", "it builds"
            return "bad" if self.signature in signatures else "skipped", tally.describe(self.signature)

        weight_of_failure = math.log(self.rate_if_bad / self.rate_if_good)
        weight_of_pass = math.log((1 - self.rate_if_bad) / (1 - self.rate_if_good))
        telling_runs, last_telling = 0, 0
        while tally.can_repeat and tally.runs < _MOST_RUNS:
            hits = tally.failures[self.signature]
            if hits + tally.passes > telling_runs:
                telling_runs, last_telling = hits + tally.passes, tally.runs
            # A commit that has shown it can get through is given more patience.
            if tally.runs - last_telling >= _MOST_OTHER_FAILURES * (3 if telling_runs else 1):
                break
            # Mixed results where the ends had none mean that the rates are off, so more is asked for.
            needed = 2 * _SURE if hits and tally.passes and not self.is_flaky else _SURE
            odds = hits * weight_of_failure + tally.passes * weight_of_pass
            if abs(odds) >= needed:
                return "bad" if odds > 0 else "good", tally.describe(self.signature)
            tally.run()
        return "skipped", tally.describe(self.signature)


@dataclass(frozen=True, slots=True)
class SlowdownCriterion:
    """The problem that slowed most surely, and by how much. A commit is bad if it has over half of that."""

    problem: str
    ratio: float

    def judge(self, good: Bench, bench: Bench, target_id: str) -> Judgement:
        """Times the commit in turns with the good end, since the machine's own speed may have moved."""
        halfway, series = math.sqrt(self.ratio), Series(target_id, self.problem)
        if not bench.has_run(target_id):
            return "skipped", _outcome(bench.run([target_id])[target_id])
        timings: list[TimingPair] = []
        ratio: Ratio | None = None
        for number in range(LOOKS[-1] + 1):
            results = {}
            for side in (good, bench) if number % 2 else (bench, good):
                results[side] = side.run([target_id])[target_id]
            timing = pair_timings(results[good], results[bench]).get(series)
            if timing is None and not timings and number >= _MOST_OTHER_FAILURES:
                has_passed = results[bench].status in PASSES
                return "skipped", "it gave no timing" if has_passed else _outcome(results[bench])
            if timing is None or number == 0:  # the first round only warms up
                continue
            timings.append(timing)
            if len(timings) in LOOKS:
                rounding = min(timing.rounding for timing in timings)
                # A search has about ten steps, and one wrong step spoils it.
                ratio = ratio_of(
                    [timing.sample for timing in timings], MISS_CHANCE / 10 / len(LOOKS), rounding
                )
                if not ratio.low <= halfway <= ratio.high:
                    return "bad" if ratio.low > halfway else "good", str(ratio)
        return "skipped", f"{ratio} is too close to call" if ratio else "it gave too few timings"


def _has_built(tally: RunTally) -> bool:
    assert tally.last
    return tally.can_repeat or (tally.last.status in ("built", "unexpected-pass"))


def _outcome(result: Result) -> str:
    words = telling_line(result.error) or (result.not_run_cause or "").replace("-", " ")
    return f"{result.status}: {words}".removesuffix(": ")


def _rate_range(hits: int, misses: int, deviations: int) -> tuple[float, float]:
    """Wilson's interval for the rate of hits. Its upper end is never 0, nor its lower end 1."""
    runs, square = hits + misses, deviations**2
    spread = deviations * math.sqrt(hits * misses / max(runs, 1) + square / 4)
    return (hits + square / 2 - spread) / (runs + square), (hits + square / 2 + spread) / (runs + square)
