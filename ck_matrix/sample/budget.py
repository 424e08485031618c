"""Share a day's budget among ops by weight, and among an op's cells by turns."""

from __future__ import annotations

import math
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell

__all__ = ["Allowance", "allowances", "by_device_and_op", "fair_shares", "op_weights"]

K = TypeVar("K")


@dataclass(frozen=True, slots=True)
class Allowance:
    """A cell's slots are numbered through all days; `slots` are today's."""

    slots: range
    mean: Fraction
    """Slots a day."""


def op_weights(matrix: Matrix) -> dict[str, Fraction]:
    """The ops of the weighted tiers. With no weights at all, every op counts the same."""
    if not matrix.weights:
        return dict.fromkeys(matrix.ops, Fraction(1))
    return {op: weight.value for op, weight in matrix.weights.items() if weight.value}


def by_device_and_op(
    counts: Mapping[Cell, int], device_axis: str | None
) -> dict[str | None, dict[str, dict[Cell, int]]]:
    """The cells that have targets, in an order that does not depend on the files."""
    groups: defaultdict[str | None, dict[str, dict[Cell, int]]] = defaultdict(dict)
    for cell in sorted(counts):
        if counts[cell]:
            groups[cell.get(device_axis)].setdefault(cell.op, {})[cell] = counts[cell]
    return groups


def fair_shares(budget: int, weights: Mapping[K, Fraction], capacities: Mapping[K, int]) -> dict[K, Fraction]:
    """Exact shares in proportion to weight. What one cannot use goes to the others."""
    shares = {}
    left, weight_left = Fraction(budget), sum((weights[key] for key in capacities), Fraction())
    for key in sorted(capacities, key=lambda key: capacities[key] / weights[key]):
        shares[key] = min(Fraction(capacities[key]), left * weights[key] / weight_left)
        left, weight_left = left - shares[key], weight_left - weights[key]
    return {key: shares[key] for key in capacities}


def allowances(
    budget: int, weights: Mapping[str, Fraction], ops: Mapping[str, Mapping[Cell, int]], day: int
) -> dict[Cell, Allowance]:
    """Divide one device's budget. Each day it is used exactly, unless there are fewer targets."""
    capacities = {op: sum(cells.values()) for op, cells in ops.items()}
    shares = fair_shares(budget, weights, capacities)
    whole = {op: math.floor(share) for op, share in shares.items()}
    spare = int(sum(shares.values())) - sum(whole.values())
    takers = sorted((op for op in ops if shares[op] > whole[op]), key=lambda op: whole[op] - shares[op])
    if all(whole.values()):
        whole |= {op: whole[op] + 1 for op in takers[:spare]}
        takers = []  # otherwise the spare slots go round, or an op with none of its own would never run
    place = {op: turn for turn, op in enumerate(takers)}
    result: dict[Cell, Allowance] = {}
    for op, cells in ops.items():
        extra = Allowance(range(0), Fraction())
        if op in place:
            extra = _deal(
                Allowance(range(spare * day, spare * (day + 1)), Fraction(spare)), place[op], len(place)
            )
        result |= _among_cells(whole[op], extra, cells, day)
    return result


def _deal(allowance: Allowance, place: int, takers: int) -> Allowance:
    """One taker's part when the slots are dealt like cards."""
    start, stop = (
        (end + takers - 1 - place) // takers for end in (allowance.slots.start, allowance.slots.stop)
    )
    return Allowance(range(start, stop), allowance.mean / takers)


def _among_cells(daily: int, extra: Allowance, cells: Mapping[Cell, int], day: int) -> dict[Cell, Allowance]:
    shares = fair_shares(daily, dict.fromkeys(cells, Fraction(1)), cells)
    whole = {cell: count for cell, count in cells.items() if shares[cell] == count}
    daily -= sum(whole.values())
    slots = range(daily * day + extra.slots.start, daily * (day + 1) + extra.slots.stop)
    rest = _seating([cell for cell in cells if cell not in whole])
    dealt = {
        cell: _deal(Allowance(slots, daily + extra.mean), place, len(rest)) for place, cell in enumerate(rest)
    }
    return dealt | {cell: Allowance(range(n * day, n * (day + 1)), Fraction(n)) for cell, n in whole.items()}


def _seating(cells: list[Cell]) -> list[Cell]:
    """Along the diagonals, so that the few cells that a small share reaches in a day differ on every axis.

    Each device starts somewhere else, so that they do not all miss the same values.
    """
    if len(cells) < 2 or len({cell.op for cell in cells}) > 1:
        return cells
    columns = [sorted(set(column)) for column in zip(*(cell.coordinates for cell in cells), strict=True)]
    widest = max(range(len(columns)), key=lambda axis: len(columns[axis]))
    places = [{value: place for place, value in enumerate(column)} for column in columns]

    def diagonal(cell: Cell) -> tuple[list[int], int]:
        own = [places[axis][value] for axis, value in enumerate(cell.coordinates)]
        return [(place - own[widest]) % len(places[axis]) for axis, place in enumerate(own)], own[widest]

    ordered, start = sorted(cells, key=diagonal), zlib.crc32(cells[0].id.encode()) % len(cells)
    return ordered[start:] + ordered[:start]
