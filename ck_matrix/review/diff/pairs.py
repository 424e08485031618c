"""Match each op, cell and space of the base with its counterpart in the head.

Everything is keyed by the head's names, so a renamed op is compared with its former self.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.expressions import ExpressionError, Node, apply, constant
from ck_matrix.model.matrix import Matrix, Op
from ck_matrix.model.spaces import Formula, Space
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import Standing, standings
from ck_matrix.resolve.targets import CellSpace, Resolver

__all__ = [
    "MatrixPair",
    "SpacePair",
    "bind_condition",
    "count_accepted",
    "count_where",
    "same_formula",
    "same_tree",
]


def _find_renames(base: Matrix, head: Matrix) -> dict[str, str]:
    """New names by old name. Only an alias links two ops, and only where it links no third."""
    added_by_name: defaultdict[str, list[Op]] = defaultdict(list)
    for op in head.ops.values():
        if op.name not in base.ops:
            for name in _spellings(op):
                added_by_name[name].append(op)

    predecessors: defaultdict[str, list[str]] = defaultdict(list)
    for old_op in base.ops.values():
        if old_op.name in head.ops:
            continue
        successors = set()
        for name in _spellings(old_op):
            for new_op in added_by_name[name]:
                # Two ops in different folders may share a short name by chance.
                if name in map(str.lower, (*old_op.aliases, *new_op.aliases)):
                    successors.add(new_op.name)
        if len(successors) == 1:
            predecessors[successors.pop()].append(old_op.name)

    # An op that absorbs two old ones renames neither: the cells of at least one would go unreported.
    renames = {}
    for name, old_names in predecessors.items():
        if len(old_names) == 1:
            renames[old_names[0]] = name
    return renames


def _spellings(op: Op) -> set[str]:
    return set(map(str.lower, (op.name, op.name.rpartition("/")[2], *op.aliases)))


def _standings_by_cell(matrix: Matrix, renames: Mapping[str, str]) -> dict[Cell, Standing]:
    """Every implemented cell, keyed by its name after the renames."""
    by_cell = {}
    for standing in standings(matrix):
        cell = standing.cell
        if cell.op in renames:
            cell = Cell(renames[cell.op], cell.coordinates)
        by_cell[cell] = standing
    return by_cell


def _supported_by_op(by_cell: Mapping[Cell, Standing]) -> dict[str, list[Cell]]:
    by_op: dict[str, list[Cell]] = {}
    for cell, standing in by_cell.items():
        if standing.supported:
            by_op.setdefault(cell.op, []).append(cell)
    return by_op


class MatrixPair:
    """Two versions of a matrix. `before` and `after` hold the standing of each implemented cell."""

    def __init__(self, base: Matrix, head: Matrix) -> None:
        self.base, self.head = base, head
        self.renames = _find_renames(base, head)
        self._old_names = {new_name: old_name for old_name, new_name in self.renames.items()}
        self.before = _standings_by_cell(base, self.renames)
        self.after = _standings_by_cell(head, {})
        self._base_resolvers = {backend: Resolver(base, backend) for backend in base.backends}
        self.head_resolvers = {backend: Resolver(head, backend) for backend in head.backends}
        self._base_spaces: dict[tuple[str, Cell], CellSpace | None] = {}
        self._head_spaces: dict[tuple[str, Cell], CellSpace | None] = {}

        # The cells by op: those that the base supports, those that the head does, and those that both do.
        self.was_supported = _supported_by_op(self.before)
        self.supported = _supported_by_op(self.after)
        self.kept: dict[str, list[Cell]] = {}
        for op, cells in self.supported.items():
            old_cells = set(self.was_supported.get(op, ()))
            if kept := [cell for cell in cells if cell in old_cells]:
                self.kept[op] = kept

    def base_op(self, op: str) -> str:
        """What the base calls an op of the head."""
        return self._old_names.get(op, op)

    def base_cell(self, cell: Cell) -> Cell:
        return Cell(self._old_names[cell.op], cell.coordinates) if cell.op in self._old_names else cell

    def base_space(self, backend: str, cell: Cell) -> CellSpace | None:
        """The base's space with the cell's values put in, which several comparisons share."""
        if (backend, cell) not in self._base_spaces:
            self._base_spaces[backend, cell] = self._base_resolvers[backend].candidates(self.base_cell(cell))
        return self._base_spaces[backend, cell]

    def head_space(self, backend: str, cell: Cell) -> CellSpace | None:
        if (backend, cell) not in self._head_spaces:
            self._head_spaces[backend, cell] = self.head_resolvers[backend].candidates(cell)
        return self._head_spaces[backend, cell]

    @functools.cached_property
    def spaces(self) -> Mapping[tuple[str, str], SpacePair]:
        """By back end and op, wherever both sides have a space and share a supported cell."""
        pairs = {}
        for (backend, op), head_space in self.head.spaces.items():
            base_space = self.base.spaces.get((backend, self.base_op(op)))
            if base_space and op in self.kept:
                rebound = self._rebound_cells(backend, op)
                pairs[backend, op] = SpacePair(self, base_space, head_space, self.kept[op], rebound)
        return pairs

    @functools.cached_property
    def _axes_keep_their_attributes(self) -> bool:
        for name in self.base.axes.keys() & self.head.axes.keys():
            old_values, new_values = self.base.axes[name].values, self.head.axes[name].values
            for value in old_values.keys() & new_values.keys():
                if old_values[value].attributes != new_values[value].attributes:
                    return False
        return True

    def _rebound_cells(self, backend: str, op: str) -> list[Cell]:
        base, head = self.base, self.head
        if op in self._old_names:
            return self.kept[op]  # expressions can read the op's name
        # Attributes come from three places. Most changes touch none, which spares a look at each cell.
        if (
            self._axes_keep_their_attributes
            and base.backends[backend].attributes == head.backends[backend].attributes
            and base.ops[op].attributes == head.ops[op].attributes
        ):
            return []
        rebound = []
        for cell in self.kept[op]:
            if base.attributes(cell, backend) != head.attributes(cell, backend):
                rebound.append(cell)
        return rebound


@dataclass(frozen=True, slots=True)
class SpacePair:
    """The two versions of one op's space under one back end."""

    matrices: MatrixPair
    base: Space
    head: Space
    cells: Sequence[Cell]
    """The cells that both sides support."""
    rebound_cells: Sequence[Cell]
    """Those of them whose attributes or op name changed, so that an unedited expression may differ."""

    @property
    def backend(self) -> str:
        return self.head.backend

    def cells_to_compare(self, is_unedited: bool) -> Sequence[Cell]:
        """Where some declaration of the space can mean something else now."""
        return self.rebound_cells if is_unedited else self.cells

    def in_cell(self, cell: Cell) -> tuple[CellSpace, CellSpace]:
        """The base's and the head's space, with the cell's values put in."""
        old, new = self.matrices.base_space(self.backend, cell), self.matrices.head_space(self.backend, cell)
        assert old
        assert new
        return old, new


def same_tree(first: Node, second: Node) -> bool:
    # Equal trees are nearly always one object, but the cache that makes them so is bounded.
    if first is second:
        return True
    if first.operator != second.operator or first.value != second.value:
        return False
    return len(first.operands) == len(second.operands) and all(
        map(same_tree, first.operands, second.operands)
    )


def same_formula(first: Formula | None, second: Formula | None) -> bool:
    """Spacing, brackets and the names of sub-expressions do not count."""
    if first is None or second is None:
        return first is second
    return same_tree(first.node, second.node)


def bind_condition(space: CellSpace, when: Formula | None) -> Node:
    """What is left of a `when` in this cell. A missing one always holds."""
    return space.binding.node(when.node) if when else constant(True)


def count_where(space: CellSpace, condition: Node, excluded: Iterable[Node]) -> int:
    """The valid targets that meet `condition` and none of `excluded`, without listing them.

    A condition that cannot be evaluated rules nothing out, so doubt only ever raises the count.
    """
    # Each condition becomes one more rule of the space, and the resolver does the counting.
    rules = []
    for other in excluded:
        if other is condition or other.value is True:
            return 0
        if negation := _negation(other):
            rules.append(negation)
    if space.binding.space.cases and _can_evaluate(space, condition) and (unmet := _negation(condition)):
        # A test that lacks a parameter does not meet a condition on it, yet a rule would accept it.
        # So the cases that do not meet the condition are counted, and taken away.
        return count_accepted(space, rules) - count_accepted(space, [*rules, unmet])
    return count_accepted(space, [*rules, condition])


def count_accepted(space: CellSpace, rules: Iterable[Node]) -> int:
    """The valid targets that these further rules accept. One with no value at a point accepts it."""
    for rule in rules:
        if _can_evaluate(space, rule):
            space = space.narrowed(Formula("", rule, space.binding.space.location))
    return space.count(len(space.rules))


def _can_evaluate(space: CellSpace, condition: Node) -> bool:
    # A condition from the base may read a parameter that the head no longer has.
    return space.params.keys() >= set(condition.names)


def _negation(condition: Node) -> Node | None:
    try:
        return apply("not", condition)
    except ExpressionError:
        return None  # it is already as deep as an expression may be
