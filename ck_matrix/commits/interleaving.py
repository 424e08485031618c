"""Run the two sides of a comparison in turns, until each status is sure and each interval is narrow enough.

1. Every target runs once on each side. That gives its statuses, and warms it up.
2. A target that fails on one side only runs a few more times on both, to tell a fault from flakiness.
3. In each *round*, every target that is still open is timed on both sides, one straight after the other.
   At each of `LOOKS`, the targets whose series and op are settled drop out.
"""

from __future__ import annotations

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from ck_matrix.commits.bench import Bench
from ck_matrix.commits.comparison import (
    ComparedSide,
    Comparison,
    OpSpeed,
    SeriesSpeed,
    StatusPair,
    status_change,
)
from ck_matrix.commits.speed import LOOKS, MISS_CHANCE, Series, TimingPair, pair_timings, ratio_of
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Target
from ck_matrix.text import count

__all__ = ["Interleaving"]

_STATUS_TRIES = 5


class Interleaving:
    """Both benches are built, and nothing else may use the device meanwhile."""

    def __init__(self, base: Bench, head: Bench, targets: Sequence[Target], threshold: float) -> None:
        self._base, self._head, self._threshold = base, head, threshold
        self._targets = {target.id: target for target in targets}
        self._tries: defaultdict[str, list[tuple[Result, Result]]] = defaultdict(list)
        """By target, its results on the base and the head: the first few, and any later with a failure."""
        self._passes: defaultdict[str, int] = defaultdict(int)
        """By target, the further tries in which both sides passed."""
        self._timings: dict[Series, dict[int, TimingPair]] = {}
        """By series and round."""
        self._rounds = 0
        self._random = random.Random(0)

    def compare(
        self,
        sides: tuple[ComparedSide, ComparedSide],
        max_seconds: float | None = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> Comparison:
        """`max_seconds` limits the timing. What is not settled by then is reported as that."""
        self._find_statuses()
        deadline = time.monotonic() + (float("inf") if max_seconds is None else max_seconds)
        open_ids = list(dict.fromkeys(series.target_id for series in self._timings))
        while open_ids and self._rounds < LOOKS[-1] and time.monotonic() < deadline:
            self._time_round(open_ids)
            if self._rounds in LOOKS:
                open_ids = self._unsettled(open_ids)
                say(f"After {self._rounds} rounds, {count(len(open_ids), 'target')} left to settle.")

        notes = []
        if open_ids and self._rounds < LOOKS[-1]:
            notes.append(f"The time limit ended the timing after {count(self._rounds, 'round')}.")
        statuses = list(map(self._status_pair, self._targets))
        series, ops = self._speeds()
        return Comparison(*sides, statuses, self._threshold, series, ops, self._rounds, notes=notes)

    def _find_statuses(self) -> None:
        ids = list(self._targets)
        for _ in range(_STATUS_TRIES):
            base_results, head_results = self._base.run(ids), self._head.run(ids)
            for target_id in ids:
                pair = base_results[target_id], head_results[target_id]
                self._tries[target_id].append(pair)
                for series in pair_timings(*pair):
                    self._timings.setdefault(series, {})
            ids = list(filter(self._is_worth_another_try, ids))

    def _is_worth_another_try(self, target_id: str) -> bool:
        # A build is not repeated, and to repeat a hang takes too long for what it tells.
        base, head = self._tries[target_id][0]
        failure = head if head.failed else base
        return base.failed != head.failed and failure.was_executed and failure.status != "timed-out"

    def _status_pair(self, target_id: str) -> StatusPair:
        tries = self._tries[target_id]
        base_failures = [base for base, _ in tries if base.failed]
        head_failures = [head for _, head in tries if head.failed]
        base = base_failures[0] if base_failures else tries[0][0]
        head = head_failures[0] if head_failures else tries[0][1]
        # A side counts as failing if it did in most tries while the other never did. Anything less is flaky.
        total = len(tries) + self._passes[target_id]
        most, fewest = sorted([len(base_failures), len(head_failures)], reverse=True)
        is_clear = most == 0 or fewest == total or (fewest == 0 and 2 * most > total)
        return StatusPair(base, head, status_change(base, head) if is_clear else "flaky")

    def _time_round(self, ids: Sequence[str]) -> None:
        batches = self._head.batches(ids)
        self._random.shuffle(batches)
        for batch in batches:
            # The sides take turns to go first, so that whatever the first run does to the second cancels.
            if self._rounds % 2:
                head_results, base_results = self._head.run(batch), self._run_base(batch)
            else:
                base_results, head_results = self._run_base(batch), self._head.run(batch)
            for target_id in batch:
                base, head = base_results[target_id], head_results[target_id]
                if base.failed or head.failed:
                    self._tries[target_id].append((base, head))
                else:
                    self._passes[target_id] += 1
                for series, timing in pair_timings(base, head).items():
                    if series in self._timings:
                        self._timings[series][self._rounds] = timing
        self._rounds += 1

    def _run_base(self, ids: Sequence[str]) -> dict[str, Result]:
        """The base may batch these differently, and its batches must not run side by side."""
        results = {}
        for batch in self._base.batches(ids):
            results.update(self._base.run(batch))
        return results

    def _unsettled(self, ids: Sequence[str]) -> list[str]:
        all_series, ops = self._speeds()
        open_ops = {op.op for op in ops if op.ratio.verdict(self._threshold) == "unsettled"}
        open_ids = set()
        for series in all_series:
            if series.target.cell.op in open_ops or series.ratio.verdict(self._threshold) == "unsettled":
                open_ids.add(series.target.id)
        return [target_id for target_id in ids if target_id in open_ids]

    def _speeds(self) -> tuple[list[SeriesSpeed], list[OpSpeed]]:
        by_op: defaultdict[str, list[Series]] = defaultdict(list)
        for key, by_round in self._timings.items():
            if by_round:
                by_op[self._targets[key.target_id].cell.op].append(key)
        # The time limit may add one look to the planned ones.
        chance = MISS_CHANCE / (len(LOOKS) + 1) / max(1, len(self._timings) + len(by_op))

        all_series, ops = [], []
        for op, keys in by_op.items():
            roundings = []
            for key in keys:
                timings = list(self._timings[key].values())
                roundings.append(min(timing.rounding for timing in timings))
                ratio = ratio_of([timing.sample for timing in timings], chance, roundings[-1])
                all_series.append(SeriesSpeed(self._targets[key.target_id], key.problem, ratio, timings))
            # An op has one sample for each round that timed all of it, since its series share their noise.
            samples = []
            for number in range(self._rounds):
                if all(number in self._timings[key] for key in keys):
                    samples.append(statistics.fmean(self._timings[key][number].sample for key in keys))
            if samples:
                ops.append(OpSpeed(op, ratio_of(samples, chance, statistics.fmean(roundings)), len(keys)))
        return all_series, ops
