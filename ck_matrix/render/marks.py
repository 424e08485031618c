"""The table's marks, derived from the cells.

A table shows each axis on its own, so a reader takes a row to claim every combination of its ticks. Where one
of those combinations is unsupported, the values that make it so get a partial mark.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.page import Column
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import Standing, standings

__all__ = [
    "IMPLEMENTED",
    "SUPPORTED",
    "Marks",
    "best_marks",
    "hidden_exceptions",
    "mark_of",
    "marks",
    "partial_columns",
    "partial_mark",
    "standings_by_op",
]

SUPPORTED, IMPLEMENTED = "✅", "❌"
# `import` reads each of these as partial support.
_PARTIAL_MARKS = ("🟡", "🟠", "🟨", "🟧")

Marks = dict[str, dict[Column, str]]
"""By op, then by axis and value. A blank has no entry."""


def standings_by_op(matrix: Matrix) -> dict[str, list[Standing]]:
    by_op: dict[str, list[Standing]] = {name: [] for name in matrix.ops}
    for standing in standings(matrix):
        by_op[standing.cell.op].append(standing)
    return by_op


def mark_of(matrix: Matrix, standing: Standing) -> str:
    if standing.state:
        return matrix.states[standing.state].mark
    return SUPPORTED if standing.supported else IMPLEMENTED


def marks(matrix: Matrix) -> Marks:
    """The best mark of each value, with no partial ones."""
    return {op: best_marks(matrix, cells) for op, cells in standings_by_op(matrix).items()}


def best_marks(matrix: Matrix, cells: Sequence[Standing]) -> dict[Column, str]:
    """For each value, the best mark among the cells of one op that have it."""
    states = sorted(matrix.states.values(), key=lambda state: not state.supported)
    best_first = [SUPPORTED, *(state.mark for state in states), IMPLEMENTED]
    rank = {mark: place for place, mark in enumerate(best_first)}
    best: dict[Column, str] = {}
    for standing in cells:
        mark = mark_of(matrix, standing)
        for column in standing.cell.coordinates:
            if column not in best or rank[mark] < rank[best[column]]:
                best[column] = mark
    return best


def partial_mark(matrix: Matrix) -> str:
    """One that none of the matrix's own states uses."""
    taken = {state.mark for state in matrix.states.values()}
    return next((mark for mark in _PARTIAL_MARKS if mark not in taken), "◐")


def partial_columns(cells: Sequence[Standing]) -> dict[Column, list[str]]:
    """The values of one op that get a partial mark, each with the notes that explain it."""
    exceptions = hidden_exceptions(cells)
    notes_of: defaultdict[Column, list[str]] = defaultdict(list)
    for standing in cells if exceptions else ():
        for column in exceptions.get(standing.cell, ()):
            notes = notes_of[column]
            for cause in standing.causes:
                if cause.kind == "note" and cause.name not in notes:
                    notes.append(cause.name)
    return dict(notes_of)


def hidden_exceptions(cells: Sequence[Standing]) -> dict[Cell, list[Column]]:
    """The unsupported cells of one op that its ticks would claim, each with the values that are to blame.

    A value is to blame if changing it alone gives a supported cell. With fp8 off on one GPU, that holds for
    the type and for the GPU, but not for the layout.
    """
    supported, unsupported = [], []
    ticked: set[Column] = set()
    for standing in cells:
        if standing.supported:
            supported.append(standing.cell)
            ticked.update(standing.cell.coordinates)
        else:
            unsupported.append(standing.cell)
    # A cell with a value that has no tick is not claimed by the row, so it needs no further mark.
    hidden = [cell for cell in unsupported if ticked.issuperset(cell.coordinates)]
    if not hidden:
        return {}

    # Two cells differ in one value alone if they are equal once that value is left out.
    near_supported = set()
    for cell in supported:
        for column in cell.coordinates:
            near_supported.add(_without(cell, column))
    exceptions = {}
    for cell in hidden:
        to_blame = [column for column in cell.coordinates if _without(cell, column) in near_supported]
        # Where no single change helps, the values are to blame together.
        exceptions[cell] = to_blame or list(cell.coordinates)
    return exceptions


def _without(cell: Cell, column: Column) -> tuple[Column, ...]:
    return tuple(other for other in cell.coordinates if other != column)
