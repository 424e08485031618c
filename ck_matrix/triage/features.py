"""Targets as rows of small numbers, with a column for `op`, for each axis and for each parameter.

A value's code is its place in the column's domain, counted from 1. Code 0 means that the target lacks the
column. A condition is then a *box*: for some columns, the codes that are allowed. Testing a clause on all the
targets of a night is one table look-up in NumPy.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.load.params import in_order
from ck_matrix.model.cases import ABSENT
from ck_matrix.model.targets import Cell, Scalar, Target
from ck_matrix.resolve.points import Codes
from ck_matrix.resolve.targets import Resolver
from ck_matrix.triage.conditions import Clause, Condition, clause_name

__all__ = ["OP_COLUMN", "Array", "Box", "FeatureTable", "inside", "outside"]

Array = NDArray[Any]

Box = dict[int, Array]
"""For some columns, a mask of the codes that are allowed."""

OP_COLUMN = 0


def inside(box: Box, rows: Array, among: Array | None = None) -> Array:
    """The numbers of the rows that lie in the box, out of all or of those in `among`."""
    numbers = np.arange(len(rows)) if among is None else among
    # The narrowest clause goes first, which leaves the others few rows to look at.
    for column in sorted(box, key=lambda column: np.count_nonzero(box[column]) / len(box[column])):
        if not len(numbers):
            break
        numbers = numbers[box[column].take(rows[:, column].take(numbers))]
    return numbers


def outside(box: Box, rows: Array) -> Array:
    """A mask of the shape of `rows`: where a row has a value that the box does not allow."""
    is_outside = np.zeros(rows.shape, bool, order="F")
    for column, allowed in box.items():
        is_outside[:, column] = (~allowed).take(rows[:, column])
    return is_outside


class FeatureTable:
    """`rows` has one for each target. Without a resolver, the domains are what the targets have."""

    def __init__(self, resolver: Resolver | None, targets: Sequence[Target]) -> None:
        # Targets with one cell and the same parameters are encoded together, a column at a time.
        batches: defaultdict[tuple[Cell, tuple[str, ...]], list[int]] = defaultdict(list)
        for number, target in enumerate(targets):
            batches[target.cell, tuple(target.params)].append(number)
        values_by_batch = {}
        for (cell, names), numbers in batches.items():
            points = [targets[number].params.values() for number in numbers]
            columns = zip(*points, strict=True)
            values_by_batch[cell, names] = dict(zip(map(clause_name, names), columns, strict=True))

        self.domains = _domains(resolver, {cell for cell, _ in batches}, values_by_batch.values())
        self.names = list(self.domains)
        self._columns: dict[str, int] = {}
        self._codes: dict[str, dict[Scalar, int]] = {}
        for column, (name, domain) in enumerate(self.domains.items()):
            self._columns[name] = column
            self._codes[name] = {value: code for code, value in enumerate(domain, 1)}
            if ABSENT in domain:  # a test function that lacks this parameter of its op
                self._codes[name][ABSENT] = 0
        self._type = np.min_scalar_type(max(map(len, self.domains.values())))

        # Stored by column, because every search reads whole columns.
        self.rows = np.zeros((len(targets), len(self.names)), self._type, order="F")
        for (cell, names), numbers in batches.items():
            rows = self._rows_of_cell(cell, len(numbers))
            for name, values in values_by_batch[cell, names].items():
                rows[:, self._columns[name]] = list(map(self._codes[name].__getitem__, values))
            self.rows[numbers] = rows

    def rows_of_points(self, cell: Cell, params: Mapping[str, Sequence[Scalar]], codes: Codes) -> Array:
        """Translate points from the codes of their space, whose lists are `params`, to this table's."""
        rows = self._rows_of_cell(cell, len(codes))
        for position, (name, values) in enumerate(params.items()):
            translation = np.array([self._codes[name].get(value, 0) for value in values], self._type)
            rows[:, self._columns[name]] = translation.take(codes[:, position])
        return rows

    def seen(self, rows: Array, column: int) -> Array:
        """How many of the rows have each code in the column."""
        return np.bincount(rows[:, column], minlength=len(self.domains[self.names[column]]) + 1)

    def hull(self, rows: Array) -> Box:
        """The smallest box around the rows. A column that one of them lacks cannot be in a condition."""
        box = {}
        for column in np.flatnonzero(rows.all(axis=0)).tolist():
            box[column] = self.seen(rows, column) > 0
        return box

    def clause(self, box: Box, column: int) -> Clause:
        name = self.names[column]
        domain = self.domains[name]
        return Clause(name, tuple(domain[place] for place in np.flatnonzero(box[column][1:])), domain)

    def condition(self, box: Box) -> Condition:
        return Condition(tuple(self.clause(box, column) for column in sorted(box)))

    def _rows_of_cell(self, cell: Cell, count: int) -> Array:
        rows = np.zeros((count, len(self.names)), self._type, order="F")
        for name, value in (("op", cell.op), *cell.coordinates):
            rows[:, self._columns[name]] = self._codes[name][value]
        return rows


def _domains(
    resolver: Resolver | None, cells: set[Cell], batches: Iterable[Mapping[str, Sequence[Scalar]]]
) -> dict[str, tuple[Scalar, ...]]:
    """The values of `op` and the axes in the matrix's order, then those of the parameters, sorted."""
    ordered: defaultdict[str, list[Scalar]] = defaultdict(list, op=[])
    parameters: defaultdict[str, set[Scalar]] = defaultdict(set)

    # Values that no result has count too: `lanes>=4` is true of 4 and 8 only if the space stops at 8.
    if resolver:
        ordered["op"] += resolver.matrix.ops
        for name, axis in resolver.matrix.axes.items():
            ordered[name] += axis.values
        for op in {cell.op for cell in cells}:
            if space := resolver.space(op):
                for name, param in space.params.items():
                    parameters[name].update(param.values)

    # The matrix may have changed since the run, or there may be none.
    for cell in sorted(cells):
        for name, value in (("op", cell.op), *cell.coordinates):
            ordered[name].append(value)
    for batch in batches:
        for name, values in batch.items():
            parameters[name].update(values)

    for name in sorted(parameters):
        ordered[name] += in_order(parameters[name])
    # Repeats go, and each value keeps its first place.
    return {name: tuple(dict.fromkeys(values)) for name, values in ordered.items()}
