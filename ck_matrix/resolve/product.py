"""Points held as a product of tables, one for each group of parameters that rules link."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ck_matrix.model.targets import Scalar
from ck_matrix.resolve.points import FREE, Codes, Points

__all__ = ["Factor", "ProductPoints"]


@dataclass(frozen=True, eq=False)
class Factor:
    """The valid combinations of some parameters, whatever the others are."""

    names: tuple[str, ...]
    sizes: tuple[int, ...]
    keys: NDArray[np.int64]
    """Positions in the parameters' cross product, sorted."""

    def codes(self, rows: Any = slice(None)) -> Codes:
        return np.stack(np.unravel_index(self.keys[rows], self.sizes), axis=-1)

    def column(self, column: int) -> NDArray[np.int64]:
        return self.keys // math.prod(self.sizes[column + 1 :]) % self.sizes[column]

    @functools.cached_property
    def taken(self) -> tuple[int, ...]:
        """For each parameter, how many of its values some valid combination has."""
        return tuple(int(np.count_nonzero(np.bincount(self.column(own)))) for own in range(len(self.sizes)))


class ProductPoints(Points):
    """A position is a number in mixed radix, with one digit for each factor: the row of its table."""

    def __init__(self, params: Mapping[str, Sequence[Scalar]], factors: Sequence[Factor], count: int) -> None:
        super().__init__(params, count)
        self.factors = factors
        column_of = {name: column for column, name in enumerate(params)}
        self.columns = [[column_of[name] for name in factor.names] for factor in factors]
        """For each factor, its parameters' columns."""

    @functools.cached_property
    def varying(self) -> Mapping[int, int]:
        taken: dict[int, int] = {}
        for factor, columns in zip(self.factors, self.columns, strict=True):
            taken.update(zip(columns, factor.taken, strict=True))
        return {column: taken[column] for column in sorted(taken) if taken[column] > 1}

    def nth(self, positions: ArrayLike) -> Codes:
        rest = np.asarray(positions, np.int64)
        codes = np.zeros((len(rest), len(self.params)), np.intp)
        for factor, columns in zip(self.factors, self.columns, strict=True):
            rest, rows = np.divmod(rest, len(factor.keys))
            codes[:, columns] = factor.codes(rows)
        return codes

    def positions(self, codes: Codes) -> NDArray[Any]:
        positions = np.zeros(len(codes), np.int64)
        is_valid = np.full(len(codes), self.count > 0)
        for factor, columns in reversed(list(zip(self.factors, self.columns, strict=True))):
            keys = np.ravel_multi_index(tuple(codes[:, columns].T), factor.sizes)
            rows = np.minimum(factor.keys.searchsorted(keys), len(factor.keys) - 1)
            is_valid &= factor.keys[rows] == keys
            positions = positions * len(factor.keys) + rows
        return np.where(is_valid, positions, -1)

    def combinations(self, columns: Sequence[int]) -> Codes:
        # Factors are independent, so the answer is the cross product of what each allows.
        partial = np.full((min(self.count, 1), len(self.params)), FREE, np.intp)
        for factor, factor_columns in zip(self.factors, self.columns, strict=True):
            wanted = [column for column in columns if column in factor_columns]
            if wanted:
                within = tuple(map(factor_columns.index, wanted))
                allowed = _first_rows(factor, within)[1][:, within]
                repeats = len(partial)
                partial = partial.repeat(len(allowed), axis=0)
                partial[:, wanted] = np.tile(allowed, (repeats, 1))
        return partial

    def complete(self, partial: Codes, random: np.random.RandomState) -> Codes:
        # Start from random points. A factor in which a row fixes something takes its first row that agrees.
        if not self.count:
            return partial[:0]
        codes = self.nth(random.randint(self.count, size=len(partial), dtype=np.int64))
        is_possible = np.ones(len(partial), bool)
        for factor, columns in zip(self.factors, self.columns, strict=True):
            given = partial[:, columns]
            is_fixed = given != FREE
            for pattern in {tuple(np.flatnonzero(row).tolist()) for row in np.unique(is_fixed, axis=0)} - {
                ()
            }:
                rows = np.flatnonzero(
                    (is_fixed.sum(axis=1) == len(pattern)) & is_fixed[:, pattern].all(axis=1)
                )
                keys, examples = _first_rows(factor, pattern)
                sizes = [factor.sizes[column] for column in pattern]
                wanted = np.ravel_multi_index(tuple(given[rows][:, pattern].T), sizes)
                found = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
                is_possible[rows] &= keys[found] == wanted
                codes[np.ix_(rows, columns)] = examples[found]
        return codes[is_possible]


@functools.lru_cache(maxsize=256)
def _first_rows(factor: Factor, columns: tuple[int, ...]) -> tuple[NDArray[np.int64], Codes]:
    """The sorted keys of the combinations in some of a factor's columns, and the first row that has each."""
    key = np.zeros(len(factor.keys), np.int64)
    for column in columns:
        key = key * factor.sizes[column] + factor.column(column)
    keys, rows = np.unique(key, return_index=True)
    return keys, factor.codes(rows)
