"""The valid targets of a back end."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ck_matrix.errors import InputError
from ck_matrix.expressions import Column, Node, evaluate
from ck_matrix.load.params import in_order
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.overrides import SpaceOverrides
from ck_matrix.model.spaces import Formula, Rule, Space
from ck_matrix.model.targets import Cell, Scalar, Target, spell
from ck_matrix.resolve.binding import Binding, columns_of
from ck_matrix.resolve.factor import Factor, TableFactor
from ck_matrix.resolve.join import Linked, TooHardError, UndefinedRuleError, split
from ck_matrix.resolve.listed import ListedPoints
from ck_matrix.resolve.points import Codes, Points
from ck_matrix.resolve.product import ProductPoints, no_points
from ck_matrix.resolve.solve import count_valid, solve

__all__ = ["CellSpace", "Resolver"]

_BATCH = 4096


@dataclass(frozen=True, slots=True)
class CellSpace:
    """A space in one cell: its raw points, the candidates, and what is left there of each rule."""

    binding: Binding
    params: Mapping[str, tuple[Scalar, ...]]
    rules: Sequence[tuple[Rule, Node]]
    listed: TableFactor | None
    """Combinations that a config gives one by one."""
    only: Mapping[str, Collection[str]] = field(default_factory=dict)
    """A filter on parameters. Outside a suite, `params` obeys it already."""

    def groups(self, rules: int | None = None) -> list[Linked] | None:
        """The groups of linked parameters, or None where a rule rejects the whole cell.

        Given a number, only the first so many rules apply, and they accept a point where they have no value.
        """
        if not all(self.params.get(name) for name in self.only):
            return None
        is_strict = rules is None
        nodes, settled = [], []
        for rule, node in self.rules[:rules]:
            if node.names:
                nodes.append(node)
                continue
            # The cell's values alone decide this rule.
            outcome = evaluate(node, {}).truth()
            if not outcome.array() and not outcome.first_fault():
                return None
            settled.append((rule, outcome))
        # Only now is a rule with no value an error, since no other has rejected the cell.
        for rule, outcome in settled:
            self.binding.checked(rule.formula, outcome, is_strict)

        params = dict(self.params)
        for name in self.listed.names if self.listed else ():
            del params[name]
        return split(params, nodes, is_strict)

    def cases(self, rules: int | None = None) -> Codes:
        """For a suite, the cases that the first `rules` rules accept.

        They pass over one that lacks their names.
        """
        assert self.binding.space.cases
        points = list(self.binding.space.cases.of(self.binding.cell))
        codes = np.zeros((len(points), len(self.params)), np.intp)
        columns = {}
        for place, (name, values) in enumerate(self.params.items()):
            code_of = {value: code for code, value in enumerate(values)}
            codes[:, place] = [code_of.get(point[place], 0) for point in points]
            columns[name] = Column(values, codes[:, place])
        is_valid = np.full(len(points), self.only.keys() <= columns.keys())
        for name in self.only.keys() & columns.keys():
            is_wanted = np.array([spell(value) in self.only[name] for value in self.params[name]])
            is_valid &= is_wanted[columns[name][1]]
        for _, node in self.rules[:rules] if points else ():
            outcome = evaluate(node, columns).truth()
            accepts = outcome.array()
            for undefined, _ in outcome.undefined:
                accepts = accepts | undefined
            is_valid &= accepts
        accepted: Codes = codes[is_valid]
        return accepted

    def count(self, rules: int | None = None) -> int:
        if self.binding.space.cases:
            return len(self.cases(rules))
        groups = self.groups(rules)
        if groups is None:
            return 0
        with self.locating_errors():
            return math.prod(map(count_valid, groups)) * (self.listed.count if self.listed else 1)

    def removed(self) -> list[tuple[Rule, int]]:
        """How many candidates each rule takes from those that the rules before it left."""
        removed = []
        before = self.count(0)
        for applied, (rule, _) in enumerate(self.rules, 1):
            after = self.count(applied)
            removed.append((rule, before - after))
            before = after
        return removed

    def emptying_rule(self) -> Rule | None:
        """The rule that takes the last candidate, where none is left."""
        if self.count():
            return None
        for applied, (rule, _) in enumerate(self.rules, 1):
            if not self.count(applied):
                return rule
        return None

    def can_hold(self, condition: Node) -> bool:
        """Whether some candidate meets the condition, whatever the rules say."""
        if not condition.names:
            return condition.value is not False
        params = tuple((name, self.params[name]) for name in condition.names)
        with self.locating_errors():
            return count_valid(Linked(params, (condition,), is_strict=False)) > 0

    def narrowed(self, condition: Formula | None) -> CellSpace:
        """With `condition` as one more rule."""
        if condition is None:
            return self
        extra = Rule("", condition, "", condition.location), self.binding.node(condition.node)
        return dataclasses.replace(self, rules=[*self.rules, extra])

    def rejecting(self, point: Mapping[str, Scalar]) -> Rule | None:
        """The first rule that is false at the point."""
        columns = columns_of([point])
        for rule, node in self.rules:
            outcome = evaluate(node, columns).truth()
            if not outcome.array().all() and not outcome.first_fault():
                return rule
        return None

    @contextlib.contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Turn a solver's error into one with the file and line of the rule, or else of the space."""
        try:
            yield
        except (UndefinedRuleError, TooHardError) as error:
            for rule, node in self.rules:
                if node is error.rule:
                    raise self.binding.error(rule.formula, str(error)) from None
            raise InputError(f"for {self.binding.cell}: {error}", self.binding.space.location) from None


class Resolver:
    """Answers for any implemented cell, supported or not. Cells that obey equal rules share their answers."""

    def __init__(
        self,
        matrix: Matrix,
        backend: str | None = None,
        config: SpaceOverrides | None = None,
        only: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """With `only`, a valid target must have each of these parameters at one of these spelt values."""
        self.matrix, self.config, self.only = matrix, config, only or {}
        self.backend = matrix.backend(backend).name
        self._factors: dict[Linked, Factor] = {}
        self._tables: dict[object, TableFactor] = {}
        self._points: dict[object, Points] = {}
        self._by_cell: dict[Cell, Points] = {}

    def space(self, op: str) -> Space | None:
        space = self.matrix.spaces.get((self.backend, op))
        return self.config.applied_to(space) if space and self.config and not space.cases else space

    def candidates(self, cell: Cell) -> CellSpace | None:
        """None where the back end has no space for the op."""
        if (space := self.space(cell.op)) is None:
            return None
        params = {name: param.values for name, param in space.params.items()}
        listed = None
        # A config's own list of combinations replaces those parameters' values, and the rules on them.
        given = self.config.points_of(cell) if self.config else ()
        given = given if given and set(given[0]) <= set(params) else ()
        for name in () if space.cases else sorted(self.only.keys() & params.keys()):
            params[name] = tuple(value for value in params[name] if spell(value) in self.only[name])
            if given and name in given[0]:
                given = tuple(point for point in given if spell(point[name]) in self.only[name])
                params[name] = params[name] if given else ()
        if given:
            names = tuple(sorted(given[0]))
            codes = []
            for name in names:
                values = [point[name] for point in given]
                params[name] = in_order(values)
                codes.append(list(map(params[name].index, values)))
            sizes = tuple(len(params[name]) for name in names)
            listed = TableFactor(names, sizes, np.unique(np.ravel_multi_index(codes, sizes)))
        binding = Binding(self.matrix, space, cell)
        bound_rules = []
        for rule in space.rules:
            if not listed or set(listed.names).isdisjoint(rule.formula.node.names):
                bound_rules.append((rule, binding.node(rule.formula.node)))
        return CellSpace(binding, params, bound_rules, listed, self.only)

    def count(self, cell: Cell) -> int:
        """The number of valid targets. No table of them is kept."""
        candidates = self.candidates(cell)
        return candidates.count() if candidates else 0

    def points(self, cell: Cell) -> Points:
        if cell not in self._by_cell:
            self._by_cell[cell] = self._resolve(cell)
        return self._by_cell[cell]

    def targets_at(self, cell: Cell, codes: Codes) -> list[Target]:
        """The targets that these points of the cell stand for."""
        space = self.matrix.spaces[self.backend, cell.op]
        return Target.many(self.backend, cell, self.points(cell).decode(codes), space.defaults)

    def all_targets(self, cell: Cell) -> Iterator[Target]:
        points = self.points(cell)
        for start in range(0, points.count, _BATCH):
            yield from self.targets_at(cell, points.nth(range(start, min(start + _BATCH, points.count))))

    def _resolve(self, cell: Cell) -> Points:
        cell_space = self.candidates(cell)
        if cell_space and cell_space.binding.space.cases:
            codes = cell_space.cases()
            return ListedPoints(cell_space.params, codes) if len(codes) else no_points()
        if cell_space is None or (groups := cell_space.groups()) is None:
            return no_points()
        with cell_space.locating_errors():
            factors = list(map(self._factor, groups))
        if cell_space.listed:
            factors.append(cell_space.listed)
        if not all(factor.count for factor in factors):
            return no_points()
        # The values go in as text, because 1, 1.0 and true are equal but give different targets.
        key = (repr(cell_space.params), *factors)
        if key not in self._points:
            self._points[key] = ProductPoints(cell_space.params, factors)
        return self._points[key]

    def _factor(self, linked: Linked) -> Factor:
        if linked not in self._factors:
            factor = solve(linked)
            # Different rules often leave the same points. With one table, the sampler does their work once.
            if isinstance(factor, TableFactor):
                content = linked.params, hashlib.sha256(factor.keys.data).digest()
                factor = self._tables.setdefault(content, factor)
            self._factors[linked] = factor
        return self._factors[linked]
