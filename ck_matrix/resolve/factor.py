"""A factor: the valid combinations of a group of parameters that rules link, and the table form of one."""

from __future__ import annotations

import abc
import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.resolve.points import FREE, Codes, Positions, ValueTable, tabulate_values

__all__ = ["Factor", "TableFactor"]

_MOST_DONORS = 512
"""The rows of a table among which a repair looks for the nearest."""


class Factor(abc.ABC):
    """The combinations are in lexicographic order of their codes, with the columns in the order of `names`.

    The methods are those of `Points`, on the factor's own columns.
    """

    def __init__(self, names: tuple[str, ...], sizes: tuple[int, ...], count: int) -> None:
        self.names = names
        self.sizes = sizes
        self.count = count

    @property
    @abc.abstractmethod
    def value_counts(self) -> tuple[int, ...]:
        """For each parameter, how many of its values some valid combination has."""

    @abc.abstractmethod
    def nth(self, positions: Positions) -> Codes: ...

    @abc.abstractmethod
    def positions(self, codes: Codes) -> Positions: ...

    @abc.abstractmethod
    def contains(self, codes: Codes) -> NDArray[np.bool_]: ...

    @abc.abstractmethod
    def accepts(self, codes: Sequence[int]) -> bool:
        """`contains` for one combination, without NumPy's overhead."""

    @abc.abstractmethod
    def value_table(self, strength: int) -> ValueTable: ...

    @abc.abstractmethod
    def repair(self, codes: Codes, keep: tuple[int, ...], costs: NDArray[Any]) -> Codes: ...

    @abc.abstractmethod
    def combinations(self, columns: tuple[int, ...]) -> Codes:
        """Sorted, and with only the columns that were asked for."""

    @abc.abstractmethod
    def count_combinations(self, strength: int) -> int: ...

    @abc.abstractmethod
    def complete(self, partial: Codes, random: np.random.RandomState) -> Codes:
        """A row that cannot be completed comes back as all `FREE`."""


class TableFactor(Factor):
    """Lists every valid combination as its key: its position in the raw cross product."""

    def __init__(self, names: tuple[str, ...], sizes: tuple[int, ...], keys: NDArray[np.int64]) -> None:
        super().__init__(names, sizes, len(keys))
        self.keys = keys
        """Sorted."""

    def nth(self, positions: Positions) -> Codes:
        keys = self.keys[positions.astype(np.intp, copy=False)]
        return np.stack(np.unravel_index(keys, self.sizes), axis=-1)

    def positions(self, codes: Codes) -> Positions:
        return _find(self.keys, np.ravel_multi_index(tuple(codes.T), self.sizes))

    def contains(self, codes: Codes) -> NDArray[np.bool_]:
        return self.positions(codes) >= 0

    def accepts(self, codes: Sequence[int]) -> bool:
        key = 0
        for code, size in zip(codes, self.sizes, strict=True):
            key = key * size + code
        place = bisect.bisect_left(self.keys.data, key)
        return place < self.count and self.keys.data[place] == key

    def value_table(self, strength: int) -> ValueTable:
        return tabulate_values(self.sizes, strength, self.combinations)

    def repair(self, codes: Codes, keep: tuple[int, ...], costs: NDArray[Any]) -> Codes:
        donors = _rows_with(self, keep, tuple(codes[0, keep].tolist()))
        prices = np.einsum("rdc,rc->rd", codes[:, None, :] != donors, costs)
        nearest: Codes = donors[prices.argmin(axis=1)]
        return nearest

    @functools.cached_property
    def value_counts(self) -> tuple[int, ...]:
        return tuple(_count_distinct(column) for column in self.columns)

    def combinations(self, columns: tuple[int, ...]) -> Codes:
        return _first_rows(self, columns)[1][:, columns]

    def count_combinations(self, strength: int) -> int:
        varying = [column for column, values in enumerate(self.value_counts) if values > 1]
        if strength == len(varying):
            return self.count
        total = 0
        for columns in itertools.combinations(varying, strength):
            total += _count_distinct(self.keys_in(columns))
        return total

    def complete(self, partial: Codes, random: np.random.RandomState) -> Codes:
        # Each row becomes the table's first that agrees. Rows that fix the same columns share one look-up.
        rows_by_columns: dict[tuple[int, ...], list[int]] = {}
        for row, is_fixed in enumerate((partial != FREE).tolist()):
            fixed_columns = tuple(itertools.compress(itertools.count(), is_fixed))
            rows_by_columns.setdefault(fixed_columns, []).append(row)
        codes = np.empty_like(partial)
        for columns, rows in rows_by_columns.items():
            keys, examples = _first_rows(self, columns)
            sizes = [self.sizes[column] for column in columns]
            found = _find(keys, np.ravel_multi_index(tuple(partial[rows][:, columns].T), sizes))
            codes[rows] = np.where(found[:, None] < 0, FREE, examples[found])
        return codes

    def keys_in(self, columns: Sequence[int]) -> NDArray[np.int64]:
        """For each row, its position in the cross product of just these columns."""
        keys = self.columns[columns[0]].astype(np.int64)
        for column in columns[1:]:
            keys *= self.sizes[column]
            keys += self.columns[column]
        return keys

    @functools.cached_property
    def columns(self) -> list[NDArray[Any]]:
        """The codes, a column at a time, each in the smallest type that holds it."""
        columns = []
        for column, size in enumerate(self.sizes):
            codes = self.keys // math.prod(self.sizes[column + 1 :]) % size
            columns.append(codes.astype(np.min_scalar_type(size)))
        return columns


@functools.lru_cache(maxsize=256)
def _first_rows(table: TableFactor, columns: tuple[int, ...]) -> tuple[NDArray[np.int64], Codes]:
    """The sorted keys of the combinations in some of a table's columns, and the first row that has each."""
    keys, rows = np.unique(table.keys_in(columns), return_index=True)
    return keys, table.nth(rows)


@functools.lru_cache(maxsize=1024)
def _rows_with(table: TableFactor, columns: tuple[int, ...], codes: tuple[int, ...]) -> Codes:
    """The rows that have these codes, or a sample of them."""
    rows = np.arange(table.count)
    for column, code in zip(columns, codes, strict=True):
        rows = rows[table.columns[column][rows] == code]
    if len(rows) > _MOST_DONORS:
        rows = rows[np.random.RandomState(0).randint(len(rows), size=_MOST_DONORS)]
    return table.nth(rows)


def _find(sorted_keys: NDArray[np.int64], wanted: Any) -> Positions:
    """Where each wanted key stands, or -1."""
    places = np.minimum(sorted_keys.searchsorted(wanted), len(sorted_keys) - 1)
    return np.where(sorted_keys[places] == wanted, places, -1)


def _count_distinct(keys: NDArray[Any]) -> int:
    # Counting into bins is several times quicker than sorting, but needs a bin for each possible key.
    if keys.max(initial=0) < 1 << 20:
        return int(np.count_nonzero(np.bincount(keys)))
    return len(np.unique(keys))
