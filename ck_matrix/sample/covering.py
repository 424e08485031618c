"""Find few points that have every valid pair, or triple: a greedy pass, then a local search."""

from __future__ import annotations

import numpy as np

from ck_matrix.errors import InputError
from ck_matrix.resolve.points import Codes, Points
from ck_matrix.sample.fill import WHOLE_POOL
from ck_matrix.sample.greedy import CandidatePool, GreedyCover
from ck_matrix.sample.tuples import Tuples, points_for_missing_tuples

__all__ = ["MAX_TUPLES", "covering_points"]

MAX_TUPLES = 1_000_000
"""Combinations in one cell, valid or not."""

_DONORS = 24


def covering_points(points: Points, strength: int, steps: int, random: np.random.RandomState) -> list[int]:
    """The search stops after `steps` moves, or at a size that cannot be beaten."""
    if len(points.varying) <= strength:
        return list(range(points.count))
    tuples = Tuples(points.sizes, points.varying, strength)
    if tuples.size > MAX_TUPLES:
        raise InputError(
            f"a cell has {tuples.size:,} combinations to cover, past the limit of {MAX_TUPLES:,}"
        )
    numbers = np.arange(min(points.count, WHOLE_POOL))
    if points.count > WHOLE_POOL:
        numbers = random.randint(points.count, size=WHOLE_POOL, dtype=np.int64)
        numbers = np.union1d(numbers, points_for_missing_tuples(points, strength, numbers, random))
    pool = points.nth(numbers)
    cover = GreedyCover(CandidatePool(pool, points.sizes, points.varying, [strength]), [], random)
    rows = list(iter(lambda: cover.take_best(range(len(pool))), None))
    best: list[int] = points.positions(_Search(points, tuples, pool, pool[rows], random).run(steps)).tolist()
    return list(dict.fromkeys(best))


class _Search:
    """Drops a row, then edits the others until they cover everything again.

    Each move brings in one missing tuple at the least loss. A tuple weighs more the longer it has been
    missing, which pushes the search out of dead ends.
    """

    def __init__(
        self, points: Points, tuples: Tuples, pool: Codes, rows: Codes, random: np.random.RandomState
    ):
        self.points, self.tuples, self.pool, self.rows, self.random = points, tuples, pool, rows, random
        self.keys = tuples.keys(rows).astype(np.intp)
        self.times = np.bincount(self.keys.ravel(), minlength=tuples.size)
        self.valid = np.flatnonzero(self.times)
        self.weights = np.ones(tuples.size, np.int64)
        self.last_edit = np.full(len(rows), -10)
        self.factor_of = np.zeros(rows.shape[1], np.intp)
        for factor, columns in enumerate(points.linked_columns):
            self.factor_of[columns] = factor
        self.edits = np.array(
            [(column, code) for column in points.varying for code in range(points.sizes[column])]
        )

    def run(self, steps: int) -> Codes:
        fewest_possible = np.diff(self.valid.searchsorted(self.tuples.starts)).max()
        best = self.rows
        for step in range(steps + 1):
            missing = self.valid[self.times[self.valid] == 0]
            if len(missing):
                self.weights[missing] += 1
                self._bring_in(int(missing[self.random.randint(len(missing))]), step)
                continue
            best = self.rows.copy()
            if len(best) == fewest_possible:
                break
            row = int((self.times[self.keys] == 1).sum(axis=1).argmin())
            self.times[self.keys[row]] -= 1
            self.rows, self.keys, self.last_edit = (
                np.delete(array, row, 0) for array in (best, self.keys, self.last_edit)
            )
        return best

    def _bring_in(self, key: int, step: int) -> None:
        owners, moves = self._moves(*self.tuples.decode(key), step)
        new, old = self.tuples.keys(moves).astype(np.intp), self.keys[owners]
        gained = (self.weights[new] * (self.times[new] == 0)).sum(axis=1)
        lost = (self.weights[old] * ((self.times[old] == 1) & (new != old))).sum(axis=1)
        scores = gained - lost
        ties = np.flatnonzero(scores == scores.max())
        move = ties[self.last_edit[owners[ties]].argmin()]
        row = owners[move]
        self.times[self.keys[row]] -= 1
        self.times[new[move]] += 1
        self.rows[row], self.keys[row], self.last_edit[row] = moves[move], new[move], step

    def _moves(self, columns: Codes, codes: Codes, step: int) -> tuple[Codes, Codes]:
        """Small edits that give a row the tuple and leave it valid: the rows' indices, and the results."""
        rested = np.flatnonzero(self.last_edit < step - min(2, len(self.rows) - 1))
        distances = (self.rows[rested][:, columns] != codes).sum(axis=1)
        owners = rested[distances <= distances.min()]
        moves = self.rows[owners]
        moves[:, columns] = codes
        is_valid = self.points.positions(moves) >= 0
        if is_valid.all():
            return owners, moves
        # An edit that breaks a rule may be mended by a second one.
        is_linked = (self.factor_of[:, None] == self.factor_of[columns]).any(axis=1)
        is_free = is_linked.copy()
        is_free[columns] = False
        edits = self.edits[is_free[self.edits[:, 0]]]
        mended = moves[~is_valid].repeat(len(edits), axis=0)
        tiled = np.tile(edits, (int((~is_valid).sum()), 1))
        mended[np.arange(len(mended)), tiled[:, 0]] = tiled[:, 1]
        works = self.points.positions(mended) >= 0
        if is_valid.any() or works.any():
            menders = owners[~is_valid].repeat(len(edits))[works]
            return np.concatenate([owners[is_valid], menders]), np.concatenate(
                [moves[is_valid], mended[works]]
            )
        # Failing that, take all the linked parameters from a valid point that has the tuple.
        donors = self.random.permutation(self.pool[(self.pool[:, columns] == codes).all(axis=1)])[:_DONORS]
        owners = owners.repeat(len(donors))
        return owners, np.where(
            is_linked, np.tile(donors, (len(owners) // len(donors), 1)), self.rows[owners]
        )
