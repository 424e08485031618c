"""Fill the free slots of an op's cells with the points that add most to today's coverage.

Most faults need only two or three parameter values to come together. So a free slot goes to the point with
the most pairs of values that today's points lack, and among those to the one with the most such triples.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ck_matrix.model.targets import Cell
from ck_matrix.resolve.points import Codes, Points, Positions
from ck_matrix.sample.construct import ConstructingCover, affordable_strengths
from ck_matrix.sample.greedy import WHOLE_POOL, CandidatePool, GreedyCover, is_narrow, whole_pool
from ck_matrix.sample.rotation import Rotation, generator
from ck_matrix.sample.tuples import points_for_missing_tuples

__all__ = ["CellPicks", "fill_free_slots"]

_SAMPLED_POOL = 4096
_SHARED_POOL = 384
"""The candidates of each cell, where cells are filled together."""
_PAIRS_THEN_TRIPLES = (2, 3)
_SWAP_ROUNDS = 2
_MOST_SWAPPED = 32
"""With more free slots than this, swapping finds too little to be worth its time."""


@dataclass(slots=True, eq=False)
class CellPicks:
    """One cell's part of a plan in the making."""

    cell: Cell
    points: Points
    free: int = 0
    """Slots that are not filled yet."""
    taken: dict[int, None] = field(default_factory=dict)
    """The positions of the chosen points, as an ordered set."""
    step: int = 0
    """Where the cell's rotation stands today."""

    @property
    def rotation(self) -> Rotation:
        return Rotation(self.cell.id, self.points.count)

    @property
    def slots(self) -> int:
        return len(self.taken) + self.free


def fill_free_slots(cells: Sequence[CellPicks], seed: int) -> None:
    """Use up every free slot. `cells` are those of one op on one device."""
    thin = []
    for picks in cells:
        if _is_thin(picks) and is_narrow(picks.points) and picks.points.params == cells[0].points.params:
            thin.append(picks)
    if len(thin) < 2:
        thin = []
    if any(picks.free for picks in thin):
        _fill_together(thin, generator(thin[0].cell.id, seed))
    for picks in cells:
        # A cell that will run whole leaves nothing to choose.
        if picks.free and picks.slots < picks.points.count and picks not in thin:
            fill = _fill_from_pool if is_narrow(picks.points) else _fill_by_construction
            fill(picks, generator(picks.cell.id, seed))
        _top_up(picks)


def _is_thin(picks: CellPicks) -> bool:
    """Whether the cell has some slots, but too few for even the pairs of its two widest parameters."""
    return 0 < picks.slots < math.prod(sorted(picks.points.varying.values())[-2:])


def _sample_candidates(picks: CellPicks, size: int, random: np.random.RandomState) -> Positions:
    """Sorted, and with the points that are taken already, whose tuples the cover must know."""
    points = picks.points
    sample = np.arange(points.count) if points.count <= size else points.random_positions(size, random)
    return np.union1d(sample, np.array(list(picks.taken), points.position_type))


def _fill_from_pool(picks: CellPicks, random: np.random.RandomState) -> None:
    points = picks.points
    if points.count <= WHOLE_POOL:
        candidates, pool = np.arange(points.count), whole_pool(points, _PAIRS_THEN_TRIPLES)
    else:
        candidates = _sample_candidates(picks, _SAMPLED_POOL, random)
        # A sample can miss a pair that few points have, and then no pick could cover it.
        rare = points_for_missing_tuples(points, 2, candidates, random)
        candidates = np.union1d(candidates, random.permutation(rare)[:_SAMPLED_POOL])
        pool = CandidatePool(points.nth(candidates), points.sizes, points.varying, _PAIRS_THEN_TRIPLES)
    _choose([picks], [candidates], pool, random)


def _fill_by_construction(picks: CellPicks, random: np.random.RandomState) -> None:
    points, slots = picks.points, picks.slots
    built: list[Codes] = []
    if strengths := affordable_strengths(points):
        cover = ConstructingCover(points, strengths, random)
        for codes in points.nth(list(picks.taken)):
            cover.add(codes)
        while len(built) < picks.free and (point := cover.take_next()) is not None:
            built.append(point)
    if built:
        picks.taken |= dict.fromkeys(points.positions(np.array(built)).tolist())
    # Uniform draws are the best guess at the tuples that are too many to keep track of.
    picks.taken |= dict.fromkeys(points.random_positions(picks.free - len(built), random).tolist())
    picks.free = slots - len(picks.taken)


def _fill_together(cells: Sequence[CellPicks], random: np.random.RandomState) -> None:
    """Treat the axes as further parameters, so that each thin cell takes what the others left."""
    candidates, param_codes, axis_values = [], [], []
    for picks in cells:
        candidates.append(_sample_candidates(picks, _SHARED_POOL, random))
        param_codes.append(picks.points.nth(candidates[-1]))
        axis_values.append(list(picks.cell.values.values()))
    axis_codes = []
    for values in np.array(axis_values).T:
        cell_codes = np.unique(values, return_inverse=True)[1]
        axis_codes.append(cell_codes.repeat(list(map(len, candidates))))
    codes = np.column_stack([np.concatenate(param_codes), *axis_codes])
    sizes = (codes.max(axis=0) + 1).tolist()
    varying = np.flatnonzero(np.ptp(codes, axis=0)).tolist()
    _choose(cells, candidates, CandidatePool(codes, sizes, varying, _PAIRS_THEN_TRIPLES), random)


def _choose(
    cells: Sequence[CellPicks],
    candidates: Sequence[Positions],
    pool: CandidatePool,
    random: np.random.RandomState,
) -> None:
    """The pool's rows are the cells' sorted candidates, one cell after another."""
    spans: dict[CellPicks, range] = {}
    given_rows, start = [], 0
    for picks, positions in zip(cells, candidates, strict=True):
        spans[picks] = range(start, start + len(positions))
        taken = np.array(list(picks.taken), positions.dtype)
        given_rows += (start + positions.searchsorted(taken)).tolist()
        start += len(positions)
    cover = GreedyCover(pool, given_rows, random)

    chosen: dict[CellPicks, list[int]] = {}
    for picks in cells:
        rows = chosen[picks] = []
        while len(rows) < picks.free and (row := cover.take_best(spans[picks])) is not None:
            rows.append(row)

    # An early pick did not know the later ones. Give each back in turn, and take whatever is best now.
    for _ in range(_SWAP_ROUNDS):
        for picks, rows in chosen.items():
            if len(rows) < picks.free or picks.free > _MOST_SWAPPED:
                continue
            for row in list(rows):
                cover.give_back(row)
                rows.remove(row)
                if (better := cover.take_best(spans[picks])) is not None:
                    rows.append(better)

    for picks, positions in zip(cells, candidates, strict=True):
        for row in chosen[picks]:
            picks.taken[int(positions[row - spans[picks].start])] = None
        picks.free -= len(chosen[picks])


def _top_up(picks: CellPicks) -> None:
    """With no tuple left to add, take the steps half a lap ahead, which halves the wait for them."""
    wanted = min(picks.slots, picks.points.count)
    rotation = picks.rotation
    step = picks.step + picks.points.count // 2
    while len(picks.taken) < wanted:
        picks.taken[rotation.at(step)] = None
        step += 1
    picks.free = 0
