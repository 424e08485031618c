"""A factor held as a decision diagram, for linked parameters with too many valid combinations to list.

The diagram has a level for each parameter. A node has one edge for each value, to a node of the next level,
and the valid combinations are the paths from the root to the end. Beginnings that allow the same endings
share a node, which is why a few thousand nodes can hold 10^50 paths.

On every level node 0 is the dead end, from which no path goes on. Node 1 is the root on the first level,
and the end after the last.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_matrix.resolve.factor import Factor
from ck_matrix.resolve.points import (
    FREE,
    Codes,
    Positions,
    ValueTable,
    columns_that_meet,
    position_type,
    value_starts,
)

__all__ = ["DiagramFactor"]

_BLOCK = 1 << 22
"""Rows times edges that are worked on at a time."""


class DiagramFactor(Factor):
    def __init__(self, names: tuple[str, ...], levels: Sequence[NDArray[np.intp]], count: int) -> None:
        super().__init__(names, tuple(children.shape[1] for children in levels), count)
        self._levels = levels
        """For each level, `children[node, code]` is the node that the edge leads to."""

    # Positions. An edge's offset is the number of paths through the edges before it at the same node, so the
    # position of a path is the sum of the offsets along it.

    @functools.cached_property
    def _offsets(self) -> list[Positions]:
        offsets = []
        paths = np.array([0, 1], position_type(self.count))  # from each node of the level below to the end
        for children in reversed(self._levels):
            through_edge = paths[children]
            running_total = through_edge.cumsum(axis=1)
            offsets.append(running_total - through_edge)
            paths = running_total[:, -1]
        return offsets[::-1]

    def nth(self, positions: Positions) -> Codes:
        rest = positions.astype(position_type(self.count))
        nodes = np.ones(len(rest), np.intp)
        columns = []
        for children, offsets, size in zip(self._levels, self._offsets, self.sizes, strict=True):
            # A binary search for the last edge whose offset is not past the rest.
            codes = np.zeros(len(rest), np.intp)
            for bit in reversed(range((size - 1).bit_length())):
                trial = np.minimum(codes + (1 << bit), size - 1)
                codes = np.where(offsets[nodes, trial] <= rest, trial, codes)
            rest -= offsets[nodes, codes]
            nodes = children[nodes, codes]
            columns.append(codes)
        return np.stack(columns, axis=1)

    def positions(self, codes: Codes) -> Positions:
        positions = np.zeros(len(codes), position_type(self.count))
        nodes = np.ones(len(codes), np.intp)
        for children, offsets, column in zip(self._levels, self._offsets, codes.T, strict=True):
            positions += offsets[nodes, column]
            nodes = children[nodes, column]
        return np.where(nodes > 0, positions, -1)

    def contains(self, codes: Codes) -> NDArray[np.bool_]:
        nodes = np.ones(len(codes), np.intp)
        for children, column in zip(self._levels, codes.T, strict=True):
            nodes = children[nodes, column]
        return nodes > 0

    def accepts(self, codes: Sequence[int]) -> bool:
        node = 1
        for children, code in zip(self._levels, codes, strict=True):
            node = children.item(node, code)
        return node > 0

    # Completing and repairing a point are both a search for the cheapest path.

    def complete(self, partial: Codes, random: np.random.RandomState) -> Codes:
        # Aim at random values where the row is free, and hold the others at any price.
        is_free = partial == FREE
        wishes = np.where(is_free, random.randint(self.sizes, size=partial.shape), partial)
        return self._cheapest_paths(wishes, np.where(is_free, 1, np.inf))

    def repair(self, codes: Codes, keep: tuple[int, ...], costs: NDArray[Any]) -> Codes:
        prices = costs.astype(float)
        prices[:, keep] = np.inf
        return self._cheapest_paths(codes, prices)

    def combinations(self, columns: tuple[int, ...]) -> Codes:
        # Walk down with every combination so far, and the set of nodes that it can reach.
        combinations = np.zeros((1, 0), np.intp)
        states = np.array([[0, 1]])  # distinct pairs of a combination's index and a node
        decided = sorted(columns)
        for level, children in enumerate(self._levels[: decided[-1] + 1]):
            state, code = np.nonzero(children[states[:, 1]])
            owners, nodes = states[state, 0], children[states[state, 1], code]
            if level in columns:
                keys, owners = np.unique(owners * self.sizes[level] + code, return_inverse=True)
                parents, codes = np.divmod(keys, self.sizes[level])
                combinations = np.column_stack([combinations[parents], codes])
            width = int(children.max()) + 1
            states = np.column_stack(np.divmod(np.unique(owners * width + nodes), width))
        combinations = combinations[:, list(map(decided.index, columns))]
        ordered: Codes = combinations[np.lexsort(combinations.T[::-1])]
        return ordered

    def _cheapest_paths(self, wishes: Codes, prices: NDArray[Any]) -> Codes:
        """For each row, the path that leaves its wishes at the least price; `FREE` where that is infinite."""
        # Dynamic programming, for a block of rows at once. The dead end's price is infinite.
        paths = np.empty_like(wishes)
        step = max(1, _BLOCK // sum(children.size for children in self._levels))
        for start in range(0, len(wishes), step):
            block = slice(start, start + step)
            rows = np.arange(len(wishes[block]))

            # Upwards: the least price from each node to the end.
            to_end = np.tile([np.inf, 0.0], (len(rows), 1))
            stages = []
            for level in reversed(range(len(self._levels))):
                differs = np.arange(self.sizes[level]) != wishes[block, level, None]
                edge_prices = np.where(differs, prices[block, level, None], 0)
                stages.append((edge_prices, to_end))
                to_end = (to_end.take(self._levels[level].T, axis=1) + edge_prices[:, :, None]).min(axis=1)

            # Downwards: from the root, take the edge that gives that price.
            nodes = np.ones(len(rows), np.intp)
            for level, (edge_prices, from_below) in enumerate(reversed(stages)):
                children = self._levels[level][nodes]
                codes = (from_below[rows[:, None], children] + edge_prices).argmin(axis=1)
                paths[block, level] = codes
                nodes = children[rows, codes]
            paths[start + np.flatnonzero(np.isinf(to_end[:, 1]))] = FREE
        return paths

    # Pairs and triples. Any way down to an edge goes with any way on from it. So a triple is valid exactly
    # where some edge of its middle value has the first value above it and the last value below it.

    @functools.cached_property
    def value_counts(self) -> tuple[int, ...]:
        return tuple(int(children.any(axis=0).sum()) for children in self._levels)

    def count_combinations(self, strength: int) -> int:
        return self._combination_counts[strength]

    def value_table(self, strength: int) -> ValueTable:
        table = np.zeros((sum(self.sizes),) * strength, bool)
        for value, above, below in self._surroundings():
            earlier, later = slice(above.shape[1]), slice(len(table) - below.shape[1], None)
            if strength == 1:
                table[value] = True
            elif strength == 2:
                table[earlier, value] = above.any(axis=0)
            else:
                table[earlier, value, later] = columns_that_meet(above, below)
        # So far each combination stands only in the order of the levels.
        return functools.reduce(np.logical_or, map(table.transpose, itertools.permutations(range(strength))))

    @functools.cached_property
    def _combination_counts(self) -> dict[int, int]:
        is_varying = np.repeat(np.array(self.value_counts) > 1, self.sizes)
        counts = {1: 0, 2: 0, 3: 0}
        for value, above, below in self._surroundings():
            if is_varying[value]:
                earlier = above[:, is_varying[: above.shape[1]]]
                later = below[:, is_varying[len(is_varying) - below.shape[1] :]]
                counts[1] += 1
                counts[2] += int(earlier.any(axis=0).sum())
                counts[3] += int(np.count_nonzero(columns_that_meet(earlier, later)))
        return counts

    def _surroundings(self) -> Iterator[tuple[int, ValueTable, ValueTable]]:
        """Each value that a path has, with a row for each of its edges: the values above it, and below."""
        # Upwards: for each node, the values on its ways to the end. They are packed, as all levels are kept.
        packed_below = []
        reach = np.zeros((2, 0), bool)
        for children in reversed(self._levels):
            packed_below.append((np.packbits(reach, axis=1), reach.shape[1]))
            further = np.zeros((len(children), reach.shape[1]), bool)
            for nodes in children.T:
                further |= reach[nodes]
            reach = np.hstack([children > 0, further])

        # Downwards: for each node, the values on the ways to it from the root.
        above = np.zeros((2, 0), bool)
        for children, start in zip(self._levels, value_starts(self.sizes), strict=False):
            packed, values_below = packed_below.pop()
            below = np.unpackbits(packed, axis=1, count=values_below).view(bool)
            next_above = np.zeros((len(below), start + children.shape[1]), bool)
            for code, ends in enumerate(children.T):
                # Edges that lead to the same node have the same values below, so merge their rows.
                sources = np.flatnonzero(ends)
                sources = sources[ends[sources].argsort()]
                if len(sources):
                    nodes, firsts = np.unique(ends[sources], return_index=True)
                    merged = np.logical_or.reduceat(above[sources], firsts, axis=0)
                    next_above[nodes, :start] |= merged
                    next_above[nodes, start + code] = True
                    yield start + code, merged, below[nodes]
            above = next_above
