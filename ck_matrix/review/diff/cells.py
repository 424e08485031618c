"""Which ops and cells came and went, and why."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping

from ck_matrix.model.matrix import Matrix, Op
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import Standing, standings
from ck_matrix.review.diff.difference import Because
from ck_matrix.review.products import Columns, fold

__all__ = ["cells_by_marks", "explained", "renames", "standing_by_cell", "why_gained", "why_lost"]

Standings = Mapping[Cell, Standing]


def standing_by_cell(matrix: Matrix | None, renamed: Mapping[str, str]) -> dict[Cell, Standing]:
    """Keyed by each cell's name after the renames."""
    found = standings(matrix) if matrix else ()
    return {Cell(renamed.get(own.cell.op, own.cell.op), own.cell.coordinates): own for own in found}


def renames(base: Matrix | None, head: Matrix | None) -> dict[str, str]:
    """A new op continues an old one if it answers to the old name, or if nothing else about it differs."""
    if base is None or head is None:
        return {}
    gone = [op for op in base.ops.values() if op.name not in head.ops]
    come = [op for op in head.ops.values() if op.name not in base.ops]
    found: dict[str, str] = {}
    for likeness in (_names, _content):
        pairs: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, ops in enumerate((gone, come)):
            for op in ops:
                for key in sorted(likeness(op)):
                    pairs[key][side].append(op.name)
        for old, new in pairs.values():
            if len(old) == len(new) == 1 and old[0] not in found and new[0] not in found.values():
                found[old[0]] = new[0]
    return found


def _names(op: Op) -> set[str]:
    return {name.rpartition("/")[2].lower() for name in (op.name, *op.aliases)}


def _content(op: Op) -> set[str]:
    lists = sorted((axis, sorted(values)) for axis, values in op.values.items())
    return {repr((op.family, sorted(op.details.items()), lists))}


def cells_by_marks(own: Standings) -> list[Cell]:
    """The cells that a reader of the table would take to be supported."""
    marked: dict[str, defaultdict[str, set[tuple[str, str]]]] = {}
    for cell in (cell for cell, standing in own.items() if standing.supported):
        by_axis = marked.setdefault(cell.op, defaultdict(set))
        for axis, value in cell.coordinates:
            by_axis[axis].add((axis, value))
    return [
        Cell(op, coordinates)
        for op, by_axis in marked.items()
        for coordinates in itertools.product(*map(sorted, by_axis.values()))
    ]


def why_lost(cell: Cell, head: Matrix | None, after: Standings) -> str:
    if cell in after:
        return "; ".join(f"{cause.label} ({cause.location}): {cause.text}" for cause in after[cell].causes)
    if head and cell.op in head.ops:
        return f"taken out of the op's lists ({head.ops[cell.op].location})"
    return "the op is removed"


def why_gained(cell: Cell, head: Matrix, is_new_op: bool, before: Standings) -> str:
    if cell in before:
        names = dict.fromkeys(cause.label for cause in before[cell].causes)
        return f"no longer kept off by {' and '.join(names)}"
    return f"{'a new op' if is_new_op else 'new in the lists of the op'} ({head.ops[cell.op].location})"


def explained(causes: Mapping[Cell, str], columns: Columns) -> list[Because]:
    groups: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell, cause in causes.items():
        groups[cell.op, cause].append(cell)
    return [
        Because(product, cause) for (_, cause), cells in groups.items() for product in fold(cells, columns)
    ]
