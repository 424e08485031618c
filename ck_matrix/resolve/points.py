"""The valid points of a space in one cell, numbered, and held as a product of small tables."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ck_matrix.model.targets import Scalar

__all__ = ["Codes", "Factor", "Points"]

Codes = NDArray[np.intp]
"""A row for each point and a column for each parameter, holding the position of the value in its list."""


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


class Points:
    """Points are numbered from 0 in an order that depends only on which points are valid and linked."""

    def __init__(self, params: Mapping[str, Sequence[Scalar]], factors: Sequence[Factor], count: int) -> None:
        self.params = params
        self.factors = factors
        self.count = count
        position = {name: column for column, name in enumerate(params)}
        self.columns = [[position[name] for name in factor.names] for factor in factors]
        """For each factor, its parameters' columns."""

    @functools.cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.params.values()))

    @functools.cached_property
    def varying(self) -> dict[int, int]:
        """The columns in which valid points differ, with the number of values that each takes."""
        pairs = zip(self.factors, self.columns, strict=True)
        return dict(
            sorted(item for f, own in pairs for item in zip(own, f.taken, strict=True) if item[1] > 1)
        )

    def codes(self, numbers: ArrayLike) -> Codes:
        rest = np.asarray(numbers, np.int64)
        codes = np.zeros((len(rest), len(self.params)), np.intp)
        for factor, columns in zip(self.factors, self.columns, strict=True):
            rest, rows = np.divmod(rest, len(factor.keys))
            codes[:, columns] = factor.codes(rows)
        return codes

    def numbers(self, codes: Codes) -> NDArray[np.int64]:
        """The inverse of `codes`, with -1 for a point that is not valid."""
        numbers = np.zeros(len(codes), np.int64)
        valid = np.full(len(codes), self.count > 0)
        for factor, columns in reversed(list(zip(self.factors, self.columns, strict=True))):
            keys = np.ravel_multi_index(tuple(codes[:, columns].T), factor.sizes)
            rows = np.minimum(factor.keys.searchsorted(keys), len(factor.keys) - 1)
            valid &= factor.keys[rows] == keys
            numbers = numbers * len(factor.keys) + rows
        return np.where(valid, numbers, -1)

    def values(self, numbers: ArrayLike) -> list[dict[str, Scalar]]:
        codes = self.codes(numbers)
        columns = [np.array(own, object)[codes[:, column]] for column, own in enumerate(self.params.values())]
        rows = np.stack(columns, axis=-1).tolist() if columns else [()] * len(codes)
        return [dict(zip(self.params, row, strict=True)) for row in rows]

    def find(self, points: Sequence[Mapping[str, Scalar]]) -> list[int]:
        """Each point's number, or -1 where it is not one of these."""
        places = [{value: code for code, value in enumerate(own)} for own in self.params.values()]
        rows = [
            [own.get(point.get(name), -1) for name, own in zip(self.params, places, strict=True)]  # type: ignore[arg-type]
            for point in points
        ]
        codes = np.array(rows, np.intp).reshape(len(points), len(self.params))
        is_known = (codes >= 0).all(axis=1) & np.array(
            [point.keys() <= self.params.keys() for point in points], bool
        )
        found: list[int] = np.where(is_known, self.numbers(np.maximum(codes, 0)), -1).tolist()
        return found
