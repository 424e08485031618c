"""Find the smallest conditions that hold for failures and for no pass.

Take the smallest box around the failures. Each pass lies outside it in some columns, and a condition must
keep at least one of those. So the smallest condition is a smallest hitting set.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ck_matrix.triage.features import Array, Box, Features, inside

__all__ = ["Cause", "causes", "outside", "shared"]

_MOST_STEPS = 4000
_MOST_RIVALS = 64
_MOST_CAUSES = 12
_FEW_CAUSES = 6
"""So few are believed if they explain every failure. More must each be too good for chance."""
_STRAY_PASSES = 0.05
"""With fewer passes than this for each failure among them, the fault is taken to be intermittent."""


@dataclass(frozen=True, slots=True)
class Cause:
    failures: Array
    """Row numbers."""
    hull: Box
    rivals: list[tuple[float, list[int]]]
    """The sets of the hull's columns that keep out every pass, each with its cost, simplest first."""

    def box(self, rival: int = 0) -> Box:
        return {column: self.hull[column] for column in self.rivals[rival][1]}


def outside(hull: Box, rows: Array) -> Array:
    """For each row, a bit for each column in which it lies outside the hull."""
    bits = np.zeros(len(rows), np.int64 if rows.shape[1] < 63 else object)
    for column, allowed in hull.items():
        bits |= ((~allowed).astype(bits.dtype) << column).take(rows[:, column])
    return bits


def causes(features: Features, failures: Array, passes: Array) -> list[Cause]:
    """One where a single condition will do. Failures that no simple condition explains are in none."""
    found: list[tuple[Cause, bool]] = []
    left = np.arange(len(failures))
    # Where a fault comes and goes, some boxes are free of passes by luck. These odds say how much it takes.
    odds = len(inside(features.hull(failures), passes)) / len(failures)
    while len(left) and len(found) < _MOST_CAUSES:
        members = left
        if len(inside(features.hull(failures[left]), passes)):
            if (box := _densest_box(features, failures[left], passes)) is None:
                break
            members = left[inside(box, failures[left])]
        cause = _cause(features, failures, members, passes)
        if found or len(members) < len(left):
            cause = _widened(features, cause, failures, passes)
        members = np.intersect1d(left, cause.failures)
        surprise = len(members) * math.log1p(odds)
        is_real = surprise > len(cause.box()) * math.log(sum(map(len, features.domains.values())))
        found.append((Cause(members, cause.hull, cause.rivals), is_real))
        left = np.setdiff1d(left, members)
        if not is_real and len(left) > _FEW_CAUSES * len(members):
            break
    is_simple = not len(left) and len(found) <= _FEW_CAUSES and not 0 < odds < _STRAY_PASSES
    return [cause for cause, is_real in found if is_real or is_simple]


def shared(features: Features, failures: Array, passes: Array) -> Box:
    """Where nothing separates them: up to three things that all failures have and most passes lack."""
    hull = features.hull(failures)
    box: Box = {}
    while len(box) < 3 and len(passes):
        kept = {column: allowed.take(passes[:, column]) for column, allowed in hull.items()}
        column = min(kept, key=lambda column: kept[column].sum())
        share = float(kept[column].mean())
        if share > 0.75 or share ** len(failures) * len(hull) > 0.01:
            break
        box[column], passes = hull[column], passes[kept[column]]
    return box


def _cause(features: Features, failures: Array, members: Array, passes: Array) -> Cause:
    hull = features.hull(failures[members])
    bits, needs = np.unique(outside(hull, passes)), []
    while len(bits):  # in rising order, a set comes before those that contain it, which it makes needless
        needs.append(int(bits[0]))
        bits = bits[bits & bits[0] != bits[0]]
    costs = {column: _cost(features, hull, column) for column in hull}
    rivals = [[column for column in hull if own >> column & 1] for own in _hitting_sets(needs, costs)]
    ranked = sorted((sum(costs[column] for column in own), own) for own in rivals)
    return Cause(members, hull, ranked[:_MOST_RIVALS])


def _cost(features: Features, hull: Box, column: int) -> float:
    """A value is simpler than a comparison, and that than a list. Where `op` will do, it is clearest."""
    clause = features.clause(hull, column)
    if len(clause.values) == 1:
        return 0.6 if clause.name == "op" else 1.0
    return 1.4 if clause.comparison else 1.9


def _hitting_sets(needs: list[int], costs: dict[int, float]) -> set[int]:
    """Sets with a bit of each need and none to spare, up to one larger than the smallest."""

    def trimmed(chosen: int) -> int:
        for column in sorted(costs, key=lambda column: -costs[column]):
            if chosen >> column & 1 and all(need & chosen & ~(1 << column) for need in needs):
                chosen &= ~(1 << column)
        return chosen

    def search(chosen: int, barred: int, left: list[int]) -> Iterator[int | None]:
        yield None if left else chosen
        if left and chosen.bit_count() <= smallest:
            options = min((need & ~barred for need in left), key=int.bit_count)
            for bit in (1 << column for column in costs if options >> column & 1):
                yield from search(chosen | bit, barred, [need for need in left if not need & bit])
                barred |= bit

    found = {trimmed(sum(1 << column for column in costs))}
    smallest = min(found).bit_count()
    for _, chosen in zip(range(_MOST_STEPS), search(0, 0, needs), strict=False):
        if chosen is not None:
            found.add(chosen := trimmed(chosen))
            smallest = min(smallest, chosen.bit_count())
    return {own for own in found if own.bit_count() <= smallest + 1}


def _densest_box(features: Features, failures: Array, passes: Array) -> Box | None:
    """Add the value that gains most information, as FOIL does, until no pass is left."""
    box: Box = {}
    while len(passes):
        before, best = math.log(len(failures) / (len(failures) + len(passes))), (0.0, 0, 0)
        for column, domain in enumerate(features.domains.values()):
            bad, good = (
                np.bincount(own[:, column], minlength=len(domain) + 1)[1:] for own in (failures, passes)
            )
            gains = (
                bad * (np.log(np.maximum(bad, 1) / np.maximum(bad + good, 1)) - before) * (good < len(passes))
            )
            best = max(best, (float(gains.max(initial=0)), column, int(gains.argmax()) + 1))
        gain, column, code = best
        if gain <= 0:
            return None
        box[column] = np.arange(len(features.domains[features.names[column]]) + 1) == code
        failures, passes = failures[failures[:, column] == code], passes[passes[:, column] == code]
    return box


def _widened(features: Features, cause: Cause, failures: Array, passes: Array) -> Cause:
    """Let each column take the further values at which there are failures and no pass."""
    box = cause.box()
    for column in box:
        others = {other: allowed for other, allowed in box.items() if other != column}
        bad, good = (
            np.bincount(own[inside(others, own), column], minlength=len(box[column])) > 0
            for own in (failures, passes)
        )
        box[column] = bad & ~good & (np.arange(len(bad)) > 0)
    return _cause(features, failures, inside(box, failures), passes)
