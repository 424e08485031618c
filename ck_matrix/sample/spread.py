"""Fill the free slots of an op's cells with the points that today's choice lacks most."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.model.targets import Cell
from ck_matrix.resolve.points import Points
from ck_matrix.sample.greedy import Cover, Pool
from ck_matrix.sample.rotation import Rotation, generator
from ck_matrix.sample.tuples import witnesses

__all__ = ["WHOLE_POOL", "Choice", "spread"]

WHOLE_POOL = 8192
"""A cell of up to this many points offers them all as candidates; a larger one offers a sample."""
_SAMPLED_POOL = 4096
_SHARED_POOL = 384
_SWAP_ROUNDS = 2
_MOST_SWAPPED = 32
"""With more free slots than this, swapping finds too little to be worth its time."""


@dataclass(slots=True)
class Choice:
    """One cell's part of a plan in the making."""

    cell: Cell
    points: Points
    free: int
    taken: dict[int, None] = field(default_factory=dict)
    """Point numbers, in order."""
    position: int = 0
    """Where the cell's rotation stands."""

    @property
    def rotation(self) -> Rotation:
        return Rotation(self.cell.id, self.points.count)


def spread(choices: Sequence[Choice], seed: int) -> None:
    """Use up every free slot. `choices` are the cells of one op on one device."""
    thin = [
        choice for choice in choices if _is_thin(choice) and choice.points.params == choices[0].points.params
    ]
    thin = thin if len(thin) > 1 else []
    if any(choice.free for choice in thin):
        _together(thin, generator(thin[0].cell.id, seed))
    for choice in choices:
        if 0 < choice.free < choice.points.count - len(choice.taken) and not any(
            choice is own for own in thin
        ):
            _alone(choice, generator(choice.cell.id, seed))
        _top_up(choice)


def _is_thin(choice: Choice) -> bool:
    """Whether the cell has some slots, but too few for even the pairs of its two widest parameters."""
    return 0 < choice.free + len(choice.taken) < math.prod(sorted(choice.points.varying.values())[-2:])


@functools.lru_cache(maxsize=4)
def _whole_pool(points: Points) -> Pool:
    return Pool(points.codes(np.arange(points.count)), points.sizes, points.varying, (2, 3))


def _candidates(choice: Choice, size: int, random: np.random.RandomState) -> NDArray[Any]:
    count = choice.points.count
    sample = np.arange(count) if count <= size else random.randint(count, size=size, dtype=np.int64)
    return np.union1d(sample, np.array(list(choice.taken), np.int64))


def _alone(choice: Choice, random: np.random.RandomState) -> None:
    points = choice.points
    if points.count <= WHOLE_POOL:
        numbers, pool = np.arange(points.count), _whole_pool(points)
    else:
        numbers = _candidates(choice, _SAMPLED_POOL, random)
        numbers = np.union1d(
            numbers, random.permutation(witnesses(points, 2, numbers, random))[:_SAMPLED_POOL]
        )
        pool = Pool(points.codes(numbers), points.sizes, points.varying, (2, 3))
    _choose([choice], [numbers], pool, random)


def _together(choices: Sequence[Choice], random: np.random.RandomState) -> None:
    """Treat the axes as further parameters, so that each cell takes what the others left."""
    candidates = [_candidates(choice, _SHARED_POOL, random) for choice in choices]
    labels = np.array([[value for _, value in choice.cell.coordinates] for choice in choices])
    axes = np.stack([np.unique(column, return_inverse=True)[1] for column in labels.T], axis=-1)
    params = [choice.points.codes(numbers) for choice, numbers in zip(choices, candidates, strict=True)]
    codes = np.hstack([np.concatenate(params), axes.repeat(list(map(len, candidates)), axis=0)])
    varying = np.flatnonzero(np.ptp(codes, axis=0)).tolist()
    _choose(choices, candidates, Pool(codes, (codes.max(axis=0) + 1).tolist(), varying, (2, 3)), random)


def _choose(
    choices: Sequence[Choice], candidates: Sequence[NDArray[Any]], pool: Pool, random: np.random.RandomState
) -> None:
    """The pool's rows are the choices' sorted candidates, one choice after another."""
    ends = np.cumsum(list(map(len, candidates))).tolist()
    spans = [range(end - len(numbers), end) for end, numbers in zip(ends, candidates, strict=True)]
    given = [
        span.start + row
        for choice, numbers, span in zip(choices, candidates, spans, strict=True)
        for row in numbers.searchsorted(list(choice.taken)).tolist()
    ]
    cover = Cover(pool, given, random)
    rows: Mapping[int, list[int]] = {place: [] for place in range(len(choices))}
    for place, choice in enumerate(choices):
        while len(rows[place]) < choice.free and (row := cover.take_best(spans[place])) is not None:
            rows[place].append(row)
    for place in list(rows) * _SWAP_ROUNDS:
        for row in list(rows[place]) if len(rows[place]) == choices[place].free <= _MOST_SWAPPED else ():
            cover.give_back(row)
            rows[place].remove(row)
            if (better := cover.take_best(spans[place])) is not None:
                rows[place].append(better)
    for place, choice in enumerate(choices):
        choice.taken |= {int(candidates[place][row - spans[place].start]): None for row in rows[place]}
        choice.free -= len(rows[place])


def _top_up(choice: Choice) -> None:
    """With no tuple left to add, walk the rotation half a lap ahead, which reaches every point sooner."""
    wanted = min(len(choice.taken) + choice.free, choice.points.count)
    rotation, position = choice.rotation, choice.position + choice.points.count // 2
    while len(choice.taken) < wanted:
        choice.taken[rotation.at(position)] = None
        position += 1
    choice.free = 0
