"""Share a day's budget among ops by weight, and among an op's cells by turns.

A slot is room for one target. An op with 5 slots a day owns the slots 0 to 4 on day 0, 5 to 9 on day 1, and
so on. These are dealt to its cells like cards, and the deal goes on from one day to the next. So the date
alone tells how many slots a cell has had before today, and a cell with less than one a day gets its turn.
"""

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

__all__ = ["DailySlots", "by_device_and_op", "deal_slots", "fair_shares", "op_weights"]

K = TypeVar("K")


@dataclass(frozen=True, slots=True)
class DailySlots:
    """The slots of one op or cell."""

    today: range
    """Their numbers, which start where yesterday's stopped."""
    mean: Fraction
    """Slots a day."""

    @classmethod
    def steady(cls, daily: int, day: int) -> DailySlots:
        return cls(range(daily * day, daily * (day + 1)), Fraction(daily))

    def __add__(self, other: DailySlots) -> DailySlots:
        today = range(self.today.start + other.today.start, self.today.stop + other.today.stop)
        return DailySlots(today, self.mean + other.mean)

    def dealt_to(self, seat: int, seats: int) -> DailySlots:
        """One player's part, where slot n goes to the seat n % `seats`."""
        # Of the first n slots, this seat gets ceil((n - seat) / seats).
        start = (self.today.start - seat + seats - 1) // seats
        stop = (self.today.stop - seat + seats - 1) // seats
        return DailySlots(range(start, stop), self.mean / seats)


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
    shares = dict.fromkeys(capacities, Fraction())
    budget_left = Fraction(budget)
    weight_left = sum(map(weights.__getitem__, capacities), Fraction())
    # Those that fill up soonest come first, so that one pass hands on all that they leave.
    for key in sorted(capacities, key=lambda key: capacities[key] / weights[key]):
        shares[key] = min(Fraction(capacities[key]), budget_left * weights[key] / weight_left)
        budget_left -= shares[key]
        weight_left -= weights[key]
    return shares


def deal_slots(
    budget: int, weights: Mapping[str, Fraction], ops: Mapping[str, Mapping[Cell, int]], day: int
) -> dict[Cell, DailySlots]:
    """Divide one device's budget. Each day it is used exactly, unless there are fewer targets."""
    capacities = {op: sum(cells.values()) for op, cells in ops.items()}
    shares = fair_shares(budget, weights, capacities)

    # Round each share down. The slots that this leaves go to the ops that lost most by it.
    daily = {op: math.floor(share) for op, share in shares.items()}
    spare = int(sum(shares.values())) - sum(daily.values())
    rounded_down = [op for op in ops if shares[op] > daily[op]]
    rounded_down.sort(key=lambda op: daily[op] - shares[op])
    extra = dict.fromkeys(ops, DailySlots.steady(0, day))
    if all(daily.values()):
        for op in rounded_down[:spare]:
            daily[op] += 1
    else:
        # An op that was rounded to nothing might never run, so the spare slots go round instead.
        for seat, op in enumerate(rounded_down):
            extra[op] = DailySlots.steady(spare, day).dealt_to(seat, len(rounded_down))

    slots: dict[Cell, DailySlots] = {}
    for op, cells in ops.items():
        slots |= _deal_to_cells(daily[op], extra[op], cells, day)
    return slots


def _deal_to_cells(
    daily: int, extra: DailySlots, cells: Mapping[Cell, int], day: int
) -> dict[Cell, DailySlots]:
    # A cell with no more targets than its equal share runs whole every day, and sits out of the deal.
    shares = fair_shares(daily, dict.fromkeys(cells, Fraction(1)), cells)
    whole_cells = {}
    other_cells = []
    for cell, count in cells.items():
        if shares[cell] == count:
            whole_cells[cell] = DailySlots.steady(count, day)
            daily -= count
        else:
            other_cells.append(cell)

    op_slots = DailySlots.steady(daily, day) + extra
    dealt = {}
    for seat, cell in enumerate(_seating_order(other_cells)):
        dealt[cell] = op_slots.dealt_to(seat, len(other_cells))
    return dealt | whole_cells


def _seating_order(cells: list[Cell]) -> list[Cell]:
    """Along the diagonals, so that the few cells that a small share reaches in a day differ on every axis.

    With axes (a, b, c) and (x, y), that is ax, by, cx, then ay, bx, cy.
    """
    if len(cells) < 2 or len({cell.op for cell in cells}) > 1:
        return cells
    ranks = []  # for each axis, the rank of each of its values
    for axis_values in zip(*(cell.coordinates for cell in cells), strict=True):
        ranks.append({value: rank for rank, value in enumerate(sorted(set(axis_values)))})
    widest = max(range(len(ranks)), key=lambda axis: len(ranks[axis]))

    def diagonal_and_step(cell: Cell) -> tuple[list[int], int]:
        # Along one diagonal, each axis keeps the same offset from the widest.
        step = ranks[widest][cell.coordinates[widest]]
        offsets = []
        for axis_ranks, value in zip(ranks, cell.coordinates, strict=True):
            offsets.append((axis_ranks[value] - step) % len(axis_ranks))
        return offsets, step

    ordered = sorted(cells, key=diagonal_and_step)
    # Each device starts somewhere else, so that they do not all miss the same values on one day.
    start = zlib.crc32(cells[0].id.encode()) % len(cells)
    return ordered[start:] + ordered[:start]
