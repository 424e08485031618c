"""The valid targets of a back end."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ck_matrix.errors import InputError
from ck_matrix.expressions import Node, evaluate
from ck_matrix.load.params import in_order
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.overrides import SpaceOverrides
from ck_matrix.model.spaces import Formula, Rule, Space
from ck_matrix.model.targets import Cell, Scalar, Target
from ck_matrix.resolve.binding import Binding, columns_of
from ck_matrix.resolve.factor import TableFactor
from ck_matrix.resolve.join import Linked, UndefinedRuleError, split
from ck_matrix.resolve.points import Codes, Points
from ck_matrix.resolve.product import ProductPoints, no_points

__all__ = ["MAX_CANDIDATES", "MAX_LINKED_POINTS", "CellSpace", "Resolver"]

MAX_CANDIDATES = 10**9
"""Raw combinations of one space."""
MAX_LINKED_POINTS = 50_000_000
"""Valid combinations of parameters that rules link, for anything but counting."""

_BATCH = 4096


@dataclass(frozen=True, slots=True)
class CellSpace:
    """The raw points of a cell, and what is left there of each rule."""

    binding: Binding
    params: Mapping[str, tuple[Scalar, ...]]
    rules: Sequence[tuple[Rule, Node]]
    listed: TableFactor | None
    """Combinations that a config gives one by one."""

    def parts(self, rules: int | None = None) -> list[Linked] | None:
        """The independent parts under the first `rules` rules, or None where one of them rejects the cell."""
        chosen = self.rules[:rules]
        fixed = [(rule, evaluate(node, {}).truth()) for rule, node in chosen if not node.names]
        if any(not outcome.array() and not outcome.first_fault() for _, outcome in fixed):
            return None
        for rule, outcome in fixed:
            self.binding.checked(rule.formula, outcome, rules is None)
        free = {
            name: own for name, own in self.params.items() if not self.listed or name not in self.listed.names
        }
        return split(free, [node for _, node in chosen if node.names], is_strict=rules is None)

    def count(self, rules: int | None = None) -> int:
        if (parts := self.parts(rules)) is None:
            return 0
        with self.naming_the_rule():
            return math.prod(part.count() for part in parts) * (len(self.listed.keys) if self.listed else 1)

    def removed(self) -> list[tuple[Rule, int]]:
        """How many candidates each rule takes from those that the rules before it left."""
        left = [self.count(rules) for rules in range(len(self.rules) + 1)]
        return [(rule, left[place] - left[place + 1]) for place, (rule, _) in enumerate(self.rules)]

    def emptying_rule(self) -> Rule | None:
        """The rule that takes the last candidate, where none is left."""
        if self.count():
            return None
        return next(rule for place, (rule, _) in enumerate(self.rules, 1) if not self.count(place))

    def can_hold(self, condition: Node) -> bool:
        """Whether some candidate meets the condition, whatever the rules say."""
        if not condition.names:
            return condition.value is not False
        own = tuple((name, self.params[name]) for name in condition.names)
        return Linked(own, (condition,), is_strict=False).count() > 0

    def narrowed(self, condition: Formula | None) -> CellSpace:
        """With `condition` as one more rule."""
        if condition is None:
            return self
        extra = Rule("", condition, "", condition.location), self.binding.node(condition.node)
        return dataclasses.replace(self, rules=[*self.rules, extra])

    def rejecting(self, point: Mapping[str, Scalar]) -> Rule | None:
        columns = columns_of([point])
        outcomes = [(rule, evaluate(node, columns).truth()) for rule, node in self.rules]
        return next((rule for rule, own in outcomes if not own.array().all() and not own.first_fault()), None)

    @contextlib.contextmanager
    def naming_the_rule(self) -> Iterator[None]:
        try:
            yield
        except UndefinedRuleError as error:
            rule = next(rule for rule, node in self.rules if node is error.rule)
            raise self.binding.error(rule.formula, str(error)) from None


class Resolver:
    """Answers for any implemented cell, supported or not. Cells that obey equal rules share their answers."""

    def __init__(
        self, matrix: Matrix, backend: str | None = None, config: SpaceOverrides | None = None
    ) -> None:
        self.matrix, self.config = matrix, config
        self.backend = matrix.backend(backend).name
        self._factors: dict[Linked, TableFactor] = {}
        self._points: dict[object, Points] = {}
        self._by_cell: dict[Cell, Points] = {}

    def space(self, op: str) -> Space | None:
        space = self.matrix.spaces.get((self.backend, op))
        return self.config.applied_to(space) if space and self.config else space

    def candidates(self, cell: Cell) -> CellSpace | None:
        """None where the back end has no space for the op."""
        if (space := self.space(cell.op)) is None:
            return None
        params = {name: param.values for name, param in space.params.items()}
        listed, rules = None, space.rules
        given = self.config.points_of(cell) if self.config else ()
        if given and set(given[0]) <= set(params):
            names = tuple(sorted(given[0]))
            params |= {name: in_order(point[name] for point in given) for name in names}
            sizes = tuple(len(params[name]) for name in names)
            codes = tuple([params[name].index(point[name]) for point in given] for name in names)
            listed = TableFactor(names, sizes, np.unique(np.ravel_multi_index(codes, sizes)))
            rules = tuple(rule for rule in rules if set(names).isdisjoint(rule.formula.node.names))
        if (raw := math.prod(map(len, params.values()))) > MAX_CANDIDATES:
            message = f"about 10^{math.log10(raw):.0f} raw combinations, past the limit of {MAX_CANDIDATES:,}"
            raise InputError(message, space.location)
        binding = Binding(self.matrix, space, cell)
        return CellSpace(binding, params, [(rule, binding.node(rule.formula.node)) for rule in rules], listed)

    def count(self, cell: Cell) -> int:
        """The number of valid targets. No table of them is kept."""
        candidates = self.candidates(cell)
        return candidates.count() if candidates else 0

    def points(self, cell: Cell) -> Points:
        if cell not in self._by_cell:
            self._by_cell[cell] = self._resolve(cell)
        return self._by_cell[cell]

    def targets(self, cell: Cell, numbers: ArrayLike) -> list[Target]:
        """The targets at these points of the cell."""
        space = self.matrix.spaces[self.backend, cell.op]
        return Target.many(self.backend, cell, self.points(cell).values(numbers), space.defaults)

    def targets_at(self, cell: Cell, codes: Codes) -> list[Target]:
        """The targets that these points of the cell stand for."""
        space = self.matrix.spaces[self.backend, cell.op]
        return Target.many(self.backend, cell, self.points(cell).decode(codes), space.defaults)

    def all_targets(self, cell: Cell) -> Iterator[Target]:
        count = self.points(cell).count
        for start in range(0, count, _BATCH):
            yield from self.targets(cell, np.arange(start, min(start + _BATCH, count)))

    def _resolve(self, cell: Cell) -> Points:
        candidates = self.candidates(cell)
        if candidates is None or (parts := candidates.parts()) is None:
            return no_points()
        with candidates.naming_the_rule():
            factors = [self._factor(part, candidates.binding.space) for part in parts]
        factors += [candidates.listed] if candidates.listed else []
        count = math.prod(len(factor.keys) for factor in factors)
        points = ProductPoints(candidates.params, factors) if count else no_points()
        return self._points.setdefault((repr(points.params), *factors), points)

    def _factor(self, part: Linked, space: Space) -> TableFactor:
        if part not in self._factors:
            pieces, size = [np.zeros(0, np.int64)], 0
            for piece in part.positions():
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_LINKED_POINTS:
                    raise InputError(
                        f"past the limit of {MAX_LINKED_POINTS:,} valid combinations", space.location
                    )
            keys = np.concatenate(pieces)
            keys.sort()
            # Different rules often leave the same points. With one table, the sampler does their work once.
            twins = (own for other, own in self._factors.items() if other.params == part.params)
            names, lists = zip(*part.params, strict=True)
            self._factors[part] = next(
                (twin for twin in twins if np.array_equal(twin.keys, keys)),
                TableFactor(names, tuple(map(len, lists)), keys),
            )
        return self._factors[part]
