"""Which points of a cell the known failures cover."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.expressions import Column
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.binding import Binding
from ck_matrix.resolve.jobs import known_failure_masks
from ck_matrix.resolve.targets import Resolver

__all__ = ["known_points", "quarantined"]


def known_points(resolver: Resolver, cell: Cell, numbers: NDArray[Any]) -> dict[str, NDArray[np.bool_]]:
    """For each known failure of the cell, which of these points it covers. -1 stands for no point."""
    space, points = resolver.space(cell.op), resolver.points(cell)
    if not space or not space.known_failures or not points.count:
        return {}
    codes = points.codes(np.maximum(numbers, 0))
    columns = {name: Column(list(own), codes[:, at]) for at, (name, own) in enumerate(points.params.items())}
    masks = known_failure_masks(resolver, Binding(resolver.matrix, space, cell), columns, len(numbers))
    return {failure.name: mask & (numbers >= 0) for failure, mask in masks}


def quarantined(resolver: Resolver, cell: Cell, numbers: NDArray[Any]) -> NDArray[np.bool_]:
    covered: NDArray[np.bool_] = np.any(
        [np.zeros(len(numbers), bool), *known_points(resolver, cell, numbers).values()], axis=0
    )
    return covered
