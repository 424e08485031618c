"""The Markdown page. Tables are not padded, so one changed cell changes one line."""

from __future__ import annotations

import functools
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ck_matrix.errors import InputError, unknown
from ck_matrix.model.matrix import Matrix, Note, Op
from ck_matrix.model.page import MARK_PLACE, Column, PageTable
from ck_matrix.model.targets import spell
from ck_matrix.render.inline import harmless
from ck_matrix.render.markers import expand, has_regions, update_regions
from ck_matrix.render.marks import Marks, marks
from ck_matrix.render.text import code, escape

__all__ = ["build_options", "citing_ops", "compact_table", "render_markdown", "updated_regions"]


def render_markdown(matrix: Matrix) -> str:
    """The template with each marker line replaced. The rest of it is copied, never interpreted."""
    return _Parts(matrix).page


def updated_regions(matrix: Matrix, present: str, file: str) -> str | None:
    """A hand-written page with its marked regions renewed, or None where it has none."""
    parts = _Parts(matrix)
    # Regions that the template itself puts on the page are prose like any other.
    if not has_regions(present) or has_regions(parts.page):
        return None
    return update_regions(present, file, lambda words: parts.part(words) if words else parts.page)


def build_options(note: Note) -> str:
    return shlex.join(f"-D{option}={value}" for option, value in note.needs.items())


def citing_ops(matrix: Matrix) -> dict[str, list[str]]:
    """By note."""
    citing = defaultdict(list)
    for op in matrix.ops.values():
        for note in op.notes:
            citing[note].append(op.name)
    return {name: citing[name] for name in matrix.notes}


def compact_table(headings: Sequence[str], rows: Iterable[Iterable[str]], left_column: int = 0) -> str:
    """Markdown in, Markdown out."""
    rules = [
        "-" * (len(heading) + 2) if column == left_column else f":{'-' * max(len(heading), 1)}:"
        for column, heading in enumerate(headings)
    ]
    return "\n".join([_row(headings), f"|{'|'.join(rules)}|", *map(_row, rows)])


class _Parts:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix

    @functools.cached_property
    def page(self) -> str:
        return expand(self.matrix.page.template, self.matrix.page.template_location.file, self.part)

    @functools.cached_property
    def marks(self) -> Marks:
        return marks(self.matrix)

    def part(self, words: Sequence[str]) -> str:
        matrix = self.matrix
        kind, subject = [*words, "", ""][:2]
        if kind == "table":
            name = " ".join(words[1:]) or next(iter(matrix.page.tables))
            if name not in matrix.page.tables:
                raise InputError(unknown("table", name, matrix.page.tables))
            return _marks_table(matrix, matrix.page.tables[name], self.marks)
        if kind == "notes":
            return "\n".join(_note(matrix.notes[name], ops) for name, ops in citing_ops(matrix).items())
        if kind == "attributes":
            return _attributes(matrix, subject, words[2:])
        raise InputError(unknown("part", kind, ["table", "notes", "attributes"]))


def _row(cells: Iterable[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)


def _in_table(markdown: str) -> str:
    return harmless(markdown).replace("|", "\\|")


def _marks_table(matrix: Matrix, table: PageTable, all_marks: Marks) -> str:
    columns = [(axis, value) for axis in table.axes for value in matrix.axes[axis].values]
    escape_once = functools.cache(escape)

    def line(family: str, name: str, middle: Iterable[str], weight: str, details: Iterable[str]) -> list[str]:
        before = [escape(family)] if table.family_heading is not None else []
        after = [escape(weight)] if table.weight_heading is not None else []
        return [*before, name, *middle, *after, *map(escape, details)]

    def heading(column: Column) -> str:
        axis, value = column
        return _in_table(table.headings.get(column, "")) or escape(matrix.axes[axis].values[value].label)

    def cell(op: str, column: Column) -> str:
        mark = all_marks[op].get(column, "")
        shown = _in_table(table.marks[mark]) if mark in table.marks else escape_once(mark)
        if not (remark := table.remarks.get(op, {}).get(column)):
            return shown
        remark = remark if MARK_PLACE in remark else f"{MARK_PLACE} {remark}"
        return _in_table(remark.replace(MARK_PLACE, table.marks.get(mark, escape(mark)))).strip()

    headings = line(
        table.family_heading or "",
        escape(table.op_heading),
        map(heading, columns),
        table.weight_heading or "",
        table.detail_columns,
    )
    rows = (
        line(
            op.family,
            _op_cell(op, table),
            [cell(op.name, column) for column in columns],
            matrix.weights[op.name].text if op.name in matrix.weights else "",
            [op.details.get(key, "") for key in table.detail_columns],
        )
        for op in map(matrix.ops.__getitem__, table.ops)
    )
    return compact_table(headings, rows, left_column=int(table.family_heading is not None))


def _op_cell(op: Op, table: PageTable) -> str:
    name = _in_table(op.label) if op.label else escape(op.name)
    citations = "".join(f"[{escape(note)}]" for note in op.notes)
    details = [
        escape(f"{key}: {text}") for key, text in op.details.items() if key not in table.detail_columns
    ]
    return "<br>".join([f"{name} {citations}".strip(), *details])


def _note(note: Note, citing: Sequence[str]) -> str:
    if note.is_markdown:
        words = [harmless(note.text)]
    else:
        ops = ", ".join(map(escape, citing))
        words = [
            ops and f"**{ops}:**",
            escape(note.text),
            f"Pass {code(build_options(note))}." * bool(note.needs),
        ]
    return " ".join(filter(None, [f"- [{escape(note.name)}]", *words]))


def _attributes(matrix: Matrix, axis: str, names: Sequence[str]) -> str:
    if axis not in matrix.axes:
        raise InputError(unknown("axis", axis, matrix.axes))
    values = matrix.axes[axis].values.values()
    known = list(dict.fromkeys(name for value in values for name in value.attributes))
    for name in names:
        if name not in known:
            raise InputError(unknown(f"attribute of {axis}", name, known))
    shown = names or known
    rows = (
        [escape(spell(text)) for text in (own.name, *(own.attributes.get(n, "") for n in shown))]
        for own in values
    )
    return compact_table([escape(text) for text in (axis, *shown)], rows)
