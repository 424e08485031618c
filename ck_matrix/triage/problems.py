"""At which problems do a group's targets fail? For example: only when k is ragged.

A failing target often passes some of its problems. Those passes are the best control that there is, since
the code is the same and only the input differs. Each problem is described by some facts: its `case`, each
size against the target's tile, and the sizes themselves. We look for the simplest fact, or pair of facts,
that is true wherever the targets failed and nowhere that they passed.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ck_matrix.load.params import in_order
from ck_matrix.model.results import FAILURES, Attempt, Result
from ck_matrix.model.targets import Job, Problem, Scalar, spell
from ck_matrix.triage.conditions import Clause, in_words

__all__ = ["ProblemClause", "ProblemCondition", "has_a_passed_problem", "last_attempt", "problem_condition"]

Kind = Literal["case", "ragged", "several_tiles", "size", "odd", "name"]

_COSTS: dict[Kind, float] = {
    # A case is in the words of the matrix's author, and a ragged edge is the commonest cause.
    "case": 1.0,
    "ragged": 1.0,
    "several_tiles": 1.2,
    # The rest fit by accident more easily, and say less about the code.
    "size": 1.5,
    "odd": 1.6,
    "name": 2.5,
}
_COST_OF_SEVERAL_VALUES = 0.8
_LONGEST_LIST = 3
_MOST_CLAUSES = 4
_TILE_WORDS = {"tile", "block"}

_PHRASES: dict[tuple[Kind, bool], str] = {
    ("ragged", True): "{size} is ragged",
    ("ragged", False): "{size} is a multiple of {tile}",
    ("several_tiles", True): "{size}>{tile}",
    ("several_tiles", False): "{size}<={tile}",
    ("odd", True): "{size} is odd",
    ("odd", False): "{size} is even",
}


class _Fact(NamedTuple):
    """A question about a problem."""

    kind: Kind
    name: str
    tile: str = ""


_Facts = dict[_Fact, Scalar]


@dataclass(frozen=True, slots=True)
class ProblemClause:
    kind: Kind
    clause: Clause
    """On a key of `case` or on a size. For `ragged`, `several_tiles` and `odd`, its value is a boolean."""
    tile: str = ""
    """The parameter that the size is measured against."""

    def __str__(self) -> str:
        if self.kind in ("case", "size"):
            return str(self.clause)
        if self.kind == "name":
            return f"the problem is {' or '.join(map(spell, self.clause.values))}"
        phrase = _PHRASES[self.kind, bool(self.clause.values[0])]
        return phrase.format(size=self.clause.name, tile=self.tile)


@dataclass(frozen=True, slots=True)
class ProblemCondition:
    """All the clauses hold for each failed problem of a group's targets, and for none that they passed."""

    clauses: Sequence[ProblemClause]
    failed: int
    passed: int

    def record(self) -> dict[str, Any]:
        clauses = []
        for part in self.clauses:
            name, values = part.clause.name, part.clause.values
            clauses.append({"kind": part.kind, "name": name, "values": values, "tile": part.tile or None})
        return {"clauses": clauses, "failed": self.failed, "passed": self.passed}

    def __str__(self) -> str:
        # Padded problems are often ragged on every side, which reads better as one phrase.
        ragged, others = [], []
        for part in self.clauses:
            if part.kind == "ragged" and part.clause.values[0]:
                ragged.append(part.clause.name)
            else:
                others.append(str(part))
        if len(ragged) < 2:
            return f"only when {in_words(list(map(str, self.clauses)))}"
        return f"only when {', and '.join([f'{in_words(ragged)} are ragged', *others])}"


def last_attempt(result: Result) -> list[Attempt]:
    """The runs that decided the result. There is none if the last build failed."""
    attempt = max([result.attempts, *(run.attempt for run in result.runs)])
    return [run for run in result.runs if run.attempt == attempt]


def has_a_passed_problem(failures: Sequence[Result]) -> bool:
    """Without one there is nothing to compare, and no need to work out the targets' problems."""
    for failure in failures:
        for run in last_attempt(failure):
            if run.status == "passed":
                return True
    return False


def problem_condition(failures: Sequence[Result], jobs: Mapping[str, Job]) -> ProblemCondition | None:
    """`jobs` are by target id. Of a target without one, only the names of the problems are known."""
    failed: list[_Facts] = []
    passed: list[_Facts] = []
    for failure in failures:
        job = jobs.get(failure.target.id)
        problems = {problem.name: problem for problem in job.problems} if job else {}
        for run in last_attempt(failure):
            facts: _Facts = {_Fact("name", "problem"): run.problem}
            if job and run.problem in problems:
                facts |= _facts_of(problems[run.problem], job.target.params)
            if run.status in FAILURES:
                failed.append(facts)
            elif run.status == "passed":
                passed.append(facts)
    if not failed or not passed:
        return None

    # Each clause is true of all the failed problems. It is of use if it is false of some that passed.
    ruled_out: dict[ProblemClause, set[int]] = {}
    for fact in failed[0]:
        if part := _clause_for(fact, failed, passed):
            values = set(part.clause.values)
            ruled_out[part] = set()
            for number, facts in enumerate(passed):
                if facts.get(fact) not in values:
                    ruled_out[part].add(number)
    clauses = _simplest(ruled_out, len(passed))
    return ProblemCondition(clauses, len(failed), len(passed)) if clauses else None


def _facts_of(problem: Problem, params: Mapping[str, Scalar]) -> _Facts:
    facts: _Facts = {}
    for name, value in problem.case.items():
        facts[_Fact("case", name)] = value
    for name, size in problem.sizes.items():
        facts[_Fact("size", name)] = size
        if type(size) is not int:  # a size can be a flag, such as `causal`
            continue
        facts[_Fact("odd", name)] = size % 2 == 1
        if tile := _tile_for(name, tuple(params)):
            length = params[tile]
            if type(length) is int and length > 0:
                facts[_Fact("ragged", name, tile)] = size % length != 0
                facts[_Fact("several_tiles", name, tile)] = size > length
    return facts


@functools.lru_cache(maxsize=1024)
def _tile_for(size: str, parameters: tuple[str, ...]) -> str | None:
    """The parameter that tiles a size, by its name: `tile_k`, `block_k` or `BLOCK_SIZE_K` for `k`."""
    matches = []
    for parameter in parameters:
        words = set(parameter.lower().split("_"))
        if size.lower() in words and words & _TILE_WORDS:
            matches.append(parameter)
    # A longer name, such as `warp_tile_k`, is a part of the tile.
    return min(matches, key=len, default=None)


def _clause_for(fact: _Fact, failed: Sequence[_Facts], passed: Sequence[_Facts]) -> ProblemClause | None:
    """What all the failed problems answer to this question, if that is short enough to say."""
    values = set()
    for facts in failed:
        if fact not in facts:  # the ops of one group can name their sizes differently
            return None
        values.add(facts[fact])
    domain = set(values)
    for facts in passed:
        if fact in facts:
            domain.add(facts[fact])
    if values == domain:
        return None
    clause = Clause(fact.name, in_order(values), in_order(domain))
    if len(values) > 1:
        # Sizes follow the tile, so only a threshold on them means anything.
        is_threshold = clause.comparison is not None and clause.comparison[0] in ("<=", ">=")
        if not is_threshold and (fact.kind == "size" or len(values) > _LONGEST_LIST):
            return None
    return ProblemClause(fact.kind, clause, fact.tile)


def _simplest(ruled_out: Mapping[ProblemClause, set[int]], passes: int) -> list[ProblemClause]:
    """The clauses of the cheapest single or pair that rules out every pass."""
    answers_by_cost: dict[float, list[tuple[ProblemClause, ...]]] = {}
    for size in (1, 2):
        for parts in itertools.combinations(ruled_out, size):
            if len(ruled_out[parts[0]] | ruled_out[parts[-1]]) == passes:
                answers_by_cost.setdefault(round(sum(map(_cost, parts)), 6), []).append(parts)
    if not answers_by_cost:
        return []
    # If m and k are ragged in just the same problems, the results cannot tell which matters. Name both.
    tied: dict[ProblemClause, None] = {}
    for parts in answers_by_cost[min(answers_by_cost)]:
        if len({*tied, *parts}) <= _MOST_CLAUSES:
            tied |= dict.fromkeys(parts)
    return list(tied)


def _cost(part: ProblemClause) -> float:
    return _COSTS[part.kind] + _COST_OF_SEVERAL_VALUES * (len(part.clause.values) > 1)
