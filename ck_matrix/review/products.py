"""Fold cells into the few products that a person can read."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell

__all__ = ["Columns", "Product", "columns_of", "fold"]

Columns = Mapping[str, Sequence[str]]
"""Each axis's values, in the order of the table."""

_MOST_ORDERS = 6
"""All the orders of three axes."""

_Box = tuple[frozenset[str], ...]
"""A set of values on each axis, which stands for their product."""


@dataclass(frozen=True, slots=True)
class Product:
    """Every combination of `values`, for one op."""

    op: str
    values: Mapping[str, tuple[str, ...]]
    text: str

    def __len__(self) -> int:
        return math.prod(map(len, self.values.values()))

    def cells(self) -> Iterator[Cell]:
        for values in itertools.product(*self.values.values()):
            yield Cell.of(self.op, dict(zip(self.values, values, strict=True)))

    def __str__(self) -> str:
        return f"{self.op}: {self.text}" if self.values else self.op


def columns_of(*matrices: Matrix) -> dict[str, list[str]]:
    """The values of each axis in any of the matrices, in the order of the first that has them."""
    columns: defaultdict[str, dict[str, object]] = defaultdict(dict)
    for matrix in matrices:
        for name, axis in matrix.axes.items():
            columns[name] |= axis.values
    return {name: list(values) for name, values in columns.items()}


def fold(cells: Iterable[Cell], columns: Columns) -> list[Product]:
    """Products that do not overlap and that expand to exactly `cells`."""
    # Each cell starts as a box of one.
    boxes_by_op: defaultdict[tuple[str, tuple[str, ...]], set[_Box]] = defaultdict(set)
    for cell in cells:
        values = cell.values
        axes = tuple(axis for axis in columns if axis in values)
        boxes_by_op[cell.op, axes].add(tuple(frozenset([values[axis]]) for axis in axes))

    products = []
    for (op, axes), boxes in boxes_by_op.items():
        # How few boxes remain depends on which axis is merged first, so several orders are tried.
        orders = itertools.islice(itertools.permutations(range(len(axes))), _MOST_ORDERS)
        fewest = min((_merge(boxes, order) for order in orders), key=len)
        for positions in sorted(_positions(box, axes, columns) for box in fewest):
            products.append(_product(op, dict(zip(axes, positions, strict=True)), columns))
    return products


def _merge(boxes: set[_Box], order: Sequence[int]) -> set[_Box]:
    """Along one axis after another, join the boxes that agree on all the others."""
    for axis in order:
        joined: defaultdict[_Box, set[str]] = defaultdict(set)
        for box in boxes:
            joined[box[:axis] + box[axis + 1 :]] |= box[axis]
        boxes = set()
        for rest, values in joined.items():
            boxes.add((*rest[:axis], frozenset(values), *rest[axis:]))
    return boxes


def _positions(box: _Box, axes: Sequence[str], columns: Columns) -> list[list[int]]:
    """Where the box's values stand in the table, by which boxes and their values are sorted."""
    positions = []
    for axis, values in zip(axes, box, strict=True):
        positions.append([position for position, value in enumerate(columns[axis]) if value in values])
    return positions


def _product(op: str, positions: Mapping[str, Sequence[int]], columns: Columns) -> Product:
    values, phrases = {}, []
    for axis in positions:
        values[axis] = tuple(columns[axis][position] for position in positions[axis])
        phrases.append(_phrase(axis, values[axis], columns))
    return Product(op, values, " × ".join(phrases))


def _phrase(axis: str, values: Sequence[str], columns: Columns) -> str:
    if len(values) == 1:
        return values[0]
    # Two values are as short to name as to call `all`.
    if len(values) == len(columns[axis]) > 2:
        return f"all {axis}{'' if axis.endswith(('s', 'x')) else 's'}"
    return f"{{{', '.join(values)}}}"
