"""Compare two sides."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.review.diff import cells as cell_changes
from ck_matrix.review.diff.difference import CodeChange, Difference, Side
from ck_matrix.review.diff.targets import Counts, count_targets, target_changes
from ck_matrix.review.products import columns_of
from ck_matrix.sample.budget import by_device_and_op, fair_shares, op_weights

__all__ = ["compare"]

_PLENTY = 10**12


def compare(base: Side, head: Side) -> Difference:
    old, new = base.matrix, head.matrix
    renamed = cell_changes.renames(old, new)
    before, after = cell_changes.standing_by_cell(old, renamed), cell_changes.standing_by_cell(new, {})
    matrices = [
        matrix for matrix in ([old, new] if head.is_page and not base.is_page else [new, old]) if matrix
    ]
    columns = columns_of(*matrices)
    old_ops = dict.fromkeys(renamed.get(op, op) for op in (old.ops if old else ()))
    difference = Difference(
        base,
        head,
        tuple(columns),
        added_ops=[op for op in (new.ops if new else ()) if op not in old_ops],
        removed_ops=[op for op in old_ops if not new or op not in new.ops],
        renamed_ops=renamed,
    )
    had, has = ([cell for cell, own in side.items() if own.supported] for side in (before, after))
    if difference.marks_only:
        had, has = (cell_changes.cells_by_marks(side) for side in (before, after))
    lost, gained = _only_in(had, has), _only_in(has, had)
    if not difference.marks_only:
        added = set(difference.added_ops)
        lost = {cell: cell_changes.why_lost(cell, new, after) for cell in lost}
        gained = {
            cell: cell_changes.why_gained(cell, new, cell.op in added, before) for cell in gained if new
        }

    own_cells = [[own.cell for own in side.values() if own.supported] for side in (before, after)]
    counts = [
        count_targets(None if difference.marks_only else side, own)
        for side, own in zip((old, new), own_cells, strict=True)
    ]
    shares = [
        _shares(side, own, count) for side, own, count in zip((old, new), own_cells, counts, strict=True)
    ]
    shares[0] = {renamed.get(op, op): share for op, share in shares[0].items()}
    both = {op: (shares[0].get(op, 0.0), shares[1].get(op, 0.0)) for op in sorted({*shares[0], *shares[1]})}
    targets, emptied = target_changes(old, new, counts, own_cells[1], renamed)
    return dataclasses.replace(
        difference,
        gained=cell_changes.explained(gained, columns),
        lost=cell_changes.explained(lost, columns),
        emptied=cell_changes.explained(emptied, columns),
        targets=targets,
        shares=both if shares[0] != shares[1] else {},
        codes=[] if difference.marks_only else _code_changes(old, new),
    )


def _only_in(cells: Sequence[Cell], others: Sequence[Cell]) -> dict[Cell, str]:
    known = set(others)
    return {cell: "" for cell in cells if cell not in known}


def _shares(matrix: Matrix | None, cells: Sequence[Cell], counts: Counts) -> dict[str, float]:
    """As the default back end's daily plan divides its budget, over all devices."""
    if matrix is None:
        return {}
    backend = min(counts, key=lambda name: (not matrix.backends[name].is_default, name), default="")
    weights, budget = op_weights(matrix), matrix.tiers["daily"].budget_for(backend)
    weighted = {cell: counts[backend][cell] if counts else _PLENTY for cell in cells if cell.op in weights}
    totals: defaultdict[str, float] = defaultdict(float)
    for _, ops in sorted(
        by_device_and_op(weighted, matrix.device_axis).items(), key=lambda item: item[0] or ""
    ):
        capacities = {op: sum(own.values()) for op, own in ops.items()}
        for op, share in fair_shares(budget, weights, capacities).items():
            totals[op] += float(share)
    whole = sum(totals.values())
    return {op: round(share / whole, 6) for op, share in totals.items()}


def _code_changes(old: Matrix | None, new: Matrix | None) -> list[CodeChange]:
    before, after = _codes(old), _codes(new)
    return [
        CodeChange(*name, before.get(name), after.get(name))
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    ]


def _codes(matrix: Matrix | None) -> dict[tuple[str, str], int]:
    axes = matrix.axes.values() if matrix else ()
    return {
        (axis.name, own.name): own.code
        for axis in axes
        for own in axis.values.values()
        if own.code is not None
    }
