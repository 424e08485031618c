"""The valid points of a space in one cell: what the rest of the package may ask of them.

A point is one value for each parameter. Many points travel together as `Codes`, an array that holds the
position of each value in its parameter's list. How the valid points are stored is up to each subclass, so
that a space too wide to list can stand beside one that is a plain table.
"""

from __future__ import annotations

import abc
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ck_matrix.model.targets import Scalar

__all__ = [
    "FREE",
    "Codes",
    "Points",
    "Positions",
    "ValueTable",
    "columns_that_meet",
    "position_type",
    "tabulate_values",
    "value_starts",
]

Codes = NDArray[np.intp]
"""A row for each point and a column for each parameter."""

Positions = NDArray[Any]
"""Places in the order of the points: 64-bit integers where those suffice, and Python's own beyond."""

ValueTable = NDArray[np.bool_]
"""Flags indexed by value number. Values are numbered straight through all parameters; see `value_starts`."""

FREE = -1
"""The code of a parameter that a partial point leaves open, and of a value that the space does not list."""


def position_type(count: int) -> Any:
    return np.int64 if count < 1 << 63 else object


def value_starts(sizes: Sequence[int]) -> NDArray[np.intp]:
    """The number of each parameter's first value. Adding these to codes gives value numbers."""
    return np.cumsum([0, *sizes], dtype=np.intp)[:-1]


def tabulate_values(
    sizes: Sequence[int], strength: int, combinations: Callable[[tuple[int, ...]], Codes]
) -> ValueTable:
    """A `value_table`, from a function that gives the valid codes of any few columns."""
    table = np.zeros((sum(sizes),) * strength, bool)
    starts = value_starts(sizes)
    for columns in itertools.combinations(range(len(sizes)), strength):
        values = combinations(columns) + starts[list(columns)]
        for ordered in itertools.permutations(values.T):
            table[ordered] = True
    return table


def columns_that_meet(first: ValueTable, second: ValueTable) -> ValueTable:
    """For each column of `first` and each of `second`, whether some row has the flag in both."""
    # A Boolean matrix product. Each column is packed into words, so that one `and` looks at 64 rows.
    packed = []
    for flags in (first, second):
        words = np.zeros((flags.shape[1], -(-len(flags) // 64) * 64), bool)
        words[:, : len(flags)] = flags.T
        packed.append(np.ascontiguousarray(np.packbits(words, axis=1).view(np.uint64).T))
    common = np.zeros((first.shape[1], second.shape[1]), np.uint64)
    for first_words, second_words in zip(*packed, strict=True):
        common |= first_words[:, None] & second_words
    return common.astype(bool)


class Points(abc.ABC):
    """The points have a fixed order, which does not depend on the order of files, rules or values."""

    def __init__(self, params: Mapping[str, Sequence[Scalar]], count: int) -> None:
        self.params = params
        self.count = count
        self.position_type = position_type(count)

    @functools.cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of listed values of each parameter."""
        return tuple(map(len, self.params.values()))

    @functools.cached_property
    def code_of(self) -> Mapping[str, Mapping[Scalar | None, int]]:
        """For each parameter, the code of each listed value."""
        lookups: dict[str, dict[Scalar | None, int]] = {}
        for name, values in self.params.items():
            lookups[name] = dict(zip(values, itertools.count()))
        return lookups

    @property
    @abc.abstractmethod
    def varying(self) -> Mapping[int, int]:
        """The columns in which valid points differ, with the number of values that each takes."""

    @abc.abstractmethod
    def nth(self, positions: ArrayLike) -> Codes:
        """The points at these positions, counted from 0."""

    @abc.abstractmethod
    def positions(self, codes: Codes) -> Positions:
        """The inverse of `nth`, with -1 for a point that is not valid."""

    @abc.abstractmethod
    def combinations(self, columns: Sequence[int]) -> Codes:
        """One partial point for each combination of values that valid points have in these columns."""

    @abc.abstractmethod
    def complete(self, partial: Codes, random: np.random.RandomState) -> Codes:
        """Fill in the `FREE` codes so that each row is valid. A row that cannot be completed is left out."""

    # The rest follows from the methods above. A subclass overrides one only to answer it faster or better.

    def count_combinations(self, strength: int) -> int:
        """How many combinations of values of `strength` varying parameters occur in a valid point."""
        total = 0
        for columns in itertools.combinations(self.varying, strength):
            total += len(self.combinations(columns))
        return total

    def value_table(self, strength: int) -> ValueTable:
        """Which values of `strength` (2 or 3) different parameters occur together, in any order."""
        return tabulate_values(self.sizes, strength, lambda columns: self.combinations(columns)[:, columns])

    def accepts_edit(self, point: Sequence[int], column: int) -> bool:
        """Whether the codes of one point, which was valid until `column` was changed, are still valid."""
        return bool(self.contains(np.array([point]))[0])

    def repair(self, codes: Codes, keep: Sequence[int], costs: NDArray[Any]) -> Codes:
        """Make each row valid by changing other columns than `keep`, at a low sum of the changes' `costs`.

        All rows have the same codes in `keep`, and some valid point has them too.
        """
        partial = np.full_like(codes, FREE)
        partial[:, keep] = codes[:, keep]
        return np.where(
            self.contains(codes)[:, None], codes, self.complete(partial, np.random.RandomState(0))
        )

    def random_positions(self, size: int, random: np.random.RandomState) -> Positions:
        """Independent uniform draws."""
        if self.position_type is np.int64:
            return random.randint(self.count, size=size, dtype=np.int64)
        # With 64 bits to spare, the remainder's bias is below 2^-64.
        length = self.count.bit_length() // 8 + 9
        draws = [int.from_bytes(random.bytes(length), "big") % self.count for _ in range(size)]
        return np.array(draws, object)

    def contains(self, codes: Codes) -> NDArray[np.bool_]:
        is_listed = (codes >= 0).all(axis=1)
        is_valid: NDArray[np.bool_] = is_listed & (self.positions(np.maximum(codes, 0)) >= 0)
        return is_valid

    def sample(self, size: int, random: np.random.RandomState) -> Codes:
        """Distinct points in their order: all if `size` allows, else those of `size` uniform draws."""
        if self.count <= size:
            return self.nth(np.arange(self.count))
        return self.nth(np.unique(self.random_positions(size, random)))

    def encode(self, points: Sequence[Mapping[str, Scalar]]) -> Codes:
        """A value that is missing or not listed becomes `FREE`, as does all of a point with a foreign key."""
        codes = np.empty((len(points), len(self.params)), np.intp)
        for column, (name, code_of) in enumerate(self.code_of.items()):
            codes[:, column] = [code_of.get(point.get(name), FREE) for point in points]
        for row, point in enumerate(points):
            if not point.keys() <= self.params.keys():
                codes[row] = FREE
        return codes

    def encode_defaults(self, defaults: Mapping[str, Scalar]) -> Codes:
        """One row, with `FREE` for each parameter that has no default."""
        return self.encode([{name: defaults[name] for name in defaults.keys() & self.params.keys()}])

    def decode(self, codes: Codes) -> list[dict[str, Scalar]]:
        if not self.params:
            return [{} for _ in codes]
        columns = []
        for column, values in enumerate(self.params.values()):
            columns.append(np.array(values, object)[codes[:, column]])
        rows = np.stack(columns, axis=-1).tolist()
        return [dict(zip(self.params, row, strict=True)) for row in rows]

    def has(self, points: Sequence[Mapping[str, Scalar]]) -> list[bool]:
        """Which of these points, given by their values, are valid."""
        is_valid: list[bool] = self.contains(self.encode(points)).tolist()
        # With no parameter at all, no code can show that a point has a foreign key.
        for row, point in enumerate(points):
            if point and not self.params:
                is_valid[row] = False
        return is_valid
