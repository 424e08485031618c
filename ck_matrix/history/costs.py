"""Size a plan by what its targets have cost."""

from __future__ import annotations

import bisect
import statistics
from collections.abc import Mapping, Sequence

from ck_matrix.errors import InputError
from ck_matrix.history.names import Names
from ck_matrix.history.speed import recent_nights
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.budget import by_device_and_op, fair_shares, op_weights

__all__ = ["budget_for"]

_NIGHTS = 7


def budget_for(names: Names, resolver: Resolver, cells: Sequence[Cell], seconds: float) -> int:
    """The largest budget for each device whose plan should take at most `seconds` by the clock."""
    weights = op_weights(resolver.matrix)
    counts = {cell: resolver.points(cell).count for cell in cells if cell.op in weights}
    groups = by_device_and_op(counts, resolver.matrix.device_axis)
    costs = _costs(names, resolver.matrix.device_axis)
    usual = statistics.fmean(costs.values())
    sizes = {device: {op: sum(own.values()) for op, own in ops.items()} for device, ops in groups.items()}

    def duration(budget: int) -> float:
        return sum(
            float(share) * costs.get((op, device), usual)
            for device, own in sizes.items()
            for op, share in fair_shares(budget, weights, own).items()
        )

    everything = max((sum(own.values()) for own in sizes.values()), default=1)
    if budget := bisect.bisect_right(range(1, everything + 1), seconds, key=duration):
        return budget
    raise InputError(f"--time-budget is too short: one target for each device takes {duration(1):.3g} s")


def _costs(names: Names, device_axis: str | None) -> Mapping[tuple[str, str | None], float]:
    """Seconds by the clock for one target, by op and device. The cache is not counted on."""
    runs = recent_nights(names.database, names.backend, "9", _NIGHTS)
    among = f"({', '.join('?' * len(runs))})"
    sums: dict[tuple[str, str | None], list[float]] = {}
    for number, *own in names.database.execute(
        f"SELECT cell, build_seconds, compiled, run_seconds, tried FROM batch WHERE run IN {among}", runs
    ):
        key = names.cells[number].op, names.cells[number].get(device_axis)
        sums[key] = [old + new for old, new in zip(sums.get(key, [0.0] * 4), own, strict=True)]
    if not sums:
        raise InputError(
            f"--time-budget needs measured costs, and the history has no night of {names.backend}; "
            "run one with --budget or --max-time first"
        )
    paces = [
        pace for [pace] in names.database.execute(f"SELECT pace FROM run WHERE id IN {among}", runs) if pace
    ]
    pace = statistics.median(paces or [1])
    usual_build = sum(own[0] for own in sums.values()) / max(1, sum(own[1] for own in sums.values()))
    return {
        key: ((building / compiled if compiled else usual_build) + running / tried) / pace
        for key, (building, compiled, running, tried) in sums.items()
    }
