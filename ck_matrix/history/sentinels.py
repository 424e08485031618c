"""One fixed target for each op and device, run every night so that its speed can be followed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ck_matrix.history.names import Names
from ck_matrix.model.targets import Cell, Target
from ck_matrix.resolve.known import quarantined
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.rotation import Rotation

__all__ = ["SENTINEL", "choose_sentinels", "remember_sentinels"]

SENTINEL = "sentinel"
"""The reason that a plan gives for one."""

_CANDIDATES = 64


def remember_sentinels(names: Names, targets: Iterable[Target]) -> None:
    """So that they stay the same when their space grows."""
    for target in targets:
        cell = names.cell(target.cell)
        row = [cell, *names.targets(cell, [target])]
        names.database.execute("INSERT OR IGNORE INTO sentinel VALUES (NULL, ?, ?)", row)


def choose_sentinels(names: Names, resolver: Resolver, cells: Sequence[Cell]) -> list[tuple[Cell, int]]:
    """Cells and point numbers. A sentinel serves until it is no longer valid, or is quarantined."""
    offers: defaultdict[tuple[str, str | None], list[tuple[Cell, list[int]]]] = defaultdict(list)
    device_axis, selected = resolver.matrix.device_axis, set(cells)
    for number, target in names.database.execute("SELECT cell, target FROM sentinel ORDER BY id"):
        if (cell := names.cells.get(number)) in selected and cell:
            offers[cell.op, cell.get(device_axis)].append(
                (cell, names.points(resolver, number, [target]).tolist())
            )
    for cell in sorted(cells):
        if count := resolver.points(cell).count:
            offers[cell.op, cell.get(device_axis)].append(
                (cell, Rotation(cell.id, count).walk(range(_CANDIDATES)))
            )
    chosen = []
    for own in offers.values():
        for cell, numbers in own:
            valid = np.array([number for number in numbers if number >= 0], np.int64)
            if len(fit := valid[~quarantined(resolver, cell, resolver.points(cell).codes(valid))]):
                chosen.append((cell, int(fit[0])))
                break
    return sorted(chosen)
