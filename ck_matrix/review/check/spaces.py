"""Checks of the spaces: their rules, their empty cells, and the exceptions declared for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.errors import Fault, InputError, unknown
from ck_matrix.expressions import Node
from ck_matrix.model.axes import any_matches
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import Formula, Space
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.targets import CellSpace, Resolver
from ck_matrix.review.check.findings import Finding, error, warning
from ck_matrix.review.products import columns_of, fold

__all__ = ["CHECKS", "Survey"]


@dataclass(frozen=True, slots=True)
class Survey:
    """Every supported cell under every back end, resolved once for all the checks."""

    matrix: Matrix
    cells: Sequence[Cell]
    candidates: Sequence[CellSpace]
    empty: Mapping[tuple[str, Cell], CellSpace]

    @classmethod
    def of(cls, matrix: Matrix) -> Survey:
        """Raises every value that is missing at once, as a new GPU lacks several."""
        cells, resolvers = supported_cells(matrix), [Resolver(matrix, name) for name in matrix.backends]
        found = [own for resolver in resolvers for cell in cells if (own := resolver.candidates(cell))]
        empty = {}
        faults: dict[str, Fault] = {}
        for own in found:
            formulas = list(own.binding.space.derive.values())
            try:
                if not own.count():
                    empty[own.binding.space.backend, own.binding.cell] = own
                lacking = [
                    (f, cause) for f in formulas if (cause := own.binding.node(f.node)).operator == "failure"
                ]
            except InputError as raised:
                formulas += [rule.formula for rule, _ in own.rules]
                lacking = [(f, cause) for f in formulas for cause in _failures(own.binding.node(f.node))]
                faults |= {} if lacking else {str(raised.faults[0].location): raised.faults[0]}
            for formula, cause in lacking:
                faults.setdefault(cause.value, own.binding.error(formula, cause.value).faults[0])
        if faults:
            raise InputError(faults.values())
        return cls(matrix, cells, found, empty)

    @property
    def spaces(self) -> list[Space]:
        return list({space.name: space for space in self.matrix.spaces.values()}.values())


def _failures(node: Node) -> list[Node]:
    return (
        [node] if node.operator == "failure" else [own for part in node.operands for own in _failures(part)]
    )


def cells_have_targets(survey: Survey) -> Iterator[Finding]:
    matrix = survey.matrix
    groups: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
    for (backend, cell), candidates in survey.empty.items():
        if not matrix.gaps_of(backend, cell) and (rule := candidates.emptying_rule()):
            groups[backend, rule.name].append(cell)
    for (backend, name), cells in groups.items():
        for product in fold(cells, columns_of(matrix)):
            message = (
                f"{product} is supported but has no valid {backend} target: the rule {name} removes the last"
            )
            yield error("empty-cell", product.op, message, matrix.rules[name].location)


def supported_ops_have_spaces(survey: Survey) -> Iterator[Finding]:
    matrix = survey.matrix
    for backend in matrix.backends:
        lacking = [cell for cell in survey.cells if (backend, cell.op) not in matrix.spaces]
        for op in dict.fromkeys(cell.op for cell in lacking if not matrix.gaps_of(backend, cell)):
            message = f"{op} is supported, but no space of the back end {backend} lists it"
            yield warning("no-space", op, message, matrix.ops[op].location)


def rules_accept_something(survey: Survey) -> Iterator[Finding]:
    doubtful = {rule.name for candidates in survey.empty.values() for rule, _ in candidates.rules}
    for candidates in survey.candidates:
        has_targets = (candidates.binding.space.backend, candidates.binding.cell) not in survey.empty
        for rule, node in candidates.rules if doubtful else ():
            if rule.name in doubtful and (has_targets or candidates.can_hold(node)):
                doubtful.remove(rule.name)
    for name in doubtful:
        message = f"the rule {name} rejects every candidate of every cell that it is used for"
        yield error("rejects-everything", name, message, survey.matrix.rules[name].location)


def rules_apply_somewhere(survey: Survey) -> Iterator[Finding]:
    listed = {rule.name for space in survey.spaces for rule in space.rules}
    for name in survey.matrix.rules.keys() - listed:
        yield warning(
            "unused-rule", name, f"no space lists the rule {name}", survey.matrix.rules[name].location
        )
    applies: dict[str, bool] = {}
    for candidates in survey.candidates:
        for rule, _ in candidates.rules:
            if rule.when and not applies.get(rule.name):
                applies[rule.name] = candidates.can_hold(candidates.binding.node(rule.when.node))
    for name in [name for name, somewhere in applies.items() if not somewhere]:
        message = f"the condition of the rule {name} holds for no candidate"
        yield warning("never-matches", name, message, survey.matrix.rules[name].location)


def compared_values_exist(survey: Survey) -> Iterator[Finding]:
    """A misspelt value makes a comparison quietly false."""
    matrix = survey.matrix
    known: defaultdict[str, set[object]] = defaultdict(
        set, {name: set(own.values) for name, own in matrix.axes.items()}
    )
    known["op"] = set(matrix.ops)
    formulas: dict[Node, Formula] = {}
    for space in survey.spaces:
        for name, param in space.params.items():
            known[name].update(param.values)
        conditions = [*(when for when, _ in space.expectations), *space.known_failures.values()]
        written = [*conditions, *space.derive.values(), *(rule.formula for rule in space.rules)]
        formulas |= {formula.node: formula for formula in written if formula}
    seen: set[Node] = set()
    for formula in formulas.values():
        for name, value in _comparisons(formula.node, seen):
            is_axis = name == "op" or name in matrix.axes
            if name in known and value not in known[name] and (is_axis or isinstance(value, str)):
                message = unknown(name, str(value), map(str, known[name]))
                hint = "" if isinstance(value, str) else " (the values of an axis are text, so quote it)"
                yield warning(
                    "unknown-value",
                    str(value),
                    f"a comparison can never hold: {message}{hint}",
                    formula.location,
                )


def _comparisons(node: Node, seen: set[Node]) -> Iterator[tuple[str, object]]:
    if node in seen:
        return
    seen.add(node)
    kinds = {operand.operator: operand.value for operand in node.operands}
    if node.operator in ("==", "!=", "in") and kinds.keys() == {"variable", "constant"}:
        values = kinds["constant"] if node.operator == "in" else (kinds["constant"],)
        yield from ((kinds["variable"], value) for value in (values if isinstance(values, tuple) else ()))
    for operand in node.operands:
        yield from _comparisons(operand, seen)


def gaps_are_still_there(survey: Survey) -> Iterator[Finding]:
    matrix = survey.matrix
    for name, gap in matrix.known_gaps.items():
        backends = [gap.backend] if gap.backend else list(matrix.backends)
        cells = [cell for cell in survey.cells if any_matches(gap.cells, cell)]
        closed = [
            cell
            for cell in cells
            if all((own, cell) not in survey.empty and (own, cell.op) in matrix.spaces for own in backends)
        ]
        if closed or not cells:
            why = (
                f"{fold(closed, columns_of(matrix))[0]} has valid targets"
                if closed
                else "it names no supported cell"
            )
            yield error(
                "stale-exception", name, f"the known gap {name} is no longer needed: {why}", gap.location
            )


def known_failures_match(survey: Survey) -> Iterator[Finding]:
    for name, failure in survey.matrix.known_failures.items():
        concerned = (
            own.narrowed(own.binding.space.known_failures[name])
            for own in survey.candidates
            if name in own.binding.space.known_failures and any_matches(failure.cells, own.binding.cell)
        )
        if not any(candidates.count() for candidates in concerned):
            yield error(
                "stale-exception", name, f"the known failure {name} covers no valid target", failure.location
            )


CHECKS = (
    cells_have_targets,
    supported_ops_have_spaces,
    rules_accept_something,
    rules_apply_somewhere,
    compared_values_exist,
    gaps_are_still_there,
    known_failures_match,
)
