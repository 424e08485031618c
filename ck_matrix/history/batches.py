"""Turn results into the arrays that the history stores."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ck_matrix.history.names import Names
from ck_matrix.history.schema import Rows
from ck_matrix.model.results import Result
from ck_matrix.model.signatures import signature
from ck_matrix.model.targets import Cell

__all__ = ["PASSES", "TICKS", "Batch", "batches_of"]

PASSES = ("passed", "unexpected-pass")
TICKS = 1024
"""Slowness is the logarithm of a time, in steps of 1/TICKS, which is 0.1%."""

# Throughput comes first because some programs round latency to two decimals.
_SIGNS = {"tflops": -1, "latency_ms": 1}
_ROUNDINGS = (1.0, 0.1, 0.01, 0.001)


@dataclass(frozen=True, slots=True)
class Batch:
    """The results of one run in one cell and one place."""

    cell: int
    place: str
    outcomes: Rows
    timings: Rows
    passed: int
    verified: int
    failed: int
    compiled: int
    build_seconds: float
    run_seconds: float
    rounding: Sequence[float] = ()
    """For each timing, the fraction by which its last printed digit changes it. It is not stored."""


def batches_of(names: Names, results: Sequence[Result]) -> list[Batch]:
    """A skipped target leaves no trace."""
    groups: defaultdict[tuple[Cell, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.status != "skipped":
            groups[result.target.cell, result.ran_on or ""].append(result)
    return [_batch(names, names.cell(cell), place, own) for (cell, place), own in groups.items()]


def _measures(result: Result) -> Iterator[tuple[str, str, float]]:
    """The problem, metric and value of each timing. Only a pass has any."""
    for run in result.runs if result.status in PASSES else ():
        for metric in _SIGNS if run.attempt == result.attempts else ():
            if 0 < (value := run.metrics.get(metric, 0)) < math.inf:
                yield run.problem, metric, value
                break


def _batch(names: Names, cell: int, place: str, results: list[Result]) -> Batch:
    numbered = sorted(
        zip(names.targets(cell, [one.target for one in results]), results, strict=True), key=_first
    )
    outcomes = [
        (number, names.word(one.status), names.word(signature(one)) if one.failed else 0)
        for number, one in numbered
    ]
    timed = [
        (number, names.word(f"{problem} {metric}"), _SIGNS[metric], value)
        for number, one in numbered
        for problem, metric, value in _measures(one)
    ]
    targets, problems, signs, values = np.array(timed).reshape(-1, 4).T
    step = next((own for own in _ROUNDINGS if np.allclose(values, (values / own).round() * own, 1e-9, 0)), 0)
    return Batch(
        cell,
        place,
        np.array(outcomes, np.int32),
        np.column_stack([targets, problems, (signs * np.log(values) * TICKS).round()]).astype(np.int32),
        passed=sum(one.status in PASSES for one in results),
        verified=sum(one.verified for one in results),
        failed=sum(one.failed for one in results),
        compiled=sum(not one.cached for one in results),
        build_seconds=sum(one.build_seconds for one in results),
        run_seconds=sum(run.seconds for one in results for run in one.runs),
        rounding=(step / values).tolist(),
    )


def _first(pair: tuple[int, Result]) -> int:
    return pair[0]
