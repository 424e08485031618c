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
from ck_matrix.resolve.targets import Resolver
from ck_matrix.review import products

__all__ = ["explain_op", "explain_target"]

_WORD = re.compile(r"""'[^']*'|"[^"]*"|[^\W\d][\w.]*""")


def _indented(lines: Sequence[str]) -> list[str]:
    return [textwrap.indent(line, "  ") for line in lines]


def _folded(matrix: Matrix, cells: Sequence[Cell]) -> list[str]:
    return [product.text or product.op for product in products.fold(cells, products.columns_of(matrix))]


def explain_op(matrix: Matrix, op: Op, selection: Selector, resolvers: Sequence[Resolver]) -> str:
    weight = matrix.weights.get(op.name)
    daily = (
        f"weight {weight.text}" if weight else "no weight, so not in the daily run" if matrix.weights else ""
    )
    found = list(standings(matrix, Selector(frozenset([op.name]), selection.values)))
    lines = [", ".join(filter(None, [f"{op.name} ({op.location})", daily])), *_absent(op, selection)]
    lines += _standings(matrix, found)
    supported = [own.cell for own in found if own.supported]
    for resolver in resolvers if supported else ():
        lines += ["", *_space(resolver, supported)]
    return "\n".join(lines)


def _absent(op: Op, selection: Selector) -> Iterator[str]:
    for axis, wanted in selection.values.items():
        if axis not in op.values:
            yield f"\nIt has no {axis} axis."
        elif missing := sorted(wanted - set(op.values[axis])):
            listed = ", ".join(op.values[axis])
            yield f"\nNot implemented: {', '.join(missing)}. Its {axis} list at {op.location} has {listed}."


def _standings(matrix: Matrix, found: Sequence[Standing]) -> Iterator[str]:
    groups: defaultdict[tuple[bool, tuple[str, ...]], list[Cell]] = defaultdict(list)
    for own in found:
        reasons = [f"{cause.label} ({cause.location}): {cause.text}" for cause in own.causes]
        if own.supported:
            reasons += [
                f"to build, pass {build_options(note)} (note {note.name}, {note.location})"
                for note in own.needs
            ]
            reasons += [f"state {own.state}: {matrix.states[own.state].meaning}"] if own.state else []
        groups[not own.supported, tuple(reasons)].append(own.cell)
    for (is_off, why), cells in sorted(groups.items()):
        yield f"\n{'Not supported' if is_off else 'Supported'}, {count(len(cells), 'cell')}:"
        yield from _indented([*_folded(matrix, cells), *_indented(why)])


def _space(resolver: Resolver, cells: Sequence[Cell]) -> list[str]:
    matrix, space = resolver.matrix, resolver.space(cells[0].op)
    if space is None:
        return [f"Back end {resolver.backend} has no space for it, so nothing is built."]
    removed: Counter[str] = Counter()
    emptied: defaultdict[str, list[Cell]] = defaultdict(list)
    valid = 0
    for cell in cells:
        candidates = resolver.candidates(cell)
        assert candidates
        valid += candidates.count()
        removed.update({rule.name: number for rule, number in candidates.removed()})
        if rule := candidates.emptying_rule():
            gaps = matrix.gaps_of(resolver.backend, cell)
            emptied[" ".join([rule.name + ".", *(f"Known gap: {gap.reason}" for gap in gaps)])].append(cell)
    rows = [[removed[rule.name], rule.name, rule.location, rule.reason] for rule in space.rules]
    lines = [table(["removed", "rule, in order", "at", "reason"], rows, markdown=False)] if rows else []
    for why, own in emptied.items():
        lines += [f"No valid target in {text}: emptied by {why}" for text in _folded(matrix, own)]
    totals = f"{count(valid, 'valid target')} of {valid + removed.total():,} candidates"
    return [
        f"Back end {resolver.backend}, space {space.name} ({space.location}): {totals}",
        *_indented(lines),
    ]


def explain_target(resolver: Resolver, target: Target) -> str:
    matrix, cell = resolver.matrix, target.cell
    selection = Selector(frozenset([cell.op]), {axis: frozenset([value]) for axis, value in cell.coordinates})
    found, candidates = list(standings(matrix, selection)), resolver.candidates(cell)
    assert candidates
    lines = [target.id, *_absent(matrix.ops[cell.op], selection), *_standings(matrix, found), ""]
    for name, value in target.params.items():
        if value not in candidates.params[name]:
            listed = ", ".join(map(spell, candidates.params[name][:20]))
            where = candidates.binding.space.location
            lines.append(f"Not in the space ({where}): {name}={spell(value)}. It lists {listed}.")
    if rule := candidates.rejecting(target.params):
        lines.append(f"Rejected by the rule {rule.name} ({rule.location}): {rule.reason}")
        for word, formula in [("when", rule.when), ("require", rule.formula)]:
            if formula:
                filled = _filled_in(formula, candidates.binding, target.params)
                lines += [f"  {word + ':':8} {formula.text}", f"  {'here:':8} {filled}"]
    work = make_jobs(resolver, [target])
    for job in work.jobs:
        lines.append(f"Valid. It runs {count(len(job.problems), 'problem')}:")
        lines += _indented(
            [
                f"{own.name or 'its one problem'} {json.dumps(own.case) if own.case else ''}".strip()
                for own in job.problems
            ]
        )
        lines += [f"Its machine code is held to {own.name}: {own.reason}" for own in job.expectations]
        lines += [
            f"Known failure {own.name} ({own.location}): {own.reason} {own.link}".strip()
            for own in work.known_failures.get(target.id, ())
        ]
    return "\n".join(lines).rstrip()


def _filled_in(formula: Formula, binding: Binding, point: Mapping[str, Scalar]) -> str:
    """The text with a value in place of each name. Tables keep their names."""

    def value(match: re.Match[str]) -> str:
        if (term := binding.space.terms.get(match[0])) is None:
            return match[0]
        outcome = evaluate(binding.node(term), columns_of([point]))
        [result] = outcome.to_list((1,))
        if outcome.first_fault() or isinstance(result, LookupTable):
            return match[0]
        return spell(result) if isinstance(result, bool) else repr(result)

    return _WORD.sub(value, formula.text)
