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
from ck_matrix.model.targets import Cell, Expectation, Job, Problem, Scalar, Target
from ck_matrix.resolve.binding import Binding, columns_of
from ck_matrix.resolve.cells import Standing, standings
from ck_matrix.resolve.known import known_failure_masks
from ck_matrix.resolve.points import Points
from ck_matrix.resolve.sources import Imports
from ck_matrix.resolve.targets import CellSpace, Resolver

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
    supported = {}
    for standing in standings(matrix, Selector(frozenset(cell.op for cell in by_cell))):
        if standing.supported:
            supported[standing.cell] = standing

    imports = Imports(matrix.files)
    jobs: dict[str, Job] = {}
    known_failures: defaultdict[str, list[KnownFailure]] = defaultdict(list)
    outdated: dict[str, str] = {}
    # A cell at a time, so that each expression is evaluated once, on columns of all the cell's targets.
    for cell, cell_targets in by_cell.items():
        cell_space = resolver.candidates(cell) if cell in supported else None
        if cell_space is None:
            why = "it has no space" if cell in supported else "it is not supported"
            for target in cell_targets:
                outdated[target.id] = f"The matrix does not build {cell}: {why}."
            continue
        valid, rejected = _split_valid(cell_space, resolver.points(cell), cell_targets)
        outdated.update(rejected)
        if not valid:
            continue
        binding = cell_space.binding
        columns = columns_of([target.params for target in valid])
        for job in _cell_jobs(binding, supported[cell], valid, columns, imports, matrix.device_axis):
            jobs[job.target.id] = job
        for failure, is_covered in known_failure_masks(resolver, binding, columns, len(valid)):
            for target in itertools.compress(valid, is_covered):
                known_failures[target.id].append(failure)
    return Work([jobs[target.id] for target in ordered if target.id in jobs], known_failures, outdated)


def _split_valid(
    cell_space: CellSpace, points: Points, targets: Sequence[Target]
) -> tuple[list[Target], dict[str, str]]:
    """The targets that are valid today, with defaults filled in; and by id, why each other one is not."""
    space = cell_space.binding.space
    defaults = space.defaults
    full_points = [defaults | dict(target.params) for target in targets]
    valid, rejected = [], {}
    for target, point, is_valid in zip(targets, full_points, points.has(full_points), strict=True):
        if is_valid:
            valid.append(Target(target.id, target.backend, target.cell, point))
        elif point.keys() == space.params.keys() and (rule := cell_space.rejecting(point)):
            rejected[target.id] = f"The rule {rule.name} rejects it. {rule.reason}"
        else:
            rejected[target.id] = f"The space {space.name} does not list these values."
    return valid, rejected


def _evaluate_all(
    binding: Binding,
    formulas: Mapping[str, Formula],
    columns: Mapping[str, Column],
    evaluated: dict[Node, Outcome],
    is_needed: Any,
) -> list[tuple[Scalar, ...]]:
    """For each element of the mask `is_needed`, the formulas' values. Only those inside it must exist."""
    results = []
    for formula in formulas.values():
        outcome = binding.checked(formula, binding.outcome(formula, columns, evaluated), is_needed)
        results.append(outcome.to_list(is_needed.shape))
    return list(zip(*results, strict=True)) if results else [()] * is_needed.size


def _cell_jobs(
    binding: Binding,
    standing: Standing,
    targets: Sequence[Target],
    columns: Mapping[str, Column],
    imports: Imports,
    device_axis: str | None,
) -> list[Job]:
    space = binding.space
    shape = (len(targets),)
    evaluated: dict[Node, Outcome] = {}  # sub-expressions that the formulas share
    derived = _evaluate_all(binding, space.derive, columns, evaluated, np.ones(shape, bool))

    expectations: list[tuple[Expectation, ...]] = [()] * len(targets)
    for when, expectation in space.expectations:
        for row in np.flatnonzero(binding.holds(when, columns, evaluated, shape)).tolist():
            expectations[row] += (expectation,)

    problems: list[dict[str, Problem]] = [{} for _ in targets]
    for spec in space.problems:
        _add_problems(binding, spec, columns, problems)
    if space.problems and not all(problems):
        message = f"no problem applies to {targets[problems.index({})].id}, so it could not be checked"
        raise InputError(message, space.location)

    sources = imports.closure(space.sources)
    needs = standing.options
    device = binding.cell.get(device_axis)
    cases = space.cases.of(binding.cell) if space.cases else None
    jobs = []
    for row, target in enumerate(targets):
        job = Job(
            target=target,
            device=device,
            attributes=binding.attributes,
            settings=space.settings,
            derived=dict(zip(space.derive, derived[row], strict=True)),
            problems=tuple(problems[row].values()) or (Problem({}),),
            expectations=expectations[row],
            needs=needs,
            sources=sources,
            build_timeout=space.build_timeout,
            run_timeout=space.run_timeout,
            case=cases[tuple(map(target.params.__getitem__, space.params))] if cases else None,
            spellings=space.spellings,
        )
        jobs.append(job)
    return jobs


def _add_problems(
    binding: Binding, spec: ProblemSpec, columns: Mapping[str, Column], problems: list[dict[str, Problem]]
) -> None:
    """Add one entry of the space's `problems` to each target's problems, which are keyed by name."""
    # Evaluate on a grid, with a row for each trial of the search and a column for each target.
    trials = []
    for trial_values in itertools.product(*spec.search.values()):
        trials.append(dict(zip(spec.search, trial_values, strict=True)))
    grid = dict(columns)
    for name, (values, codes) in columns_of(trials).items():
        grid[name] = Column(values, codes[:, None])
    evaluated: dict[Node, Outcome] = {}
    applies = binding.holds(spec.when, grid, evaluated, (len(trials), len(problems)))
    sizes = _evaluate_all(binding, spec.sizes, grid, evaluated, applies)
    cases = _evaluate_all(binding, spec.case, grid, evaluated, applies)

    # The trials come in order, so a target keeps the first that reaches each case.
    reached = set()
    shared: dict[object, tuple[str, Problem]] = {}  # many targets have equal problems
    for place in np.flatnonzero(applies).tolist():
        target_index, size, case = place % len(problems), sizes[place], cases[place]
        if spec.case and (target_index, case) in reached:
            continue
        reached.add((target_index, case))
        if (size, case) not in shared:
            problem = Problem(
                dict(zip(spec.sizes, size, strict=True)), dict(zip(spec.case, case, strict=True))
            )
            shared[size, case] = problem.name, problem
        problems[target_index].setdefault(*shared[size, case])
