"""Between the cases of a suite and the targets that stand for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ck_matrix.model.cases import Case
from ck_matrix.model.targets import Cell, Target
from ck_matrix.resolve.targets import Resolver

__all__ = ["cases_by_target"]


def cases_by_target(resolver: Resolver, cells: Iterable[Cell]) -> Iterator[tuple[Target, Case]]:
    """Every valid target of these cells, with its case."""
    for cell in cells:
        space = resolver.space(cell.op)
        if space and space.cases:
            cases = space.cases.of(cell)
            for target in resolver.all_targets(cell):
                yield target, cases[tuple(target.params.values())]
