"""The Markdown page. Tables are not padded, so one changed cell changes one line."""

from __future__ import annotations

import functools
import shlex
from collections.abc import Iterable, Mapping, Sequence

from ck_matrix.errors import InputError, unknown
from ck_matrix.model.matrix import Matrix, Note, Op
from ck_matrix.model.page import MARK_PLACE, Column, PageTable
from ck_matrix.model.targets import spell
from ck_matrix.render.inline import harmless, is_web_address
from ck_matrix.render.markers import expand, has_regions, markers_of, update_regions
from ck_matrix.render.marks import (
    SUPPORTED,
    best_marks,
    mark_of,
    partial_columns,
    partial_mark,
    standings_by_op,
)
from ck_matrix.render.problems import KnownProblem, known_problems
from ck_matrix.render.text import code, escape
from ck_matrix.resolve.cells import Standing

__all__ = [
    "PARTIAL_LEGEND",
    "PROBLEMS_HEADER",
    "MarkdownParts",
    "build_options",
    "citing_ops",
    "compact_table",
    "render_markdown",
    "table_name",
    "updated_regions",
]

PARTIAL_LEGEND = "Supported in some combinations only: see the note on the mark, or `ck-matrix explain OP`."
PROBLEMS_HEADER = ("## Known problems", "", "| Where | Back end | Problem | Why |", "|---|---|---|---|")

# A table has a handful of marks and thousands of places for them.
_escape_mark = functools.lru_cache(maxsize=256)(escape)


def render_markdown(matrix: Matrix) -> str:
    """The template with each marker line replaced. The rest of it is copied, never interpreted."""
    return MarkdownParts(matrix).page


def updated_regions(matrix: Matrix, present: str, file: str) -> str | None:
    """A hand-written page with its marked regions renewed, or None where it has none."""
    parts = MarkdownParts(matrix)
    # Regions that the template itself puts on the page are prose like any other.
    if not has_regions(present) or has_regions(parts.page):
        return None
    return update_regions(present, file, lambda words: parts.part(words) if words else parts.page)


def build_options(note: Note) -> str:
    return shlex.join(f"-D{option}={value}" for option, value in note.needs.items())


def citing_ops(matrix: Matrix) -> dict[str, list[str]]:
    """By note."""
    citing: dict[str, list[str]] = {name: [] for name in matrix.notes}
    for op in matrix.ops.values():
        for note in op.notes:
            citing[note].append(op.name)
    return citing


def table_name(matrix: Matrix, words: Sequence[str]) -> str:
    """The table that the words after `table` in a marker ask for."""
    name = " ".join(words) or next(iter(matrix.page.tables))
    if name not in matrix.page.tables:
        raise InputError(unknown("table", name, matrix.page.tables))
    return name


def compact_table(headings: Sequence[str], rows: Iterable[Iterable[str]], left_column: int = 0) -> str:
    """Markdown in, Markdown out."""
    rules = []
    for column, heading in enumerate(headings):
        rules.append("-" * (len(heading) + 2) if column == left_column else f":{'-' * max(len(heading), 1)}:")
    return "\n".join([_row(headings), f"|{'|'.join(rules)}|", *map(_row, rows)])


class MarkdownParts:
    """The generated parts of one matrix's page."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix

    @functools.cached_property
    def page(self) -> str:
        template = self.matrix.page.template
        page = expand(template, self.matrix.page.template_location.file, self.part)
        # A template may choose where the known problems stand, but cannot hide them by saying nothing.
        if ["problems"] not in markers_of(template) and (problems := _problems(self.matrix)):
            return page.rstrip("\n") + f"\n\n{problems}\n"
        return page

    @functools.cached_property
    def _standings(self) -> dict[str, list[Standing]]:
        return standings_by_op(self.matrix)

    def part(self, words: Sequence[str]) -> str:
        """What a marker with these words stands for."""
        matrix = self.matrix
        kind, subject = [*words, "", ""][:2]
        if kind == "table":
            return _marks_table(matrix, matrix.page.tables[table_name(matrix, words[1:])], self._standings)
        if kind == "notes":
            return "\n".join(_note(matrix.notes[name], ops) for name, ops in citing_ops(matrix).items())
        if kind == "problems":
            return _problems(matrix)
        if kind == "attributes":
            return _attributes(matrix, subject, words[2:])
        raise InputError(unknown("part", kind, ["table", "notes", "problems", "attributes"]))


def _row(cells: Iterable[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)


def _in_table(markdown: str) -> str:
    return harmless(markdown).replace("|", "\\|")


def _citations(notes: Iterable[str]) -> str:
    return "".join(f"[{escape(note)}]" for note in notes)


def _marks_table(matrix: Matrix, table: PageTable, standings: Mapping[str, Sequence[Standing]]) -> str:
    columns = []
    value_headings = []
    for axis in table.axes:
        for value in matrix.axes[axis].values.values():
            columns.append((axis, value.name))
            value_headings.append(_in_table(table.headings.get(columns[-1], "")) or escape(value.label))

    rows = []
    has_partial_mark = False
    for name in table.ops:
        op, cells = matrix.ops[name], standings[name]
        partial = partial_columns(cells)
        has_partial_mark |= not partial.keys().isdisjoint(columns)
        if columns:
            shown = _marks_of_row(matrix, table, op, columns, best_marks(matrix, cells), partial)
        else:  # a matrix with no axes, such as one made from a test suite, has one cell for each op
            shown = [" ".join(dict.fromkeys(escape(mark_of(matrix, standing)) for standing in cells))]
        weight = matrix.weights[name].text if name in matrix.weights else ""
        details = [op.details.get(key, "") for key in table.detail_columns]
        rows.append(_framed(table, op.family, [_op_cell(op, table), *shown], weight, details))

    middle = [escape(table.op_heading), *(value_headings or ["Supported"])]
    headings = _framed(
        table, table.family_heading or "", middle, table.weight_heading or "", table.detail_columns
    )
    text = compact_table(headings, rows, left_column=int(table.family_heading is not None))
    return f"{text}\n\n{partial_mark(matrix)} {PARTIAL_LEGEND}" if has_partial_mark else text


def _framed(
    table: PageTable, family: str, middle: list[str], weight: str, details: Iterable[str]
) -> list[str]:
    """A row's name and marks, between whichever columns of plain text the table has."""
    before = [escape(family)] if table.family_heading is not None else []
    after = [escape(weight)] if table.weight_heading is not None else []
    return [*before, *middle, *after, *map(escape, details)]


def _marks_of_row(
    matrix: Matrix,
    table: PageTable,
    op: Op,
    columns: Sequence[Column],
    best: Mapping[Column, str],
    partial: Mapping[Column, Sequence[str]],
) -> list[str]:
    remarks = table.remarks.get(op.name, {})
    shown = []
    for column in columns:
        mark = best.get(column, "")
        if mark == SUPPORTED and column in partial:
            mark = partial_mark(matrix)
        if remark := remarks.get(column):
            remark = remark if MARK_PLACE in remark else f"{MARK_PLACE} {remark}"
            text = _in_table(remark.replace(MARK_PLACE, table.marks.get(mark, escape(mark)))).strip()
        else:
            text = _in_table(table.marks[mark]) if mark in table.marks else _escape_mark(mark)
        shown.append(f"{text} {_citations(partial[column])}" if partial.get(column) else text)
    return shown


def _op_cell(op: Op, table: PageTable) -> str:
    name = _in_table(op.label) if op.label else escape(op.name)
    lines = [f"{name} {_citations(op.notes)}".strip()]
    for key, text in op.details.items():
        if key not in table.detail_columns:
            lines.append(escape(f"{key}: {text}"))
    return "<br>".join(lines)


def _note(note: Note, citing: Sequence[str]) -> str:
    words = [f"- [{escape(note.name)}]"]
    if note.is_markdown:
        words.append(harmless(note.text))
    else:
        if citing:
            words.append(f"**{', '.join(map(escape, citing))}:**")
        words.append(escape(note.text))
        if note.needs:
            words.append(f"Pass {code(build_options(note))}.")
    return " ".join(filter(None, words))


def _problems(matrix: Matrix) -> str:
    """The whole section, or nothing."""
    rows = [_row(_problem_row(problem)) for problem in known_problems(matrix)]
    return "\n".join([*PROBLEMS_HEADER, *rows]) if rows else ""


def _problem_row(problem: KnownProblem) -> list[str]:
    where = escape(problem.where)
    if problem.condition:
        where += "<br>when " + code(problem.condition).replace("|", "\\|")
    link = f"<{problem.link}>" if is_web_address(problem.link) else escape(problem.link)
    why = f"{escape(problem.reason)} {link}".strip()
    return [where, escape(problem.backend or "all"), escape(f"{problem.effect} ({problem.name})"), why]


def _attributes(matrix: Matrix, axis: str, names: Sequence[str]) -> str:
    if axis not in matrix.axes:
        raise InputError(unknown("axis", axis, matrix.axes))
    values = matrix.axes[axis].values.values()
    known: dict[str, None] = {}
    for value in values:
        known.update(dict.fromkeys(value.attributes))
    for name in names:
        if name not in known:
            raise InputError(unknown(f"attribute of {axis}", name, known))
    shown = names or list(known)
    rows = []
    for value in values:
        attributes = [spell(value.attributes.get(name, "")) for name in shown]
        rows.append(map(escape, [value.name, *attributes]))
    return compact_table([escape(axis), *map(escape, shown)], rows)
