"""The table's marks, derived from the cells."""

from __future__ import annotations

from collections import defaultdict

from ck_matrix.model.matrix import Matrix
from ck_matrix.resolve.cells import Standing, standings

__all__ = ["IMPLEMENTED", "SUPPORTED", "Marks", "mark_of", "marks"]

SUPPORTED, IMPLEMENTED = "✅", "❌"

Marks = dict[str, dict[tuple[str, str], str]]
"""By op, then by axis and value. A blank has no entry."""


def mark_of(matrix: Matrix, standing: Standing) -> str:
    if standing.state:
        return matrix.states[standing.state].mark
    return SUPPORTED if standing.supported else IMPLEMENTED


def marks(matrix: Matrix) -> Marks:
    """A value shows the best mark among the op's cells that have it."""
    further = sorted(matrix.states.values(), key=lambda state: not state.supported)
    rank = {
        mark: place for place, mark in enumerate([SUPPORTED, *(state.mark for state in further), IMPLEMENTED])
    }
    found: defaultdict[str, dict[tuple[str, str], str]] = defaultdict(dict)
    for standing in standings(matrix):
        mark, own = mark_of(matrix, standing), found[standing.cell.op]
        for column in standing.cell.coordinates:
            if column not in own or rank[mark] < rank[own[column]]:
                own[column] = mark
    return {name: found[name] for name in matrix.ops}
