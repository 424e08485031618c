"""Compare the sizes at which two matrices run each target.

The text of `problems` does not tell whether one goes: a `when` may narrow, a `search` may stop short of a
case, or an edited size may come to equal another. So both versions are evaluated, once for each combination
of the parameters that they read, and the resulting sizes and cases are compared.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ck_matrix.expressions import Column, Node, evaluate
from ck_matrix.model.spaces import Formula, ProblemSpec
from ck_matrix.model.targets import Scalar, spell
from ck_matrix.resolve.binding import columns_of
from ck_matrix.resolve.points import Points
from ck_matrix.resolve.targets import CellSpace
from ck_matrix.review.diff.difference import Edit, EditKind
from ck_matrix.review.diff.pairs import MatrixPair, SpacePair, bind_condition, same_formula

__all__ = ["problem_edits"]

_MOST_EVALUATIONS = 100_000
"""Combinations of parameters times search trials, in one cell. Past it, a sample of targets is compared."""

_Values = tuple[tuple[str, Scalar], ...]
"""A point, the sizes of a problem or its case, in a form that can be hashed."""


@dataclass(frozen=True, slots=True)
class _BoundSpec:
    """An entry of `problems` with one cell's values put in. Many cells give equal ones."""

    label: str
    condition: Node
    search: tuple[tuple[str, tuple[Scalar, ...]], ...]
    sizes: tuple[tuple[str, Node], ...]
    case: tuple[tuple[str, Node], ...]

    def parameters(self) -> set[str]:
        names = set(self.condition.names)
        for _, node in (*self.sizes, *self.case):
            names.update(node.names)
        return names.difference(dict(self.search))

    def trials(self) -> list[dict[str, Scalar]]:
        """Each choice of the search variables, in the order in which they are tried."""
        search = dict(self.search)
        trials = []
        for values in itertools.product(*search.values()):
            trials.append(dict(zip(search, values, strict=True)))
        return trials


@dataclass(slots=True)
class _ProblemSet:
    """What one target runs."""

    by_sizes: dict[_Values, tuple[str, _Values]] = field(default_factory=dict)
    """The label of the entry that gave these sizes, and their case."""
    cases: set[_Values] = field(default_factory=set)


def problem_edits(matrices: MatrixPair) -> Iterator[Edit]:
    # Cells with the same valid points share one `Points`, so most of them repeat an earlier question.
    compare = functools.cache(_compare)
    for spaces in matrices.spaces.values():
        dropped = _dropped_parameters(spaces)
        for cell in spaces.cells_to_compare(_is_unedited(spaces)):
            old_space, new_space = spaces.in_cell(cell)
            old_specs, new_specs = _bind(old_space), _bind(new_space)
            # The entries may only have been reordered, or edited for other cells.
            if set(old_specs) == set(new_specs):
                continue
            points = matrices.head_resolvers[spaces.backend].points(cell)
            if not points.count:
                continue
            found, is_complete = compare(old_specs, new_specs, points, dropped)
            for kind, subject in found:
                yield Edit(kind, subject, backend=spaces.backend, cells=(cell,))
            if not is_complete:
                yield Edit(EditKind.PROBLEMS_SAMPLED, spaces.head.name, backend=spaces.backend, cells=(cell,))


def _dropped_parameters(spaces: SpacePair) -> _Values:
    """A parameter that only the base has is held at one value: its default, or else its first."""
    dropped = []
    for name, param in spaces.base.params.items():
        if name not in spaces.head.params:
            dropped.append((name, param.values[0] if param.default is None else param.default))
    return tuple(dropped)


def _is_unedited(spaces: SpacePair) -> bool:
    old, new = spaces.base.problems, spaces.head.problems
    return len(old) == len(new) and all(map(_same_spec, old, new))


def _same_spec(old: ProblemSpec, new: ProblemSpec) -> bool:
    for old_formulas, new_formulas in [(old.sizes, new.sizes), (old.case, new.case)]:
        for name in old_formulas.keys() | new_formulas.keys():
            if not same_formula(old_formulas.get(name), new_formulas.get(name)):
                return False
    # The order of a search counts, because the first value that reaches a case is the one that runs.
    return list(old.search.items()) == list(new.search.items()) and same_formula(old.when, new.when)


def _bind(space: CellSpace) -> tuple[_BoundSpec, ...]:
    def bind_all(formulas: Mapping[str, Formula]) -> tuple[tuple[str, Node], ...]:
        return tuple((name, space.binding.node(formulas[name].node)) for name in sorted(formulas))

    specs = []
    for spec in space.binding.space.problems:
        sizes = ", ".join(f"{name}: {formula.text}" for name, formula in spec.sizes.items())
        condition, search = bind_condition(space, spec.when), tuple(spec.search.items())
        specs.append(_BoundSpec(f"{{{sizes}}}", condition, search, bind_all(spec.sizes), bind_all(spec.case)))
    return tuple(specs)


def _distinct_rows(points: Points, specs: Sequence[_BoundSpec]) -> tuple[list[_Values], bool]:
    """The combinations that valid targets have in the parameters that problems read, and if that is all."""
    read: set[str] = set()
    trials = 0
    for spec in specs:
        read |= spec.parameters()
        trials += len(spec.trials())
    # Columns of `points`, by the name of their parameter.
    columns = {}
    most_combinations = 1
    for column, name in enumerate(points.params):
        if name in read:
            columns[name] = column
            most_combinations *= points.sizes[column]
    most_rows = max(1, _MOST_EVALUATIONS // trials)
    is_complete = min(points.count, most_combinations) <= most_rows
    if is_complete:
        codes = points.combinations(list(columns.values()))
    else:
        # The seed is fixed, so that the same two sides always give the same report.
        codes = points.sample(most_rows, np.random.RandomState(0))

    rows: dict[_Values, None] = {}
    for row in codes.tolist():
        values = []
        for name, column in columns.items():
            values.append((name, points.params[name][row[column]]))
        rows[tuple(values)] = None
    return list(rows), is_complete


def _compare(
    old_specs: Sequence[_BoundSpec], new_specs: Sequence[_BoundSpec], points: Points, dropped: _Values
) -> tuple[list[tuple[EditKind, str]], bool]:
    """The kind and subject of each edit in one cell, and whether every target was compared."""
    rows, is_complete = _distinct_rows(points, [*old_specs, *new_specs])
    old_sets = _problem_sets(old_specs, [row + dropped for row in rows])
    found: dict[tuple[EditKind, str], None] = {}
    for old, new in zip(old_sets, _problem_sets(new_specs, rows), strict=True):
        found.update(dict.fromkeys(_compare_target(old, new)))
    return list(found), is_complete


def _compare_target(old: _ProblemSet, new: _ProblemSet) -> Iterator[tuple[EditKind, str]]:
    """Sizes that both sides run are no change, whatever their case is called."""
    arrived = []
    for sizes, label_and_case in new.by_sizes.items():
        if sizes not in old.by_sizes:
            arrived.append(label_and_case)

    unmatched = []
    for sizes, (label, case) in old.by_sizes.items():
        if sizes in new.by_sizes:
            continue
        # A problem with a case lives on in a new problem with that case.
        arrived_cases = [new_case for _, new_case in arrived]
        if case and case in arrived_cases:
            del arrived[arrived_cases.index(case)]
            yield EditKind.PROBLEM_RESIZED, label
        elif case and case not in new.cases:
            yield EditKind.PROBLEM_CASE_REMOVED, ", ".join(f"{name}={spell(value)}" for name, value in case)
        else:
            unmatched.append(label)

    # The others can only be counted. If as many came as went, they are taken to have been resized.
    kind = EditKind.PROBLEM_REMOVED if len(unmatched) > len(arrived) else EditKind.PROBLEM_RESIZED
    for label in unmatched:
        yield kind, label
    for label, _ in arrived[len(unmatched) :]:
        yield EditKind.PROBLEM_ADDED, label


def _problem_sets(specs: Sequence[_BoundSpec], rows: Sequence[_Values]) -> list[_ProblemSet]:
    """The problems of each row, chosen as for a job: the first trial that reaches a case stands for it."""
    problem_sets = [_ProblemSet() for _ in rows]
    row_columns = columns_of(list(map(dict, rows)))
    for spec in specs:
        # The grid has a line for each trial and a column for each row.
        trials = spec.trials()
        shape = (len(trials), len(rows))
        grid = dict(row_columns)
        for name, (values, codes) in columns_of(trials).items():
            grid[name] = Column(values, codes[:, None])
        # An expression of the base may have no value at a point of the head. It gives no problem there.
        applies = evaluate(spec.condition, grid).truth()
        runs = np.broadcast_to(applies.array(), shape).copy()
        for mask, _ in applies.undefined:
            runs &= ~mask
        all_sizes, all_cases = _evaluate_all(spec.sizes, grid, runs), _evaluate_all(spec.case, grid, runs)

        reached = set()
        for place in np.flatnonzero(runs).tolist():
            row, case = place % len(rows), all_cases[place]
            if case and (row, case) in reached:
                continue
            reached.add((row, case))
            problem_sets[row].cases.add(case)
            # Two entries that give the same sizes make one problem.
            problem_sets[row].by_sizes.setdefault(all_sizes[place], (spec.label, case))
    return problem_sets


def _evaluate_all(nodes: Sequence[tuple[str, Node]], grid: Mapping[str, Column], runs: Any) -> list[_Values]:
    """The named values at each place of the grid. Clears `runs` where one of them has no value."""
    named_values = []
    for name, node in nodes:
        outcome = evaluate(node, grid)
        for mask, _ in outcome.undefined:
            runs &= ~mask
        named_values.append(zip(itertools.repeat(name), outcome.to_list(runs.shape)))
    return list(zip(*named_values, strict=True)) if nodes else [()] * runs.size
