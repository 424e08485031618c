"""Run the neighbouring targets whose results settle an explanation.

Suppose that a fault is a box. Then every target inside the hull of the failures fails. A target outside it
passes if stretching the hull to hold it would take in a known pass too. All other targets are *undecided*,
and an explanation is *settled* when there is none.

The runs come in four kinds, in this order:

1. One failure again. If it does not fail in the same way, nothing else can be learnt.
2. Targets that some rival condition expects to fail. A failure widens the hull, which clears the values that
   the failures only shared by chance. A pass rules out the rivals that expected it to fail.
3. Undecided targets just outside the hull, which should pass. They show where the fault ends.
4. If the failures are still few, targets inside the hull, which should fail. This tests the supposition
   itself: the few failures of two faults can lie in one box by chance.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ck_matrix.model.axes import Selector
from ck_matrix.model.results import Result
from ck_matrix.model.signatures import signature
from ck_matrix.model.targets import Cell, Target
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.known import quarantined
from ck_matrix.resolve.targets import Resolver
from ck_matrix.triage.evidence import Evidence, Family, Stage, Symptom
from ck_matrix.triage.features import Array, Box, FeatureTable, inside, outside
from ck_matrix.triage.groups import Confirmation
from ck_matrix.triage.search import Explanation

__all__ = ["MOST_NEIGHBOURS", "Confirmer", "Runner"]

Runner = Callable[[Sequence[Target]], Sequence[Result]]
"""Runs some targets and gives a result for each, in order."""

MOST_NEIGHBOURS = 2_000_000
"""A larger space is represented by a sample."""

_VALUES_IN_A_SAMPLE = 10_000_000
"""Targets times columns, so that a wide space takes no more memory than a narrow one."""
_SHORTLIST = 2048
"""So many targets, drawn at random, are scored for each choice."""
_NEAREST_PASSES = 256
_DOUBT = 2.0
"""A rival that costs one more is taken to be e to this power times less likely."""
_WORTH_OF_A_NEW_VALUE = 0.15
"""In bits of information."""
_NEAR_MISSES_AT_ONCE = 8
_ENOUGH_FAILURES = 10
"""A box with so many failures and no pass needs no spot check."""


class Confirmer:
    """Adds the results of further runs to the evidence. `families` is what the evidence shows by then."""

    def __init__(self, resolver: Resolver, evidence: Evidence, run: Runner, most_runs: int) -> None:
        self._resolver = resolver
        self._evidence = evidence
        self._run = run
        self._most_runs = most_runs
        self._neighbours: dict[Stage, _Neighbours] = {}
        # Families can change with each result, so the work is booked to the symptom that it started from.
        self._runs: dict[Symptom, int] = {}
        self._doubts: dict[Symptom, str] = {}
        self.families = evidence.families()

    def confirm_all(self) -> None:
        while family := next(filter(self._awaits_its_turn, self.families), None):
            self._confirm(family)

    def confirmation(self, family: Family, explanation: Explanation) -> Confirmation:
        """How far the runs have settled one of the explanations of `families`."""
        runs = sum(self._runs.get(symptom, 0) for symptom in family.symptoms)
        for symptom in family.symptoms:
            if symptom in self._doubts:
                return Confirmation(runs, None, self._doubts[symptom])
        # The group leaves these out, but its entry needs their signatures.
        failures = []
        for number in family.failures[explanation.members]:
            if number >= self._evidence.in_the_run:
                failures.append(self._evidence.results[number])
        neighbours = self._neighbours_at(family.stage)
        if not neighbours.is_whole:
            return Confirmation(runs, None, failures=failures)
        among = np.flatnonzero(self._can_tell(family, explanation))
        left_open = _undecided(explanation.hull, family.passes, neighbours.rows, among)
        return Confirmation(runs, len(left_open), failures=failures)

    def _awaits_its_turn(self, family: Family) -> bool:
        is_in_the_run = family.failures[0] < self._evidence.in_the_run
        return bool(is_in_the_run and family.explanations) and self._runs.keys().isdisjoint(family.symptoms)

    def _confirm(self, family: Family) -> None:
        evidence = self._evidence
        symptom = evidence.symptom_at(family.failures[0])
        self._runs[symptom] = 1  # the repeat counts
        [again] = self._run([evidence.results[family.failures[0]].target])
        if not again.failed or evidence.symptom_of(again) not in family.symptoms:
            outcome = signature(again) if again.failed else f"{again.status} {again.error}".strip()
            self._doubts[symptom] = f"a second run of one of them ended otherwise ({outcome})"
            return

        neighbours = self._neighbours_at(family.stage)
        while (room := self._most_runs - self._runs[symptom]) > 0:
            if not (chosen := self._next_rows(family)[:room]):
                break
            neighbours.has_run[chosen] = True
            self._runs[symptom] += len(chosen)
            results = self._run(list(map(neighbours.target, chosen)))
            has_another_symptom = False
            for row, result in zip(chosen, results, strict=True):
                evidence.add(result, neighbours.rows[row])
                if result.failed and evidence.symptom_of(result) not in family.symptoms:
                    has_another_symptom = True
            # Another message may be the same fault in an op that the run did not catch it in, so the
            # families are joined anew. Otherwise only this one needs another search.
            if has_another_symptom:
                self.families = evidence.families()
                family = next(joined for joined in self.families if symptom in joined.symptoms)
            else:
                family = evidence.family(family.symptoms)
        self.families = evidence.families()

    def _next_rows(self, family: Family) -> list[int]:
        """The neighbours to run next, for the first explanation that is not settled."""
        neighbours = self._neighbours_at(family.stage)
        random = np.random.RandomState(len(self._evidence.results))
        for explanation in family.explanations:
            is_useful = self._can_tell(family, explanation) & ~neighbours.has_run
            if chosen := _choose(explanation, family.passes, neighbours, is_useful, random):
                return chosen
            failures = self._evidence.rows[family.failures[explanation.members]]
            within = inside(explanation.hull, neighbours.rows, np.flatnonzero(is_useful))
            if chosen := _spot_checks(failures, neighbours.rows, random.permutation(within)[:_SHORTLIST]):
                return chosen
        return []

    def _can_tell(self, family: Family, explanation: Explanation) -> Array:
        """A mask of the neighbours that no other fault hits. The rest fail anyway, and so tell nothing."""
        others = [other for other in family.explanations if other is not explanation]
        for other_family in self.families:
            if set(other_family.symptoms).isdisjoint(family.symptoms):
                others += other_family.explanations
        rows = self._neighbours_at(family.stage).rows
        is_clear = np.ones(len(rows), bool)
        for other in others:
            is_clear[inside(other.hull, rows)] = False
        return is_clear

    def _neighbours_at(self, stage: Stage) -> _Neighbours:
        if stage not in self._neighbours:
            # Only where the run itself got so far: a device that it could only build for would not answer.
            scope = {}
            for name, values in self._evidence.scope(stage).items():
                scope[name] = frozenset(values)
            cells = supported_cells(self._resolver.matrix, Selector(scope.pop("op"), scope))
            self._neighbours[stage] = _Neighbours(self._resolver, self._evidence.table, cells)
        return self._neighbours[stage]


class _Neighbours:
    """The valid targets of some cells, or a sample of them, without those that are quarantined."""

    def __init__(self, resolver: Resolver, table: FeatureTable, cells: Sequence[Cell]) -> None:
        self._resolver = resolver
        self._cells = cells
        self.is_whole = sum(resolver.points(cell).count for cell in cells) <= MOST_NEIGHBOURS
        most_in_a_cell = MOST_NEIGHBOURS
        if not self.is_whole:
            sample_size = min(MOST_NEIGHBOURS, _VALUES_IN_A_SAMPLE // len(table.names))
            most_in_a_cell = max(1, sample_size // len(cells))

        random = np.random.RandomState(0)
        self._codes = []
        rows = [table.rows[:0]]
        for cell in cells:
            points = resolver.points(cell)
            codes = points.sample(most_in_a_cell, random)
            codes = codes[~quarantined(resolver, cell, codes)]
            rows.append(table.rows_of_points(cell, points.params, codes))
            self._codes.append(
                codes.astype(np.min_scalar_type(codes.max(initial=0)))
            )  # a byte each, not eight
        self.rows = np.asfortranarray(np.concatenate(rows))
        self.has_run = np.zeros(len(self.rows), bool)
        # The cells' rows lie end to end, and this finds a row's cell again.
        self._first_rows = np.cumsum(list(map(len, rows)))

    def target(self, row: int) -> Target:
        place = int(self._first_rows.searchsorted(row, "right")) - 1
        point = self._codes[place][row - self._first_rows[place]]
        return self._resolver.targets_at(self._cells[place], point[None].astype(np.intp))[0]


def _choose(
    explanation: Explanation,
    passes: Array,
    neighbours: _Neighbours,
    is_useful: Array,
    random: np.random.RandomState,
) -> list[int]:
    """Rows out of the mask `is_useful`. None is left when the explanation is settled."""
    hull, rows = explanation.hull, neighbours.rows
    # A suspect lies in some rival's box but outside the hull. They run one at a time, since each result
    # changes which of them tells most.
    is_suspect = np.zeros(len(rows), bool)
    for rival in explanation.rivals:
        is_suspect[inside(explanation.box(rival), rows)] = True
    is_suspect[inside(hull, rows)] = False
    if len(suspects := np.flatnonzero(is_suspect & is_useful)):
        return [_most_telling(explanation, rows, random.permutation(suspects)[:_SHORTLIST])]

    among = np.flatnonzero(is_useful)
    if not neighbours.is_whole:
        # In a wide space a far pass decides next to nothing, and there may be thousands to go through.
        distances = outside(hull, passes).sum(axis=1)
        passes = passes[np.argsort(distances, kind="stable")[:_NEAREST_PASSES]]
    left_open = _undecided(hull, passes, rows, among)
    return _near_misses(hull, rows, random.permutation(left_open)[:_SHORTLIST])


def _most_telling(explanation: Explanation, rows: Array, among: Array) -> int:
    """A target on which the rivals disagree, and which, should it fail, clears many values at once."""
    is_outside = outside(explanation.hull, rows[among])
    # The rivals vote on whether each target fails, and simpler rivals have more votes.
    votes = np.zeros(len(among))
    all_votes = 0.0
    for rival in explanation.rivals:
        weight = np.exp(_DOUBT * (explanation.rivals[0].cost - rival.cost))
        votes += weight * ~is_outside[:, list(rival.columns)].any(axis=1)
        all_votes += weight
    chance = np.clip(votes / all_votes, 1e-6, 1 - 1e-6)
    # A result tells most where the vote is even.
    entropy = -chance * np.log2(chance) - (1 - chance) * np.log2(1 - chance)
    new_values = is_outside.sum(axis=1)
    return int(among[np.argmax(entropy + _WORTH_OF_A_NEW_VALUE * chance * new_values)])


def _near_misses(hull: Box, rows: Array, among: Array) -> list[int]:
    """Targets just outside the hull. None would decide another by passing, so they can run side by side."""
    chosen: list[int] = []
    while len(among) and len(chosen) < _NEAR_MISSES_AT_ONCE:
        distances = outside(hull, rows[among]).sum(axis=1)
        chosen.append(int(among[np.argmin(distances)]))
        among = _undecided(hull, rows[chosen[-1:]], rows, among)
    return chosen


def _spot_checks(failures: Array, rows: Array, among: Array) -> list[int]:
    """Targets that would bring the failures up to enough, each as unlike those before it as can be."""
    chosen: list[int] = []
    while len(among) and len(failures) < _ENOUGH_FAILURES:
        # For each target, the number of columns in which it differs from the nearest failure.
        distances = (rows[among][:, None] != failures).sum(axis=2).min(axis=1)
        if not distances.any():  # they have all run
            break
        chosen.append(int(among[np.argmax(distances)]))
        failures = np.concatenate([failures, rows[chosen[-1:]]])
    return chosen


def _undecided(hull: Box, passes: Array, rows: Array, among: Array) -> Array:
    """Those of the row numbers `among` that the results so far leave open.

    A pass lies outside the hull in some columns. It decides each target that has its values in those
    columns, because a box around the hull and that target would hold the pass too.
    """
    among = np.setdiff1d(among, inside(hull, rows, among), assume_unique=True)
    is_outside = outside(hull, passes)
    # Near passes go first: they decide most targets, and most of the farther passes with them.
    waiting = np.argsort(is_outside.sum(axis=1), kind="stable")
    while len(waiting) and len(among):
        pattern = is_outside[waiting[0]]
        columns = np.flatnonzero(pattern).tolist()
        deciding = passes[waiting[(is_outside[waiting] == pattern).all(axis=1)]]
        among = among[~_agrees(rows, among, deciding, columns)]
        waiting = waiting[~_agrees(passes, waiting, deciding, columns)]
    return among


def _agrees(rows: Array, among: Array, examples: Array, columns: Sequence[int]) -> Array:
    """For each of the rows `among`, whether some example has its values in all the columns.

    Column by column, the examples are sorted into classes that agree so far. A row follows its class, and
    drops out when no example of that class has its next value.
    """
    places = np.arange(len(among))
    row_classes = np.zeros(len(among), np.intp)
    example_classes = np.zeros(len(examples), np.intp)
    for column in columns:
        values = rows[:, column].take(among[places])
        width = int(max(values.max(initial=0), examples[:, column].max())) + 1
        keys, example_classes = np.unique(example_classes * width + examples[:, column], return_inverse=True)
        # A table from (class, value) to the next class, with -1 where no example has that pair.
        class_of_key = np.full((keys[-1] // width + 1) * width, -1)
        class_of_key[keys] = np.arange(len(keys))
        row_classes = class_of_key.take(row_classes * width + values)
        places, row_classes = places[row_classes >= 0], row_classes[row_classes >= 0]
        if not len(places):
            break
    agrees = np.zeros(len(among), bool)
    agrees[places] = True
    return agrees
