"""Read the page's layout and its prose."""

from __future__ import annotations

from collections.abc import Mapping

from ck_matrix.errors import InputError, Location
from ck_matrix.files import Tree, decode
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map, items_of
from ck_matrix.model.axes import Names
from ck_matrix.model.matrix import Op
from ck_matrix.model.page import Column, Page, PageTable

__all__ = ["OUTPUT", "TEMPLATE", "read_page"]

OUTPUT = "reports/operation_support_matrix.md"
TEMPLATE = "matrix/page.md"
_BARE_TEMPLATE = "<!-- ck-matrix: table -->\n\n<!-- ck-matrix: notes -->\n"


def read_page(entry: Map, files: Tree, ops: Mapping[str, Op], has_weights: bool, words: Vocabulary) -> Page:
    name = entry.text("template", TEMPLATE)
    template = _BARE_TEMPLATE
    with words.faults.catching():
        if files.has(name):
            template = decode(files.read(name), files.label(name))
        elif "template" in entry:
            raise InputError(f"the template {name!r} does not exist", entry["template"].location)
    tables = {str(key): _read_table(table, ops, words) for key, table in entry.section("tables").items()}
    family = "Family" if any(op.family for op in ops.values()) else None
    whole = PageTable(tuple(words.axes), tuple(ops), "Op", family, "Weight" if has_weights else None)
    return Page(
        entry.text("output", OUTPUT), template, Location(files.label(name)), tables or {"main": whole}
    )


def _read_table(entry: Map, ops: Mapping[str, Op], words: Vocabulary) -> PageTable:
    return PageTable(
        axes=words.find_all(entry.get("axes"), _axis_names(words).find) or tuple(words.axes),
        ops=words.find_all(entry.get("ops"), words.ops.find) or tuple(ops),
        op_heading=entry.text("op_heading", "Op"),
        family_heading=entry.text("family_heading") if "family_heading" in entry else None,
        weight_heading=entry.text("weight_heading") if "weight_heading" in entry else None,
        detail_columns=tuple(map(str, items_of(entry.get("detail_columns")))),
        marks={str(mark): str(text) for mark, text in entry.section("marks").items()},
        headings=_by_column(entry.section("headings"), words),
        remarks={
            op: _by_column(section, words)
            for word, section in entry.section("remarks").items()
            for op in words.find_all(word, words.ops.find)
        },
    )


def _axis_names(words: Vocabulary) -> Names:
    return Names("axis", dict.fromkeys(words.axes, ()))


def _by_column(section: Map, words: Vocabulary) -> dict[Column, str]:
    return {
        (axis, value): str(text)
        for axis_word, texts in section.items()
        for axis in words.find_all(axis_word, _axis_names(words).find)
        for word, text in texts.items()
        for value in words.find_all(word, words.axes[axis].find)
    }
