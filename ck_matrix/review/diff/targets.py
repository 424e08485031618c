"""How the number of valid targets changed, and which rule or parameter did it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import CellSpace, Resolver
from ck_matrix.review.diff.difference import TargetChange
from ck_matrix.review.meaning import point_inputs

__all__ = ["Counts", "count_targets", "target_changes"]

Counts = Mapping[str, Mapping[Cell, int]]
"""Valid targets, by back end and supported cell."""


def count_targets(matrix: Matrix | None, cells: Sequence[Cell]) -> Counts:
    resolvers = [Resolver(matrix, backend) for backend in matrix.backends] if matrix else []
    return {resolver.backend: {cell: resolver.count(cell) for cell in cells} for resolver in resolvers}


def target_changes(
    old: Matrix | None,
    new: Matrix | None,
    counts: Sequence[Counts],
    supported: Sequence[Cell],
    renamed: Mapping[str, str],
) -> tuple[list[TargetChange], dict[Cell, str]]:
    """The changes by back end and op; and the cells of `supported` that lose their last target, with why."""
    changes: list[TargetChange] = []
    emptied: dict[Cell, str] = {}
    for backend in sorted({*counts[0], *counts[1]}):
        former = {
            Cell(renamed.get(cell.op, cell.op), cell.coordinates): cell for cell in counts[0].get(backend, ())
        }
        before = {cell: counts[0][backend][own] for cell, own in former.items()}
        after = counts[1].get(backend, dict.fromkeys(supported, 0))
        totals: tuple[Counter[str], Counter[str]] = Counter(), Counter()
        causes: defaultdict[str, set[str]] = defaultdict(set)
        for cell in {**before, **after}:
            was, now = before.get(cell, 0), after.get(cell, 0)
            totals[0][cell.op] += was
            totals[1][cell.op] += now
            if was != now and (cell not in before or cell not in after):
                causes[cell.op].add("cells gained" if cell in after else "cells lost")
            elif was != now:
                edits = _edits(_candidates(old, backend, former[cell]), _candidates(new, backend, cell))
                causes[cell.op].update(edits)
                if not now:
                    why = f"for {backend}, by a change to {' and '.join(edits.values())}"
                    emptied[cell] = "; ".join(filter(None, [emptied.get(cell), why]))
        for op, own in sorted(causes.items()):
            changes.append(TargetChange(backend, op, totals[0][op], totals[1][op], tuple(sorted(own))))
    return changes, emptied


def _candidates(matrix: Matrix | None, backend: str, cell: Cell) -> CellSpace | None:
    return Resolver(matrix, backend).candidates(cell) if matrix and backend in matrix.backends else None


def _edits(old: CellSpace | None, new: CellSpace | None) -> dict[str, str]:
    """What differs between the two, each with its place in the new files."""
    if old is None or new is None:
        return {"its space": "which space it has"}
    first, second = point_inputs(old), point_inputs(new)
    places = {f"rule {rule.name}": rule.location for rule, _ in new.rules}
    names = sorted(name for name in {*first, *second} if first.get(name) != second.get(name))
    return {name: f"{name} ({places.get(name, new.binding.space.location)})" for name in names}
