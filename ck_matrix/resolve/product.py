"""Points held as a product of factors, one for each group of parameters that rules link.

No rule reads two factors, so any choice of one combination from each is a valid point. Every question is
put to the factors one by one, and the cross product is never listed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ck_matrix.model.targets import Scalar
from ck_matrix.resolve.factor import Factor
from ck_matrix.resolve.points import FREE, Codes, Points, Positions, ValueTable, value_starts

__all__ = ["ProductPoints", "no_points"]


def no_points() -> Points:
    return ProductPoints({}, [], is_empty=True)


class ProductPoints(Points):
    """A position is a number in mixed radix, with one digit for each factor. The first changes fastest."""

    def __init__(
        self, params: Mapping[str, Sequence[Scalar]], factors: Sequence[Factor], is_empty: bool = False
    ) -> None:
        super().__init__(params, 0 if is_empty else math.prod(factor.count for factor in factors))
        column_of = {name: column for column, name in enumerate(params)}
        self._factors: list[tuple[Factor, list[int]]] = []
        """Each factor with its parameters' columns."""
        self._place_of: dict[int, tuple[int, int]] = {}
        """For each column, the index of its factor and its column within that factor."""
        self._constrained: dict[int, tuple[Factor, list[int]]] = {}
        """By index, the factors that rule something out. In a wide space most do not."""
        for index, factor in enumerate(factors):
            columns = [column_of[name] for name in factor.names]
            self._factors.append((factor, columns))
            if factor.count < math.prod(factor.sizes):
                self._constrained[index] = factor, columns
            for inner_column, column in enumerate(columns):
                self._place_of[column] = index, inner_column

    @functools.cached_property
    def varying(self) -> Mapping[int, int]:
        varying = {}
        for column, (index, inner_column) in sorted(self._place_of.items()):
            values = self._factors[index][0].value_counts[inner_column]
            if values > 1:
                varying[column] = values
        return varying

    def nth(self, positions: ArrayLike) -> Codes:
        rest = np.asarray(positions, self.position_type)
        codes = np.zeros((len(rest), len(self.params)), np.intp)
        for factor, columns in self._factors:
            codes[:, columns] = factor.nth(rest % factor.count)
            rest = rest // factor.count
        return codes

    def positions(self, codes: Codes) -> Positions:
        positions = np.zeros(len(codes), self.position_type)
        is_valid = np.full(len(codes), self.count > 0)
        for factor, columns in reversed(self._factors):
            digits = factor.positions(codes[:, columns])
            is_valid &= digits >= 0
            positions = positions * factor.count + digits.astype(self.position_type, copy=False)
        return np.where(is_valid, positions, -1)

    def contains(self, codes: Codes) -> NDArray[np.bool_]:
        is_valid = np.full(len(codes), self.count > 0)
        is_valid &= (codes >= 0).all(axis=1)
        for factor, columns in self._constrained.values():
            is_valid &= factor.contains(np.maximum(codes[:, columns], 0))
        return is_valid

    def accepts_edit(self, point: Sequence[int], column: int) -> bool:
        index = self._place_of[column][0]
        if index not in self._constrained:
            return True
        factor, columns = self._constrained[index]
        return factor.accepts([point[linked] for linked in columns])

    def repair(self, codes: Codes, keep: Sequence[int], costs: NDArray[Any]) -> Codes:
        repaired = codes.copy()
        for factor, columns in self._constrained.values():
            broken = np.flatnonzero(~factor.contains(codes[:, columns]))
            if len(broken):
                part = broken[:, None], np.array(columns)
                inner_keep = tuple(columns.index(column) for column in keep if column in columns)
                repaired[part] = factor.repair(codes[part], inner_keep, costs[part])
        return repaired

    def value_table(self, strength: int) -> ValueTable:
        # Values of different factors go together if each is valid by itself.
        column_of = np.repeat(np.arange(len(self.sizes)), self.sizes)
        table: ValueTable = column_of[:, None] != column_of
        for factor, values in self._constrained_values():
            unused = values[~factor.value_table(1)]
            table[unused, :] = table[:, unused] = False
            table[np.ix_(values, values)] = factor.value_table(2)
        if strength == 3:
            # Likewise a triple is valid if its pairs are, unless it lies wholly in one factor.
            table = table[:, :, None] & table[:, None, :] & table
            for factor, values in self._constrained_values():
                if len(factor.sizes) >= 3:
                    table[np.ix_(values, values, values)] = factor.value_table(3)
        return table

    def _constrained_values(self) -> Iterator[tuple[Factor, NDArray[np.intp]]]:
        """Each factor that rules something out, with the numbers that its values have in the whole space."""
        starts = value_starts(self.sizes)
        for factor, columns in self._constrained.values():
            ranges = [starts[column] + np.arange(self.sizes[column]) for column in columns]
            yield factor, np.concatenate(ranges)

    def combinations(self, columns: Sequence[int]) -> Codes:
        wanted: dict[int, dict[int, int]] = {}
        for column in columns:
            index, inner_column = self._place_of[column]
            wanted.setdefault(index, {})[column] = inner_column

        # The answer is the cross product of what each factor allows.
        partial = np.full((min(self.count, 1), len(self.params)), FREE, np.intp)
        for index, inner_columns in sorted(wanted.items()):
            allowed = self._factors[index][0].combinations(tuple(inner_columns.values()))
            repeats = len(partial)
            partial = partial.repeat(len(allowed), axis=0)
            partial[:, list(inner_columns)] = np.tile(allowed, (repeats, 1))
        return partial

    def count_combinations(self, strength: int) -> int:
        # A combination takes some of its parameters from each factor. So the counts multiply as polynomials
        # do, where the coefficient of x^n counts the combinations of n parameters.
        totals = np.array([min(self.count, 1)] + [0] * strength, object)
        for factor, _ in self._factors:
            coefficients = [1]
            for size in range(1, strength + 1):
                coefficients.append(_count_combinations(factor, size))
            totals = np.convolve(totals, np.array(coefficients, object))[: strength + 1]
        return int(totals[strength])

    def complete(self, partial: Codes, random: np.random.RandomState) -> Codes:
        if not self.count:
            return partial[:0]
        # Start from random points, and ask only the factors in which a row fixes something.
        codes = self.nth(self.random_positions(len(partial), random))
        is_fixed = partial != FREE
        for factor, columns in self._factors:
            rows = np.flatnonzero(is_fixed[:, columns].any(axis=1))
            if len(rows):
                part = rows[:, None], np.array(columns)
                codes[part] = factor.complete(partial[part], random)
        completed: Codes = codes[(codes != FREE).all(axis=1)]
        return completed


@functools.lru_cache(maxsize=1 << 12)
def _count_combinations(factor: Factor, strength: int) -> int:
    """Cached by factor, because many cells share one."""
    return factor.count_combinations(strength)
