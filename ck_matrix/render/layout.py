"""Lay out the matrix section of the HTML page as the template lays out the Markdown page."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.page import Column, PageTable
from ck_matrix.model.targets import spell
from ck_matrix.render.inline import prose_to_html, to_text
from ck_matrix.render.markdown import MarkdownParts, table_name
from ck_matrix.render.markers import expand, split_at_markers
from ck_matrix.render.marks import IMPLEMENTED, SUPPORTED

__all__ = ["ColumnHeading", "Layout", "MarksTable", "PagePart", "lay_out"]

_Kind = Literal["prose", "table", "notes", "problems"]

_TITLE = re.compile(r"^# +(.+)\n?", re.MULTILINE)
_PIPE_TABLE = re.compile(r"(?:^\|.*\n?)+", re.MULTILINE)
_LEGEND_ROW = re.compile(rf"^\| *[{SUPPORTED}{IMPLEMENTED}] *\|", re.MULTILINE)
_ENDS_IN_HEADING = re.compile(r"</h\d>\s*$")


@dataclass(frozen=True, slots=True)
class ColumnHeading:
    column: Column
    label: str
    meaning: str
    """The value's name and attributes, for a tooltip."""
    starts_axis: bool


@dataclass(frozen=True, slots=True)
class MarksTable:
    name: str
    spec: PageTable
    headings: Sequence[ColumnHeading]
    has_overall: bool
    """Whether it needs a column for all of an op's cells, because some op has none of its axes."""


@dataclass(frozen=True, slots=True)
class PagePart:
    kind: _Kind
    html: str = ""
    table: MarksTable | None = None
    needs_heading: bool = False


@dataclass(frozen=True, slots=True)
class Layout:
    title: str
    parts: Sequence[PagePart]


def lay_out(matrix: Matrix) -> Layout:
    """The template's prose and parts in its order, then whatever it leaves out. Every op gets a row."""
    passages, markers = _passages(matrix)
    # The template's title moves to the page's header.
    title = _TITLE.search(passages[0])
    passages[0] = _TITLE.sub("", passages[0], count=1)

    parts = []
    unplaced: dict[str, _Kind] = {"problems": "problems", "notes": "notes"}
    # No marker follows the last passage.
    for html, words in zip(prose_to_html(passages), [*markers, [""]], strict=True):
        parts.append(PagePart("prose", html))
        if words[0] == "table":
            name = table_name(matrix, words[1:])
            parts.append(PagePart("table", table=_marks_table(matrix, name, matrix.page.tables[name])))
        elif kind := unplaced.pop(words[0], None):  # notes and problems are link targets, so they stand once
            parts.append(PagePart(kind, needs_heading=not _ENDS_IN_HEADING.search(html)))

    parts += _table_of_other_ops(matrix, parts)
    parts += [PagePart(kind, needs_heading=True) for kind in unplaced.values()]
    return Layout(to_text(title[1]) if title else "Support matrix", parts)


def _passages(matrix: Matrix) -> tuple[list[str], list[list[str]]]:
    """The template's prose, with its tables of attributes, and the markers of the other parts."""
    markdown = MarkdownParts(matrix)

    def check(words: Sequence[str]) -> str:
        return table_name(matrix, words[1:]) if list(words[:1]) == ["table"] else markdown.part(words)

    # A bad marker is reported with its line here, just as for the Markdown page.
    expand(matrix.page.template, matrix.page.template_location.file, check)
    pieces, all_markers = split_at_markers(matrix.page.template)
    pieces = [_PIPE_TABLE.sub(_unless_legend, piece) for piece in pieces]
    passages, markers = pieces[:1], []
    for words, following in zip(all_markers, pieces[1:], strict=True):
        if words[0] == "attributes":
            passages[-1] += f"\n\n{markdown.part(words)}\n\n{following}"
        else:
            markers.append(words)
            passages.append(following)
    return passages, markers


def _unless_legend(table: re.Match[str]) -> str:
    """A table that explains ✅ and ❌ is the Markdown page's legend. The HTML page has its own."""
    return "" if _LEGEND_ROW.search(table[0]) else table[0]


def _table_of_other_ops(matrix: Matrix, parts: Sequence[PagePart]) -> list[PagePart]:
    shown: set[str] = set()
    for part in parts:
        shown.update(part.table.spec.ops if part.table else ())
    others = tuple(op for op in matrix.ops if op not in shown)
    if not others:
        return []
    # The table takes its headings from the page's first, and has only the axes that these ops use.
    used_axes: set[str] = set()
    for op in others:
        used_axes.update(matrix.ops[op].values)
    axes = tuple(filter(used_axes.__contains__, matrix.axes))
    spec = dataclasses.replace(next(iter(matrix.page.tables.values())), ops=others, axes=axes)
    return [PagePart("table", table=_marks_table(matrix, "Other ops", spec), needs_heading=bool(shown))]


def _marks_table(matrix: Matrix, name: str, spec: PageTable) -> MarksTable:
    headings = []
    for axis in spec.axes:
        for place, value in enumerate(matrix.axes[axis].values.values()):
            label = to_text(spec.headings.get((axis, value.name), "")) or value.label
            attributes = ", ".join(f"{key}: {spell(text)}" for key, text in value.attributes.items())
            meaning = f"{value.name} ({attributes})" if attributes else value.name
            headings.append(ColumnHeading((axis, value.name), label, meaning, starts_axis=place == 0))
    has_overall = any(matrix.ops[op].values.keys().isdisjoint(spec.axes) for op in spec.ops)
    return MarksTable(name, spec, headings, has_overall)
