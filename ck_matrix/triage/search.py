"""Find the simplest conditions that hold for some failures and for no pass.

One fault. Take the *hull* of the failures: the smallest box around them. Each pass lies outside the hull in
some columns, and a condition keeps that pass out only if it has a clause on one of them. So the shortest
condition is the smallest set of columns that touches every pass: a minimum hitting set. Faults need few
clauses, so an exact search is quick. Other small sets are kept as *rivals*, for `confirm` to choose between.

Several faults. If a pass lies inside the hull, no single condition will do. Then we cover the failures as a
rule learner does: find the box that holds most failures and no pass, set these failures aside, and repeat.

Chance. Any scatter of failures can be covered with enough small boxes. So a box is believed only if a few
explain everything, or if it holds more failures than luck would put there.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ck_matrix.triage.features import OP_COLUMN, Array, Box, FeatureTable, inside, outside

__all__ = ["Explanation", "Rival", "common_traits", "explain", "explain_as_one"]

_MOST_STEPS = 4000
"""Of one search for hitting sets. Past them, the best sets so far stand."""
_MOST_RIVALS = 64
_MOST_EXPLANATIONS = 12
_FEW_EXPLANATIONS = 6
"""So few are believed if they explain every failure. More must each be too good for chance."""
_STRAY_PASSES = 0.05
"""With fewer passes than this for each failure in the hull, the fault is taken to be intermittent."""
_LONGEST_LIST = 8
"""A longer list of a parameter's values only recites the failures, as a list of test names would."""
_MOST_TRAITS = 3


@dataclass(frozen=True, slots=True, order=True)
class Rival:
    """Columns of a hull that together keep out every pass."""

    cost: float
    """About one for each clause; see `_clause_costs`."""
    columns: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Explanation:
    members: Array
    """The failures that it explains, as numbers of the rows that were searched."""
    hull: Box
    rivals: Sequence[Rival]
    """The simplest comes first."""

    def box(self, rival: Rival | None = None) -> Box:
        """The condition of a rival, or the best one."""
        return {column: self.hull[column] for column in (rival or self.rivals[0]).columns}


def explain(table: FeatureTable, failures: Array, passes: Array) -> list[Explanation]:
    """One explanation if one will do, else several. Failures that follow no simple condition are in none."""
    unexplained = np.arange(len(failures))
    if whole := explain_as_one(table, failures, unexplained, passes):
        return [whole]

    # Were the fault intermittent, each target in the hull would pass at these odds. A box of n failures and
    # no pass then has a chance of (1 + odds) ** -n, to be set against the number of boxes of its size.
    odds = len(inside(_sayable(table, table.hull(failures)), passes)) / len(failures)
    log_choices = math.log(sum(map(len, table.domains.values())))

    found: list[Explanation] = []
    significant: list[Explanation] = []
    while len(unexplained) and len(found) < _MOST_EXPLANATIONS:
        if (explanation := _next_explanation(table, failures, unexplained, passes)) is None:
            break
        members = np.intersect1d(unexplained, explanation.members)
        found.append(explanation)
        unexplained = np.setdiff1d(unexplained, members)
        if len(members) * math.log1p(odds) > len(explanation.box()) * log_choices:
            significant.append(explanation)
        elif len(unexplained) > _FEW_EXPLANATIONS * len(members):
            break  # the boxes only get smaller, so a few more cannot cover the rest

    # A few passes among many failures are more likely luck than the gaps between several faults.
    is_intermittent = 0 < odds < _STRAY_PASSES
    if not len(unexplained) and len(found) <= _FEW_EXPLANATIONS and not is_intermittent:
        return _tightened(table, found, failures, passes)
    return _tightened(table, significant, failures, passes)


def explain_as_one(table: FeatureTable, failures: Array, members: Array, passes: Array) -> Explanation | None:
    """The conditions that hold for all the `members` of `failures` and for no pass, if there is any."""
    hull = table.hull(failures[members])
    if len(inside(hull, passes)):  # the usual way to fail, and much quicker to see than the next
        return None
    sayable = _sayable(table, hull)
    if len(sayable) < len(hull) and len(inside(sayable, passes)):
        return None
    costs = _clause_costs(table, sayable)
    rivals = []
    for columns in _HittingSets(outside(sayable, passes), costs).smallest():
        rivals.append(Rival(round(sum(costs[column] for column in columns), 6), columns))
    return Explanation(members, hull, sorted(rivals)[:_MOST_RIVALS])


def common_traits(table: FeatureTable, failures: Array, passes: Array) -> Box:
    """Where nothing separates them: a few things that all the failures have and many passes lack."""
    hull = _sayable(table, table.hull(failures))
    traits: Box = {}
    while len(traits) < _MOST_TRAITS and len(passes):
        has_trait = {column: allowed.take(passes[:, column]) for column, allowed in hull.items()}
        rarest = min(has_trait, key=lambda column: has_trait[column].sum())
        share = float(has_trait[rarest].mean())
        # The chance that so many failures agree by accident, in any one of the columns.
        chance = share ** len(failures) * len(hull)
        if share > 0.75 or chance > 0.01:
            break
        traits[rarest] = hull[rarest]
        passes = passes[has_trait[rarest]]
    return traits


def _sayable(table: FeatureTable, hull: Box) -> Box:
    """The hull without the columns whose clause would be a long list."""
    sayable = {}
    for column, allowed in hull.items():
        if column != OP_COLUMN and np.count_nonzero(allowed) > _LONGEST_LIST:
            clause = table.clause(hull, column)
            if not clause.comparison and not clause.takes_any_value:
                continue
        sayable[column] = allowed
    return sayable


def _clause_costs(table: FeatureTable, hull: Box) -> dict[int, float]:
    """A value is simpler than a comparison, and that than a list. Where one op will do, it is clearest."""
    costs = {}
    for column in hull:
        clause = table.clause(hull, column)
        if len(clause.values) == 1:
            costs[column] = 0.6 if column == OP_COLUMN else 1.0
        elif clause.comparison:
            costs[column] = 1.4
        elif column == OP_COLUMN or clause.takes_any_value:
            costs[column] = 1.9
        else:
            costs[column] = 1.9 + 0.25 * (len(clause.values) - 2)
    return costs


class _HittingSets:
    """Sets of columns that keep out every pass, with no column to spare.

    A set of passes is a Python integer with a bit for each. It has no limit of width, and taking away the
    passes that a column keeps out is one operation.
    """

    def __init__(self, is_outside: Array, costs: Mapping[int, float]) -> None:
        # The passes nearest to the hull get the lowest bits: they leave the fewest columns to choose from.
        self._is_outside = is_outside[np.argsort(is_outside.sum(axis=1), kind="stable")]
        self._costs = costs
        self._all_passes = (1 << len(is_outside)) - 1
        self._kept_out = {}
        for column in costs:
            bits = np.packbits(self._is_outside[:, column], bitorder="little")
            self._kept_out[column] = int.from_bytes(bits.tobytes(), "little")
        self._steps = 0

    def smallest(self) -> set[tuple[int, ...]]:
        """The smallest sets, and those with one column more, which may have simpler clauses."""
        # The greedy set is the answer if the steps run out. Trying sizes in rising order spends them on
        # the short conditions, which matters where there are hundreds of columns.
        found = {self._trimmed(self._greedy())}
        size = 1
        while size <= min(map(len, found)) + 1 and self._steps < _MOST_STEPS:
            found.update(map(self._trimmed, self._extend((), self._all_passes, frozenset(), size)))
            size += 1
        longest = min(map(len, found)) + 1
        return {columns for columns in found if len(columns) <= longest}

    def _extend(
        self, chosen: tuple[int, ...], passes: int, tried: frozenset[int], size: int
    ) -> Iterator[tuple[int, ...]]:
        """Sets of at most `size` that start with `chosen`, keep out `passes` and use no `tried` column."""
        if not passes:
            yield chosen
            return
        if len(chosen) == size or self._steps >= _MOST_STEPS:
            return
        self._steps += 1
        # Some column must keep out the first pass that is left, so these are the only branches.
        first_pass = (passes & -passes).bit_length() - 1
        for column in np.flatnonzero(self._is_outside[first_pass]).tolist():
            if column not in tried:
                yield from self._extend((*chosen, column), passes & ~self._kept_out[column], tried, size)
                tried |= {column}  # every set with this column has now been seen

    def _greedy(self) -> tuple[int, ...]:
        chosen = []
        passes = self._all_passes
        while passes:
            gains = {column: (passes & kept_out).bit_count() for column, kept_out in self._kept_out.items()}
            chosen.append(max(gains, key=gains.__getitem__))
            passes &= ~self._kept_out[chosen[-1]]
        return tuple(chosen)

    def _trimmed(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        """Drop the columns that the others make needless, the dearest first."""
        needed = set(columns)
        for column in sorted(columns, key=self._costs.__getitem__, reverse=True):
            kept_out = 0
            for other in needed - {column}:
                kept_out |= self._kept_out[other]
            if kept_out == self._all_passes:
                needed.remove(column)
        return tuple(sorted(needed))


def _next_explanation(
    table: FeatureTable, failures: Array, unexplained: Array, passes: Array
) -> Explanation | None:
    """One for all the failures that are left, or else for as many of them as possible."""
    explanation = explain_as_one(table, failures, unexplained, passes)
    if explanation is None:
        if (box := _densest_box(table, failures[unexplained], passes)) is None:
            return None
        explanation = explain_as_one(table, failures, inside(box, failures, unexplained), passes)
    if explanation is None:
        return None
    members = inside(_widened(table, explanation.box(), failures, passes), failures)
    if np.array_equal(members, explanation.members):
        return explanation
    return explain_as_one(table, failures, members, passes) or explanation


def _tightened(
    table: FeatureTable, found: Sequence[Explanation], failures: Array, passes: Array
) -> list[Explanation]:
    """Simplify each explanation that took in a value only for failures that another one explains."""
    explanations = list(found)
    for place, explanation in enumerate(found):
        # It has to answer only for the failures that no other one holds.
        exclusive = inside(explanation.hull, failures)
        for other in explanations[:place] + explanations[place + 1 :]:
            exclusive = np.setdiff1d(exclusive, inside(other.hull, failures))
        simpler = explain_as_one(table, failures, exclusive, passes) if len(exclusive) else None
        if simpler and simpler.rivals[0].cost < explanation.rivals[0].cost:
            members = inside(simpler.box(), failures)
            explanations[place] = explain_as_one(table, failures, members, passes) or simpler

    # Where two faults overlap, the failure goes to the one that was found first.
    shared_out = []
    unclaimed = np.arange(len(failures))
    for explanation in explanations:
        if len(members := inside(explanation.hull, failures, unclaimed)):
            shared_out.append(dataclasses.replace(explanation, members=members))
            unclaimed = np.setdiff1d(unclaimed, members)
    return shared_out


def _densest_box(table: FeatureTable, failures: Array, passes: Array) -> Box | None:
    """Add the clause `column == value` that gains most information, as FOIL does, until no pass is left.

    The gain is the number of failures kept, times the rise in the logarithm of their share. So of two clean
    clauses, the one that serves more failures wins.
    """
    box: Box = {}
    while len(passes):
        log_share = math.log(len(failures) / (len(failures) + len(passes)))
        best_gain, best_column, best_code = 0.0, 0, 0
        for column in np.flatnonzero(failures.any(axis=0)).tolist():
            failed, passed = table.seen(failures, column), table.seen(passes, column)
            gains = failed * (np.log(np.maximum(failed, 1) / np.maximum(failed + passed, 1)) - log_share)
            gains[0] = 0  # no clause can ask that a column be missing
            gains[passed == len(passes)] = 0  # and one that keeps every pass gets nowhere
            if gains.max() > best_gain:
                best_gain, best_column, best_code = float(gains.max()), column, int(gains.argmax())
        if not best_gain:
            return None
        failures = failures[failures[:, best_column] == best_code]
        passes = passes[passes[:, best_column] == best_code]
        box[best_column] = table.seen(failures, best_column) > 0
    return box


def _widened(table: FeatureTable, box: Box, failures: Array, passes: Array) -> Box:
    """Let each clause take the further values at which there are failures and no pass.

    `_densest_box` picks single values, so this is what turns `lanes=4` into `lanes>=4`.
    """
    box = dict(box)
    for column in box:
        # Look along this column, with the other clauses as they stand by now.
        other_clauses = dict(box)
        del other_clauses[column]
        failed = table.seen(failures[inside(other_clauses, failures)], column)
        passed = table.seen(passes[inside(other_clauses, passes)], column)
        box[column] = (failed > 0) & (passed == 0)
        box[column][0] = False  # code 0, which means that the column is missing
    return box
