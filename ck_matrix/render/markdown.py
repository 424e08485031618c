"""The Markdown page. Tables are not padded, so one changed cell changes one line."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence

from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.model.matrix import Matrix, Note, Op
from ck_matrix.model.page import PageTable
from ck_matrix.model.targets import spell
from ck_matrix.render.marks import marks
from ck_matrix.render.text import code, escape

__all__ = ["build_options", "render_markdown"]

_MARKER = re.compile(r"^<!-- ck-matrix:(.*?)-->[ \t]*$", re.MULTILINE)


def render_markdown(matrix: Matrix) -> str:
    """The template with each marker line replaced. The rest of it is copied, never interpreted."""
    template = matrix.page.template

    def part(marker: re.Match[str]) -> str:
        try:
            return _part(matrix, *marker[1].split() or [""])
        except InputError as error:
            line = template.count("\n", 0, marker.start()) + 1
            raise InputError(str(error), Location(matrix.page.template_location.file, line)) from None

    return _MARKER.sub(part, template).rstrip("\n") + "\n"


def build_options(note: Note) -> str:
    return shlex.join(f"-D{option}={value}" for option, value in note.needs.items())


def _part(matrix: Matrix, kind: str, *words: str) -> str:
    if kind == "table":
        name = words[0] if words else next(iter(matrix.page.tables))
        if name not in matrix.page.tables:
            raise InputError(unknown("table", name, matrix.page.tables))
        return _marks_table(matrix, matrix.page.tables[name])
    if kind == "notes":
        return "\n".join(_note(matrix, note) for note in matrix.notes.values())
    if kind == "attributes":
        return _attributes(matrix, words[0] if words else "", words[1:])
    raise InputError(unknown("part", kind, ["table", "notes", "attributes"]))


def _row(cells: Iterable[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)


def _table(headings: Sequence[str], rows: Iterable[Iterable[str]], left_column: int) -> str:
    rules = [
        "-" * (len(heading) + 2) if column == left_column else f":{'-' * max(len(heading), 1)}:"
        for column, heading in enumerate(headings)
    ]
    return "\n".join([_row(headings), f"|{'|'.join(rules)}|", *map(_row, rows)])


def _marks_table(matrix: Matrix, table: PageTable) -> str:
    columns = [(axis, value) for axis in table.axes for value in matrix.axes[axis].values]
    all_marks = marks(matrix)

    def line(family: str, name: str, middle: Iterable[str], weight: str) -> list[str]:
        before = [escape(family)] if table.family_heading is not None else []
        after = [escape(weight)] if table.weight_heading is not None else []
        return [*before, name, *map(escape, middle), *after]

    labels = (matrix.axes[axis].values[value].label for axis, value in columns)
    headings = line(table.family_heading or "", escape(table.op_heading), labels, table.weight_heading or "")
    rows = (
        line(
            matrix.ops[name].family,
            _op_cell(matrix.ops[name]),
            (all_marks[name].get(column, "") for column in columns),
            matrix.weights[name].text if name in matrix.weights else "",
        )
        for name in table.ops
    )
    return _table(headings, rows, left_column=int(table.family_heading is not None))


def _op_cell(op: Op) -> str:
    citations = "".join(f"[{escape(note)}]" for note in op.notes)
    details = [escape(f"{key}: {text}") for key, text in op.details.items()]
    return "<br>".join([f"{escape(op.name)} {citations}".strip(), *details])


def _note(matrix: Matrix, note: Note) -> str:
    citing = ", ".join(escape(op.name) for op in matrix.ops.values() if note.name in op.notes)
    text = note.text.replace("<", "&lt;") if note.is_markdown else escape(note.text)
    options = f"Pass {code(build_options(note))}." if note.needs and not note.is_markdown else ""
    return " ".join(filter(None, [f"- [{escape(note.name)}]", citing and f"**{citing}:**", text, options]))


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
    return _table([escape(text) for text in (axis, *shown)], rows, left_column=0)
