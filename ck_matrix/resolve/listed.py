"""Points that are given one by one, as the cases of a test suite are, and follow from no rule."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ck_matrix.model.targets import Scalar
from ck_matrix.resolve.points import FREE, Codes, Points, Positions

__all__ = ["ListedPoints"]


class ListedPoints(Points):
    """The rows are kept sorted, so that their order in the suite changes no plan."""

    def __init__(self, params: Mapping[str, Sequence[Scalar]], codes: Codes) -> None:
        self._rows: Codes = np.unique(codes, axis=0)
        super().__init__(params, len(self._rows))

    @functools.cached_property
    def _position_of(self) -> dict[tuple[int, ...], int]:
        return {tuple(row): position for position, row in enumerate(self._rows.tolist())}

    @functools.cached_property
    def varying(self) -> Mapping[int, int]:
        taken = (len(np.unique(column)) for column in self._rows.T)
        return {column: values for column, values in enumerate(taken) if values > 1}

    def nth(self, positions: ArrayLike) -> Codes:
        return self._rows[np.asarray(positions, np.intp)]

    def positions(self, codes: Codes) -> Positions:
        return np.array([self._position_of.get(tuple(row), -1) for row in codes.tolist()], np.int64)

    def combinations(self, columns: Sequence[int]) -> Codes:
        wanted = list(columns)
        sizes = [self.sizes[column] for column in wanted]
        keys = np.unique(np.ravel_multi_index(tuple(self._rows[:, wanted].T), sizes))
        partial = np.full((len(keys), len(self.params)), FREE, np.intp)
        partial[:, wanted] = np.stack(np.unravel_index(keys, sizes), axis=-1)
        return partial

    def complete(self, partial: Codes, random: np.random.RandomState) -> Codes:
        chosen = []
        for row in partial:
            fixed = np.flatnonzero(row != FREE)
            if len(agreeing := np.flatnonzero((self._rows[:, fixed] == row[fixed]).all(axis=1))):
                chosen.append(agreeing[random.randint(len(agreeing))])
        return self.nth(chosen)
