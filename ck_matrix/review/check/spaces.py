"""Checks that need rules or valid targets: empty cells, idle rules, and exceptions that are out of date.

Each is a function from the `ResolvedSpaces` to its findings, listed in `CHECKS` below.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.errors import Fault, InputError, unknown
from ck_matrix.expressions import Node
from ck_matrix.model.axes import any_matches
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import Formula, Space
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.targets import CellSpace, Resolver
from ck_matrix.review.check.findings import LintFinding, error, warning
from ck_matrix.review.products import columns_of, fold

__all__ = ["CHECKS", "ResolvedSpaces", "resolve_spaces"]


@dataclass(frozen=True, slots=True)
class ResolvedSpaces:
    """Every supported cell under every back end, resolved once for all the checks."""

    matrix: Matrix
    cells: Sequence[Cell]
    cell_spaces: Mapping[tuple[str, Cell], CellSpace]
    """By back end and cell, wherever the back end has a space for the op."""
    empty: Mapping[tuple[str, Cell], CellSpace]
    """Those of them that have no valid target."""

    @property
    def spaces(self) -> list[Space]:
        """Each space once, however many ops it serves."""
        return list({space.name: space for space in self.matrix.spaces.values()}.values())


def resolve_spaces(matrix: Matrix) -> ResolvedSpaces:
    """Raises `InputError` with every value that is missing, since a new GPU tends to lack several."""
    cells = supported_cells(matrix)
    cell_spaces = {}
    for backend in matrix.backends:
        resolver = Resolver(matrix, backend)
        for cell in cells:
            if cell_space := resolver.candidates(cell):
                cell_spaces[backend, cell] = cell_space

    empty = {}
    faults: dict[str, Fault] = {}  # by cause, so that one missing entry is not reported for every cell
    for key, cell_space in cell_spaces.items():
        try:
            if not cell_space.count():
                empty[key] = cell_space
            missing = _missing_derived_values(cell_space)
        except InputError as raised:
            # Counting stops at the first missing value, so look for the others in every expression.
            missing = _all_missing_values(cell_space)
            if not missing:
                faults[str(raised.faults[0].location)] = raised.faults[0]
        for formula, cause in missing:
            faults.setdefault(cause, cell_space.binding.error(formula, cause).faults[0])
    if faults:
        raise InputError(faults.values())
    return ResolvedSpaces(matrix, cells, cell_spaces, empty)


def _missing_derived_values(cell_space: CellSpace) -> list[tuple[Formula, str]]:
    missing = []
    for formula in cell_space.binding.space.derive.values():
        node = cell_space.binding.node(formula.node)
        if node.operator == "failure":
            missing.append((formula, node.value))
    return missing


def _all_missing_values(cell_space: CellSpace) -> list[tuple[Formula, str]]:
    formulas = list(cell_space.binding.space.derive.values())
    formulas += [rule.formula for rule, _ in cell_space.rules]
    missing = []
    for formula in formulas:
        for node in _walk(cell_space.binding.node(formula.node), set()):
            if node.operator == "failure":
                missing.append((formula, node.value))
    return missing


def _walk(node: Node, seen: set[Node]) -> Iterator[Node]:
    """The nodes of a tree that are not in `seen` yet. Trees share their named sub-expressions."""
    if node not in seen:
        seen.add(node)
        yield node
        for operand in node.operands:
            yield from _walk(operand, seen)


def cells_have_targets(resolved: ResolvedSpaces) -> Iterator[LintFinding]:
    matrix = resolved.matrix
    cells_by_rule: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
    for (backend, cell), cell_space in resolved.empty.items():
        if not matrix.gaps_of(backend, cell) and (rule := cell_space.emptying_rule()):
            cells_by_rule[backend, rule.name].append(cell)
    for (backend, name), cells in cells_by_rule.items():
        for product in fold(cells, columns_of(matrix)):
            message = (
                f"{product} is supported but has no valid {backend} target: the rule {name} removes the last"
            )
            yield error("empty-cell", product.op, message, matrix.rules[name].location)


def supported_ops_have_spaces(resolved: ResolvedSpaces) -> Iterator[LintFinding]:
    matrix = resolved.matrix
    for backend, entry in matrix.backends.items():
        if entry.is_partial:
            continue
        ops = set()
        for cell in resolved.cells:
            if (backend, cell.op) not in matrix.spaces and not matrix.gaps_of(backend, cell):
                ops.add(cell.op)
        for op in ops:
            message = f"{op} is supported, but no space of the back end {backend} lists it"
            yield warning("no-space", op, message, matrix.ops[op].location)


def rules_accept_something(resolved: ResolvedSpaces) -> Iterator[LintFinding]:
    # Only a rule of an empty cell can reject everything. One accepted candidate anywhere clears it.
    suspects = set()
    for cell_space in resolved.empty.values():
        for rule, _ in cell_space.rules:
            suspects.add(rule.name)
    for key, cell_space in resolved.cell_spaces.items():
        if not suspects:
            break
        has_targets = key not in resolved.empty
        for rule, node in cell_space.rules:
            if rule.name in suspects and (has_targets or cell_space.can_hold(node)):
                suspects.remove(rule.name)
    for name in suspects:
        message = f"the rule {name} rejects every candidate of every cell that it is used for"
        yield error("rejects-everything", name, message, resolved.matrix.rules[name].location)


def rules_are_used(resolved: ResolvedSpaces) -> Iterator[LintFinding]:
    unused = dict(resolved.matrix.rules)
    for space in resolved.spaces:
        for rule in space.rules:
            unused.pop(rule.name, None)
    for name, rule in unused.items():
        yield warning("unused-rule", name, f"no space lists the rule {name}", rule.location)


def rule_conditions_can_hold(resolved: ResolvedSpaces) -> Iterator[LintFinding]:
    holds_somewhere: dict[str, bool] = {}
    for cell_space in resolved.cell_spaces.values():
        for rule, _ in cell_space.rules:
            if rule.when and not holds_somewhere.get(rule.name):
                holds_somewhere[rule.name] = cell_space.can_hold(cell_space.binding.node(rule.when.node))
    for name, holds in holds_somewhere.items():
        if not holds:
            message = f"the condition of the rule {name} holds for no candidate"
            yield warning("never-matches", name, message, resolved.matrix.rules[name].location)


def compared_values_exist(resolved: ResolvedSpaces) -> Iterator[LintFinding]:
    """A misspelt value makes a comparison quietly false."""
    matrix = resolved.matrix
    known_values: dict[str, set[object]] = {name: set(axis.values) for name, axis in matrix.axes.items()}
    known_values["op"] = set(matrix.ops)
    formulas: dict[Node, Formula] = {}
    for space in resolved.spaces:
        # Rules are shared between spaces, so a value that any of them lists is known.
        for name, param in space.params.items():
            known_values.setdefault(name, set()).update(param.values)
        for formula in _formulas(space):
            formulas[formula.node] = formula

    seen: set[Node] = set()
    for formula in formulas.values():
        for name, value in _comparisons(formula.node, seen):
            if name not in known_values or value in known_values[name]:
                continue
            # A rule may well name a number that a parameter does not list today.
            if name == "op" or name in matrix.axes or isinstance(value, str):
                problem = unknown(name, str(value), map(str, known_values[name]))
                hint = "" if isinstance(value, str) else " (the values of an axis are text, so quote it)"
                message = f"a comparison can never hold: {problem}{hint}"
                yield warning("unknown-value", str(value), message, formula.location)


def _formulas(space: Space) -> Iterator[Formula]:
    for when, _ in space.expectations:
        if when:
            yield when
    yield from filter(None, space.known_failures.values())
    yield from space.derive.values()
    for rule in space.rules:
        yield rule.formula


def _comparisons(tree: Node, seen: set[Node]) -> Iterator[tuple[str, object]]:
    """Each variable that is compared with a constant, and that constant."""
    for node in _walk(tree, seen):
        if node.operator not in ("==", "!=", "in"):
            continue
        sides = {operand.operator: operand.value for operand in node.operands}
        if sides.keys() != {"variable", "constant"}:
            continue
        if node.operator != "in":
            yield sides["variable"], sides["constant"]
        elif isinstance(sides["constant"], tuple):
            for value in sides["constant"]:
                yield sides["variable"], value


def known_gaps_are_still_there(resolved: ResolvedSpaces) -> Iterator[LintFinding]:
    matrix = resolved.matrix
    with_targets = resolved.cell_spaces.keys() - resolved.empty.keys()
    for name, gap in matrix.known_gaps.items():
        backends = [gap.backend] if gap.backend else list(matrix.backends)
        cells = [cell for cell in resolved.cells if any_matches(gap.cells, cell)]
        closed = []
        for cell in cells:
            if all((backend, cell) in with_targets for backend in backends):
                closed.append(cell)
        if closed:
            why = f"{fold(closed, columns_of(matrix))[0]} has valid targets"
        elif not cells:
            why = "it names no supported cell"
        else:
            continue
        yield error("stale-exception", name, f"the known gap {name} is no longer needed: {why}", gap.location)


def known_failures_cover_something(resolved: ResolvedSpaces) -> Iterator[LintFinding]:
    for name, failure in resolved.matrix.known_failures.items():
        for (_, cell), cell_space in resolved.cell_spaces.items():
            conditions = cell_space.binding.space.known_failures
            applies = name in conditions and any_matches(failure.cells, cell)
            if applies and cell_space.narrowed(conditions[name]).count():
                break
        else:
            message = f"the known failure {name} covers no valid target"
            yield error("stale-exception", name, message, failure.location)


CHECKS: Sequence[Callable[[ResolvedSpaces], Iterator[LintFinding]]] = (
    cells_have_targets,
    supported_ops_have_spaces,
    rules_accept_something,
    rules_are_used,
    rule_conditions_can_hold,
    compared_values_exist,
    known_gaps_are_still_there,
    known_failures_cover_something,
)
