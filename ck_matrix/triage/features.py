"""Targets as rows of small numbers, with a column for `op`, for each axis and for each parameter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.load.params import in_order
from ck_matrix.model.targets import Cell, Scalar, Target
from ck_matrix.resolve.targets import Resolver
from ck_matrix.triage.conditions import Clause, Condition

__all__ = ["Array", "Box", "Features", "inside"]

Array = NDArray[Any]

Box = dict[int, Array]
"""For some columns, a mask of the codes that are allowed."""


def inside(box: Box, rows: Array) -> Array:
    """The numbers of the rows that lie in the box."""
    numbers = np.arange(len(rows))
    for column in sorted(box, key=lambda column: box[column].mean()):
        codes = rows[:, column] if len(numbers) == len(rows) else rows[:, column][numbers]
        numbers = numbers[box[column].take(codes)]
    return numbers


class Features:
    """Code 0 means that a target lacks the column. Values count from 1."""

    def __init__(self, resolver: Resolver, targets: Sequence[Target]) -> None:
        self._resolver, matrix = resolver, resolver.matrix
        alike: defaultdict[tuple[Cell, tuple[str, ...]], list[int]] = defaultdict(list)
        for number, target in enumerate(targets):
            alike[target.cell, tuple(target.params)].append(number)
        columns = {
            key: dict(
                zip(key[1], zip(*(targets[own].params.values() for own in numbers), strict=True), strict=True)
            )
            for key, numbers in alike.items()
        }
        cells = {cell for cell, _ in alike}
        spaces = [space for op in {cell.op for cell in cells} if (space := resolver.space(op))]
        listed = [{name: param.values for name, param in space.params.items()} for space in spaces]
        values: defaultdict[str, set[Scalar]] = defaultdict(set)
        for lists in (*listed, *columns.values()):  # the matrix may have changed since the run
            for name, own in lists.items():
                values[name].update(own)
        axes = {name: list(axis.values) for name, axis in matrix.axes.items()}
        for name, value in sorted({pair for cell in cells for pair in cell.coordinates}):
            axes.setdefault(name, []).extend({value}.difference(axes.get(name, ())))
        self.domains: dict[str, tuple[Scalar, ...]] = {
            "op": tuple(dict.fromkeys([*matrix.ops, *sorted(cell.op for cell in cells)])),
            **{name: tuple(own) for name, own in axes.items()},
            **{name: in_order(own) for name, own in sorted(values.items())},
        }
        self.names = list(self.domains)
        self._of_cell = 1 + len(axes)
        self._codes: dict[str, dict[Scalar | None, int]] = {
            name: {value: code for code, value in enumerate(own, 1)} for name, own in self.domains.items()
        }
        self._type = np.min_scalar_type(max(map(len, self.domains.values())))
        self.rows = self._blank(len(targets))
        """One for each of the targets."""
        for key, numbers in alike.items():
            rows = self._blank(len(numbers))
            rows[:, : self._of_cell] = self._head(key[0])
            for name, own in columns[key].items():
                rows[:, self.names.index(name)] = list(map(self._codes[name].__getitem__, own))
            self.rows[numbers] = rows

    def rows_of_points(self, cell: Cell, codes: Array) -> Array:
        """`codes` are those of `Points.codes`."""
        rows = self._blank(len(codes))
        rows[:, : self._of_cell] = self._head(cell)
        for column, (name, values) in enumerate(self._resolver.points(cell).params.items()):
            table = np.array([self._codes[name].get(value, 0) for value in values], self._type)
            rows[:, self.names.index(name)] = table.take(codes[:, column])
        return rows

    def hull(self, rows: Array) -> Box:
        """The smallest box around the rows. A column that one of them lacks cannot be in a condition."""
        masks = [
            np.bincount(rows[:, at], minlength=len(own) + 1) > 0
            for at, own in enumerate(self.domains.values())
        ]
        return {column: mask for column, mask in enumerate(masks) if not mask[0]}

    def clause(self, box: Box, column: int) -> Clause:
        domain = self.domains[self.names[column]]
        return Clause(
            self.names[column], tuple(domain[code] for code in np.flatnonzero(box[column][1:])), domain
        )

    def condition(self, box: Box, columns: Iterable[int]) -> Condition:
        return Condition(tuple(self.clause(box, column) for column in sorted(columns)))

    def _blank(self, rows: int) -> Array:
        return np.zeros((rows, len(self.names)), self._type, order="F")

    def _head(self, cell: Cell) -> list[int]:
        values = {"op": cell.op, **cell.values}
        return [self._codes[name].get(values.get(name), 0) for name in self.names[: self._of_cell]]
