"""A space as one cell sees it: the cell's values put into the space's expressions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ck_matrix.errors import InputError
from ck_matrix.expressions import Column, Node, Outcome, constant, evaluate, failure, substitute
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import Formula, Space
from ck_matrix.model.targets import Cell, Scalar

__all__ = ["Binding", "columns_of"]


def columns_of(points: Sequence[Mapping[str, Scalar]]) -> dict[str, Column]:
    """One row for each point. The points have the same keys."""
    columns = {}
    for name in points[0]:
        places: dict[Scalar, int] = {}
        codes = []
        for point in points:
            codes.append(places.setdefault(point[name], len(places)))  # a new value gets the next code
        columns[name] = Column(list(places), np.array(codes))
    return columns


class Binding:
    """Evaluates a space's formulas for one cell, and words the errors that arise there."""

    def __init__(self, matrix: Matrix, space: Space, cell: Cell) -> None:
        self.space, self.cell = space, cell
        self.attributes = matrix.attributes(cell, space.backend)
        self._axes = matrix.axes
        self._constants = {"op": constant(cell.op)}
        self._free = set(space.params)

    def node(self, node: Node) -> Node:
        """What is left of `node`: it reads only parameters and search variables."""
        for name in node.names:
            if name not in self._constants and name not in self._free:
                self._learn(name)
        return substitute(node, self._constants)

    def outcome(self, formula: Formula, columns: Mapping[str, Column], known: dict[Node, Outcome]) -> Outcome:
        return evaluate(self.node(formula.node), columns, known)

    def holds(
        self,
        when: Formula | None,
        columns: Mapping[str, Column],
        known: dict[Node, Outcome],
        shape: tuple[int, ...],
    ) -> Any:
        """A mask of the rows that meet a condition; with none, all of them."""
        if when is None:
            return np.broadcast_to(True, shape)
        outcome = self.outcome(when, columns, known).truth()
        if not self.space.cases:
            return np.broadcast_to(self.checked(when, outcome).array(), shape)
        rows = outcome.array()
        for undefined, _ in outcome.undefined:  # as `n > 3` is, for a test function that has no `n`
            rows = rows & ~undefined
        return np.broadcast_to(rows, shape)

    def checked(self, formula: Formula, outcome: Outcome, rows: Any = True) -> Outcome:
        """Raise if one of `rows` has no value."""
        for mask, cause in outcome.undefined:
            if (mask & rows).any():
                raise self.error(formula, cause)
        return outcome

    def error(self, formula: Formula, cause: str) -> InputError:
        return InputError(f"for {self.cell}: {cause}", formula.location)

    def _learn(self, name: str) -> None:
        """Decide what a name such as `dtype` or `dtype.bytes` stands for in this cell."""
        # What the cell lacks becomes a `failure`, which is an error only if a formula comes to need it.
        axis, _, attribute = name.partition(".")
        value = self.cell.get(axis)
        if axis not in self._axes:
            self._free.add(name)  # a variable of a problem's search
        elif value is None:
            self._constants[name] = failure(f"the op has no axis {axis}")
        elif attribute and attribute not in self.attributes[axis]:
            self._constants[name] = failure(f"{value} has no attribute {attribute!r}")
        else:
            self._constants[name] = constant(self.attributes[axis][attribute] if attribute else value)
