"""Say why cells are or are not supported, what their rules remove, and why a target is not valid."""

from __future__ import annotations

import json
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ck_matrix.expressions import LookupTable, evaluate
from ck_matrix.model.axes import Selector
from ck_matrix.model.matrix import Matrix, Op
from ck_matrix.model.spaces import Formula
from ck_matrix.model.targets import Cell, Scalar, Target, spell
from ck_matrix.render.markdown import build_options
from ck_matrix.render.text import count, table
from ck_matrix.resolve.binding import Binding, columns_of
from ck_matrix.resolve.cells import Standing, standings
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import CellSpace, Resolver
from ck_matrix.review import products

__all__ = ["explain_op", "explain_target"]

# A name in an expression. Quoted text is matched too, so that the words inside it are left alone.
_WORD = re.compile(r"""'[^']*'|"[^"]*"|[^\W\d][\w.]*""")

_MOST_VALUES_LISTED = 20


def explain_op(matrix: Matrix, op: Op, selection: Selector, resolvers: Sequence[Resolver]) -> str:
    """The op's selected cells, grouped by why they are supported or not; then each back end's rules."""
    heading = f"{op.name} ({op.location})"
    if op.name in matrix.weights:
        heading += f", weight {matrix.weights[op.name].text}"
    elif matrix.weights:
        heading += ", no weight, so not in the daily run"
    selected = list(standings(matrix, Selector(frozenset([op.name]), selection.values)))
    lines = [heading, *_unimplemented_values(op, selection), *_support(matrix, selected)]

    if supported := [standing.cell for standing in selected if standing.supported]:
        for resolver in resolvers:
            lines += ["", *_rules_of_space(resolver, supported)]
    return "\n".join(lines)


def explain_target(resolver: Resolver, target: Target) -> str:
    """Its cell's support; then the rule that rejects it, or else what it runs."""
    matrix, cell = resolver.matrix, target.cell
    selection = Selector(frozenset([cell.op]), {axis: frozenset([value]) for axis, value in cell.coordinates})
    cell_space = resolver.candidates(cell)
    assert cell_space
    lines = [
        target.id,
        *_unimplemented_values(matrix.ops[cell.op], selection),
        *_support(matrix, list(standings(matrix, selection))),
        "",
        *_why_invalid(cell_space, target),
        *_what_runs(resolver, target),
    ]
    return "\n".join(lines).rstrip()


def _indented(lines: Sequence[str]) -> list[str]:
    return [textwrap.indent(line, "  ") for line in lines]


def _folded(matrix: Matrix, cells: Sequence[Cell]) -> list[str]:
    # An op with no axis has one cell, and nothing to call it by but the op's name.
    return [product.text or product.op for product in products.fold(cells, products.columns_of(matrix))]


def _unimplemented_values(op: Op, selection: Selector) -> Iterator[str]:
    for axis, wanted in selection.values.items():
        if axis not in op.values:
            yield f"\nIt has no {axis} axis."
        elif missing := sorted(wanted - set(op.values[axis])):
            listed = ", ".join(op.values[axis])
            yield f"\nNot implemented: {', '.join(missing)}. Its {axis} list at {op.location} has {listed}."


def _support(matrix: Matrix, selected: Sequence[Standing]) -> Iterator[str]:
    """Cells with the same reasons are shown together, the supported ones first."""
    cells_by_reasons: defaultdict[tuple[bool, tuple[str, ...]], list[Cell]] = defaultdict(list)
    for standing in selected:
        cells_by_reasons[not standing.supported, tuple(_reasons(matrix, standing))].append(standing.cell)
    for (is_off, reasons), cells in sorted(cells_by_reasons.items()):
        yield f"\n{'Not supported' if is_off else 'Supported'}, {count(len(cells), 'cell')}:"
        yield from _indented([*_folded(matrix, cells), *_indented(reasons)])


def _reasons(matrix: Matrix, standing: Standing) -> Iterator[str]:
    for cause in standing.causes:
        yield f"{cause.label} ({cause.location}): {cause.text}"
    if standing.supported:
        for note in standing.needs:
            yield f"to build, pass {build_options(note)} (note {note.name}, {note.location})"
        if standing.state:
            yield f"state {standing.state}: {matrix.states[standing.state].meaning}"


def _rules_of_space(resolver: Resolver, cells: Sequence[Cell]) -> list[str]:
    """How many candidates each rule removes over these cells of one op, and which cells are left empty."""
    matrix, space = resolver.matrix, resolver.space(cells[0].op)
    if space is None:
        return [f"Back end {resolver.backend} has no space for it, so nothing is built."]
    valid = 0
    removed: Counter[str] = Counter()
    empty_cells: defaultdict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        cell_space = resolver.candidates(cell)
        assert cell_space
        valid += cell_space.count()
        for rule, candidates in cell_space.removed():
            removed[rule.name] += candidates
        if emptying_rule := cell_space.emptying_rule():
            why = f"{emptying_rule.name}."
            for gap in matrix.gaps_of(resolver.backend, cell):
                why += f" Known gap: {gap.reason}"
            empty_cells[why].append(cell)

    rows = [[removed[rule.name], rule.name, rule.location, rule.reason] for rule in space.rules]
    details = [table(["removed", "rule, in order", "at", "reason"], rows, markdown=False)] if rows else []
    for why, group in empty_cells.items():
        for text in _folded(matrix, group):
            details.append(f"No valid target in {text}: emptied by {why}")
    totals = f"{count(valid, 'valid target')} of {valid + removed.total():,} candidates"
    heading = f"Back end {resolver.backend}, space {space.name} ({space.location}): {totals}"
    return [heading, *_indented(details)]


def _why_invalid(cell_space: CellSpace, target: Target) -> Iterator[str]:
    """Nothing, for a valid target."""
    location = cell_space.binding.space.location
    for name, value in target.params.items():
        if value not in cell_space.params[name]:
            listed = ", ".join(map(spell, cell_space.params[name][:_MOST_VALUES_LISTED]))
            yield f"Not in the space ({location}): {name}={spell(value)}. It lists {listed}."
    if rule := cell_space.rejecting(target.params):
        yield f"Rejected by the rule {rule.name} ({rule.location}): {rule.reason}"
        for key, formula in [("when:", rule.when), ("require:", rule.formula)]:
            if formula:
                yield f"  {key:8} {formula.text}"
                yield f"  {'here:':8} {_filled_in(formula, cell_space.binding, target.params)}"


def _what_runs(resolver: Resolver, target: Target) -> Iterator[str]:
    """Nothing, for a target that is not valid or not supported, since it gets no job."""
    work = make_jobs(resolver, [target])
    for job in work.jobs:
        yield f"Valid. It runs {count(len(job.problems), 'problem')}:"
        for problem in job.problems:
            case = f" {json.dumps(problem.case)}" if problem.case else ""
            yield f"  {problem.name or 'its one problem'}{case}"
        for expectation in job.expectations:
            yield f"Its machine code is held to {expectation.name}: {expectation.reason}"
        for failure in work.known_failures.get(target.id, ()):
            why = f"{failure.reason} {failure.link}".strip()
            yield f"Known failure {failure.name} ({failure.location}): {why}"


def _filled_in(formula: Formula, binding: Binding, point: Mapping[str, Scalar]) -> str:
    """The text with a value in place of each name. Tables keep their names."""

    def value(match: re.Match[str]) -> str:
        if (term := binding.space.terms.get(match[0])) is None:
            return match[0]
        outcome = evaluate(binding.node(term), columns_of([point]))
        # A name keeps its place where it has no value at this point, or stands for a whole table.
        [result] = outcome.to_list((1,))
        if outcome.first_fault() or isinstance(result, LookupTable):
            return match[0]
        return spell(result) if isinstance(result, bool) else repr(result)

    return _WORD.sub(value, formula.text)
