"""Work out, for many targets at once, all that a back end needs to build and run each."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ck_matrix.errors import InputError
from ck_matrix.expressions import Column, Node, Outcome
from ck_matrix.model.axes import Selector
from ck_matrix.model.spaces import Formula, KnownFailure, ProblemSpec
from ck_matrix.model.targets import Cell, Job, Problem, Scalar, Target
from ck_matrix.resolve.binding import Binding, columns_of
from ck_matrix.resolve.cells import Standing, standings
from ck_matrix.resolve.known import known_failure_masks
from ck_matrix.resolve.sources import Imports
from ck_matrix.resolve.targets import Resolver

__all__ = ["Work", "make_jobs"]


@dataclass(frozen=True, slots=True)
class Work:
    jobs: Sequence[Job]
    known_failures: Mapping[str, Sequence[KnownFailure]]
    """By target id."""
    outdated: Mapping[str, str]
    """For each target that the matrix no longer has, why."""


def make_jobs(resolver: Resolver, targets: Iterable[Target]) -> Work:
    """Jobs come in the order of `targets`. A parameter that a target lacks takes its default."""
    ordered = list(targets)
    by_cell: defaultdict[Cell, list[Target]] = defaultdict(list)
    for target in ordered:
        by_cell[target.cell].append(target)
    matrix = resolver.matrix
    standing_of = {
        one.cell: one for one in standings(matrix, Selector(frozenset(cell.op for cell in by_cell)))
    }
    imports = Imports(matrix.files)
    jobs: dict[str, Job] = {}
    known: defaultdict[str, list[KnownFailure]] = defaultdict(list)
    outdated: dict[str, str] = {}
    for cell, own in by_cell.items():
        standing, candidates = standing_of.get(cell), None
        if standing and standing.supported:
            candidates = resolver.candidates(cell)
        if not standing or not candidates:
            why = "it has no space" if standing and standing.supported else "it is not supported"
            outdated |= {target.id: f"The matrix does not build {cell}: {why}." for target in own}
            continue
        space, valid = candidates.binding.space, []
        points = [space.defaults | dict(target.params) for target in own]
        for target, point, number in zip(own, points, resolver.points(cell).find(points), strict=True):
            if number >= 0:
                valid.append(Target(target.id, target.backend, cell, point))
            elif point.keys() == space.params.keys() and (rule := candidates.rejecting(point)):
                outdated[target.id] = f"The rule {rule.name} rejects it. {rule.reason}"
            else:
                outdated[target.id] = f"The space {space.name} does not list these values."
        if valid:
            columns = columns_of([target.params for target in valid])
            made = _jobs(candidates.binding, standing, valid, columns, imports, matrix.device_axis)
            jobs |= {job.target.id: job for job in made}
            for failure, rows in known_failure_masks(resolver, candidates.binding, columns, len(valid)):
                for target in itertools.compress(valid, rows):
                    known[target.id].append(failure)
    return Work([jobs[target.id] for target in ordered if target.id in jobs], known, outdated)


def _records(
    binding: Binding,
    formulas: Mapping[str, Formula],
    columns: Mapping[str, Column],
    known: dict[Node, Outcome],
    rows: Any,
) -> list[tuple[Scalar, ...]]:
    """For each element of the mask `rows`, the formulas' values; only those inside the mask must exist."""
    lists = [
        binding.checked(formula, binding.outcome(formula, columns, known), rows).to_list(rows.shape)
        for formula in formulas.values()
    ]
    return list(zip(*lists, strict=True)) if lists else [()] * rows.size


def _jobs(
    binding: Binding,
    standing: Standing,
    targets: Sequence[Target],
    columns: Mapping[str, Column],
    imports: Imports,
    device_axis: str | None,
) -> list[Job]:
    space, shape = binding.space, (len(targets),)
    known: dict[Node, Outcome] = {}
    derived = _records(binding, space.derive, columns, known, np.ones(shape, bool))
    expected = [(binding.holds(when, columns, known, shape), own) for when, own in space.expectations]
    problems: list[dict[object, Problem]] = [{} for _ in targets]
    for spec in space.problems:
        _add_problems(binding, spec, columns, problems)
    if space.problems and not all(problems):
        message = f"no problem applies to {targets[problems.index({})].id}, so it could not be checked"
        raise InputError(message, space.location)
    sources, needs = imports.closure(space.sources), standing.options
    return [
        Job(
            target=target,
            device=binding.cell.get(device_axis),
            attributes=binding.attributes,
            settings=space.settings,
            derived=dict(zip(space.derive, derived[row], strict=True)),
            problems=tuple(problems[row].values()) or (Problem({}),),
            expectations=tuple(own for rows, own in expected if rows[row]),
            needs=needs,
            sources=sources,
            build_timeout=space.build_timeout,
            run_timeout=space.run_timeout,
        )
        for row, target in enumerate(targets)
    ]


def _add_problems(
    binding: Binding, spec: ProblemSpec, columns: Mapping[str, Column], problems: list[dict[object, Problem]]
) -> None:
    trials = [
        dict(zip(spec.search, values, strict=True)) for values in itertools.product(*spec.search.values())
    ]
    tried = {name: Column(values, codes[:, None]) for name, (values, codes) in columns_of(trials).items()}
    grid = {**columns, **tried}
    known: dict[Node, Outcome] = {}
    wanted = binding.holds(spec.when, grid, known, (len(trials), len(problems)))
    sizes, cases = (_records(binding, formulas, grid, known, wanted) for formulas in (spec.sizes, spec.case))
    reached = set()
    made: dict[object, tuple[object, Problem]] = {}
    for place in np.flatnonzero(wanted).tolist():
        row, size, case = place % len(problems), sizes[place], cases[place]
        if spec.case and (row, case) in reached:
            continue
        reached.add((row, case))
        if (size, case) not in made:
            problem = Problem(
                dict(zip(spec.sizes, size, strict=True)), dict(zip(spec.case, case, strict=True))
            )
            made[size, case] = problem.name, problem
        problems[row].setdefault(*made[size, case])
