"""Sort a run's results into failures and passes, and join the signatures that belong to one fault.

A signature is a good first guess at a fault, but one fault can have several: three ops that share a main loop
may each call their output by another name. Searched one at a time, each signature has few failures, and a
false condition fits them easily.

So signatures are joined into *families*, by the principle of minimum description length. We explain two
families apart and together, and join them if together is shorter to say. One condition that serves all the
failures beats one for each signature. Unrelated faults need as many clauses together as apart, and stay
apart. The search can still split a family, which is how two faults with one message are told apart.
"""

from __future__ import annotations

import difflib
import enum
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ck_matrix.model.results import Result, Status
from ck_matrix.model.signatures import signature
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import Resolver
from ck_matrix.triage.features import OP_COLUMN, Array, Box, FeatureTable, inside
from ck_matrix.triage.search import Explanation, common_traits, explain, explain_as_one

__all__ = ["Evidence", "Family", "Stage", "Symptom"]

_MOST_SIGNATURES = 20
"""Failures with rarer ones are taken together, by status. Each signature costs a search."""
_ALIKE = 0.6
"""Two signatures are alike if they share this much of their words."""
_COST_OF_A_GROUP = 0.5
"""In clauses. It makes one group shorter than two with the same clauses between them."""
_NATS_IN_A_CLAUSE = 4.0
"""A clause picks one of some fifty values."""


class Stage(enum.IntEnum):
    """The steps that a target goes through. A failure is compared with the targets that got past its step."""

    NONE = 0
    BUILD = 1
    RUN = 2


@dataclass(frozen=True, slots=True)
class Symptom:
    """How a target failed."""

    stage: Stage
    status: Status
    signature: str


@dataclass(frozen=True, slots=True, eq=False)
class Family:
    """Symptoms of one stage whose failures are explained together."""

    symptoms: tuple[Symptom, ...]
    failures: Array
    """Numbers of results, in rising order. An explanation's members are places in this array."""
    passes: Array
    """The rows of the targets that got past the stage."""
    explanations: Sequence[Explanation]
    unexplained: Array
    """Numbers of the results that no explanation has."""
    traits: Box
    """What those have in common."""

    @property
    def stage(self) -> Stage:
        return self.symptoms[0].stage


class Evidence:
    """The results of the run, followed by those of any confirming runs."""

    def __init__(self, resolver: Resolver | None, results: Sequence[Result]) -> None:
        self.table = FeatureTable(resolver, [result.target for result in results])
        self.rows = self.table.rows
        self.results = list(results)
        self.in_the_run = len(results)
        self._device_axis = resolver.matrix.device_axis if resolver else None
        self._cells: set[tuple[Cell, Stage]] = set()
        self.signatures: dict[int, str] = {}
        """Of each failure, by its number."""
        for number, result in enumerate(results):
            self._cells.add((result.target.cell, _stage_reached(result)))
            if result.failed:
                self.signatures[number] = signature(result)
        # Fixed now, so that a signature which only confirming meets is never counted among the rare.
        self._rare = dict(Counter(self.signatures.values()).most_common()[_MOST_SIGNATURES:])

        self._failures: defaultdict[Symptom, list[int]] = defaultdict(list)
        for number in self.signatures:
            self._failures[self.symptom_at(number)].append(number)
        self._stages_passed = list(map(_stage_passed, results))
        self._passes: dict[Stage, Array] = {}

    def add(self, result: Result, row: Array) -> None:
        """Take in the result of a confirming run, with the row of its target."""
        number = len(self.results)
        self.results.append(result)
        self.rows = np.concatenate([self.rows, row[None]])
        self._stages_passed.append(_stage_passed(result))
        self._passes.clear()
        if result.failed:
            self.signatures[number] = signature(result)
            self._failures[self.symptom_at(number)].append(number)

    def symptom_at(self, number: int) -> Symptom:
        return self._symptom(self.results[number], self.signatures[number])

    def symptom_of(self, failure: Result) -> Symptom:
        return self._symptom(failure, signature(failure))

    def scope(self, stage: Stage) -> dict[str, list[str]]:
        """The ops and devices in which the run reached this stage. A condition says nothing of others."""
        ops, devices = set(), set()
        for cell, reached in self._cells:
            if reached >= stage:
                ops.add(cell.op)
                devices.add(cell.get(self._device_axis))
        scope = {"op": sorted(ops)}
        # A list of devices would shut out the ops that have none.
        if self._device_axis and None not in devices:
            scope[self._device_axis] = sorted(map(str, devices))
        return scope

    def family(self, symptoms: tuple[Symptom, ...]) -> Family:
        """Explain the failures with these symptoms, from all the results so far."""
        failures = np.sort(np.concatenate([self._failures[symptom] for symptom in symptoms]))
        passes = self._passes_of(symptoms[0].stage)
        explanations = explain(self.table, self.rows[failures], passes)
        unexplained = failures
        for explanation in explanations:
            unexplained = np.setdiff1d(unexplained, failures[explanation.members])
        traits = common_traits(self.table, self.rows[unexplained], passes) if len(unexplained) else {}
        return Family(symptoms, failures, passes, explanations, unexplained, traits)

    def families(self) -> list[Family]:
        """Start with a family for each symptom, and join pairs until no more can be joined."""
        families = [self.family((symptom,)) for symptom in self._failures]
        # Each join starts the pairs again, and a pair that was refused need not be searched twice.
        kept_apart = set()
        while True:
            # The largest is tried first, so a failure that fits two conditions joins the one serving most.
            families.sort(key=lambda family: -len(family.failures))
            for first, second in itertools.combinations(families, 2):
                if (first.symptoms, second.symptoms) in kept_apart:
                    continue
                if joined := self._joined(first, second):
                    families.remove(first)
                    families.remove(second)
                    families.append(joined)
                    break
                kept_apart.add((first.symptoms, second.symptoms))
            else:
                return families

    def _joined(self, first: Family, second: Family) -> Family | None:
        if first.stage != second.stage:
            return None
        # Shorter is not enough: `mode in (a, b)` is shorter than a crash for a and a wrong sum for b. The two
        # must have something in common, in their words or in their conditions.
        if not _have_like_messages(first, second) and not self._share_a_clause(first, second):
            return None
        joined = self.family(first.symptoms + second.symptoms)
        # Unrelated faults come out exactly as long, and rounding must not join them.
        return joined if _length(joined) < _length(first) + _length(second) - 1e-6 else None

    def _share_a_clause(self, first: Family, second: Family) -> bool:
        """Whether one condition fits a part of each, with a clause, not on `op`, whose value both have."""
        for left, right in itertools.product(first.explanations, second.explanations):
            both = np.concatenate([first.failures[left.members], second.failures[right.members]])
            if together := explain_as_one(self.table, self.rows, both, first.passes):
                for column in together.box():
                    if column != OP_COLUMN and (left.hull[column] & right.hull[column]).any():
                        return True
        return False

    def _symptom(self, failure: Result, text: str) -> Symptom:
        if text in self._rare:
            text = f"{failure.status}: (various messages)"
        return Symptom(_stage_reached(failure), failure.status, text)

    def _passes_of(self, stage: Stage) -> Array:
        if stage not in self._passes:
            self._passes[stage] = np.asfortranarray(self.rows[np.array(self._stages_passed) >= stage])
        return self._passes[stage]


def _stage_reached(result: Result) -> Stage:
    return Stage.RUN if result.ran_on or result.status == "passed" else Stage.BUILD


def _stage_passed(result: Result) -> Stage:
    """Whatever ran was built, which speaks against a failed build. Only a pass speaks against the rest."""
    if result.status in ("passed", "unexpected-pass"):
        return _stage_reached(result)
    return Stage.BUILD if result.ran_on or result.status == "built" else Stage.NONE


def _have_like_messages(first: Family, second: Family) -> bool:
    for left, right in itertools.product(first.symptoms, second.symptoms):
        matcher = difflib.SequenceMatcher(None, left.signature.split(), right.signature.split())
        if left.status == right.status and matcher.ratio() >= _ALIKE:
            return True
    return False


def _length(family: Family) -> float:
    """How much it takes to say which targets fail, counted in clauses."""
    length = 0.0
    for explanation in family.explanations:
        length += _COST_OF_A_GROUP + explanation.rivals[0].cost
    if failures := len(family.unexplained):
        # Each of these must be picked out from the passes that have the same traits.
        passes = len(inside(family.traits, family.passes))
        picking = failures * math.log1p(passes / failures) / _NATS_IN_A_CLAUSE
        length += _COST_OF_A_GROUP + len(family.traits) + picking
    return length
