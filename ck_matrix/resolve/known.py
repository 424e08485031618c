"""Which points of a cell the known failures cover."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.expressions import Column
from ck_matrix.model.axes import any_matches
from ck_matrix.model.spaces import KnownFailure
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.binding import Binding
from ck_matrix.resolve.points import Codes
from ck_matrix.resolve.targets import Resolver

__all__ = ["known_failure_masks", "known_points", "quarantined"]


def known_failure_masks(
    resolver: Resolver, binding: Binding, columns: Mapping[str, Column], rows: int
) -> list[tuple[KnownFailure, Any]]:
    """Each known failure of the cell, with the rows that it covers."""
    masks = []
    for name, when in binding.space.known_failures.items():
        failure = resolver.matrix.known_failures[name]
        if any_matches(failure.cells, binding.cell):
            masks.append((failure, binding.holds(when, columns, {}, (rows,))))
    return masks


def known_points(resolver: Resolver, cell: Cell, codes: Codes) -> dict[str, NDArray[np.bool_]]:
    """For each known failure of the cell, which of these points it covers."""
    space, params = resolver.space(cell.op), resolver.points(cell).params
    if not space or not space.known_failures or not len(codes):
        return {}
    columns = {}
    for column, (name, values) in enumerate(params.items()):
        columns[name] = Column(list(values), codes[:, column])
    masks = known_failure_masks(resolver, Binding(resolver.matrix, space, cell), columns, len(codes))
    return {failure.name: mask for failure, mask in masks}


def quarantined(resolver: Resolver, cell: Cell, codes: Codes) -> NDArray[np.bool_]:
    """Which of these points any known failure covers."""
    covered = np.zeros(len(codes), bool)
    for mask in known_points(resolver, cell, codes).values():
        covered |= mask
    return covered
