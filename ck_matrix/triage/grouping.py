"""Group a run's failures and explain each group. Nothing here builds or runs: a caller's function does."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

from ck_matrix.model.results import Result
from ck_matrix.model.targets import Job
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.triage.conditions import Condition
from ck_matrix.triage.confirm import Confirmer, Runner
from ck_matrix.triage.evidence import Evidence, Family
from ck_matrix.triage.features import Array, Box, inside
from ck_matrix.triage.groups import Group
from ck_matrix.triage.problems import has_a_passed_problem, problem_condition
from ck_matrix.triage.search import Explanation

__all__ = ["MOST_RUNS", "Runner", "triage"]

MOST_RUNS = 60
"""For one signature, together with those that are joined to it."""

_RIVALS_SHOWN = 3


def triage(
    resolver: Resolver | None,
    results: Sequence[Result],
    run: Runner | None = None,
    most_runs: int = MOST_RUNS,
) -> list[Group]:
    """Put each failure into exactly one group. The largest group comes first.

    With `run`, neighbouring targets settle rival conditions. Without a `resolver`, the parameters and their
    values are those of the results; there are then no neighbours, and `run` is not called.
    """
    if not any(result.failed for result in results):
        return []
    evidence = Evidence(resolver, [result for result in results if result.status != "skipped"])
    confirmer = None
    if resolver and run:
        confirmer = Confirmer(resolver, evidence, run, most_runs)
        confirmer.confirm_all()

    groups = []
    for family in confirmer.families if confirmer else evidence.families():
        for explanation in family.explanations:
            groups.append(_explained_group(evidence, family, explanation, confirmer))
        # What no condition explains is still reported, as one group for the family.
        groups.append(_group(evidence, family, family.unexplained, family.traits))
    largest_first = sorted(filter(None, groups), key=lambda group: -len(group.failures))
    return _with_problems(resolver, largest_first)


def _explained_group(
    evidence: Evidence, family: Family, explanation: Explanation, confirmer: Confirmer | None
) -> Group | None:
    group = _group(evidence, family, family.failures[explanation.members], explanation.box())
    if group and confirmer:
        group = dataclasses.replace(group, confirmation=confirmer.confirmation(family, explanation))
    # The rivals of a settled condition pick the very same targets, so they are not worth showing.
    if group is None or group.is_settled:
        return group
    best, *others = explanation.rivals
    rivals: list[Condition] = []
    for rival in others:
        if len(rival.columns) <= len(best.columns) and len(rivals) < _RIVALS_SHOWN:
            rivals.append(evidence.table.condition(explanation.box(rival)))
    return dataclasses.replace(group, rivals=rivals)


def _group(evidence: Evidence, family: Family, members: Array, box: Box) -> Group | None:
    """None where all the `members`, which are numbers of results, come from confirming runs."""
    numbers = members[members < evidence.in_the_run].tolist()
    if not numbers:
        return None
    by_signature: dict[str, list[Result]] = {}
    for number in numbers:
        by_signature.setdefault(evidence.signatures[number], []).append(evidence.results[number])
    # The commonest signature leads, so that the first failure is a typical one to show and to repeat.
    by_signature = dict(sorted(by_signature.items(), key=lambda item: -len(item[1])))
    failures = list(itertools.chain.from_iterable(by_signature.values()))
    return Group(
        signature=evidence.symptom_of(failures[0]).signature,
        failures=failures,
        condition=evidence.table.condition(box),
        passes=len(family.passes),
        passes_inside=len(inside(box, family.passes)),
        scope=evidence.scope(family.stage),
        by_signature=by_signature,
    )


def _with_problems(resolver: Resolver | None, groups: list[Group]) -> list[Group]:
    """Add to each group what its problems show. The jobs of all groups are made at once, which is quicker."""
    places = []
    targets = []
    for place, group in enumerate(groups):
        if has_a_passed_problem(group.failures):
            places.append(place)
            for failure in group.failures:
                targets.append(failure.target)
    # A target that has left the matrix since the run gets no job.
    jobs: dict[str, Job] = {}
    if resolver and targets:
        for job in make_jobs(resolver, targets).jobs:
            jobs[job.target.id] = job
    for place in places:
        problems = problem_condition(groups[place].failures, jobs)
        groups[place] = dataclasses.replace(groups[place], problems=problems)
    return groups
