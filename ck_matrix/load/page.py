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


def read_page(
    entry: Map, files: Tree, ops: Mapping[str, Op], has_weights: bool, vocabulary: Vocabulary
) -> Page:
    name = entry.text("template", TEMPLATE)
    template = _BARE_TEMPLATE
    with vocabulary.faults.catching():
        if files.has(name):
            template = decode(files.read(name), files.label(name))
        elif "template" in entry:
            raise InputError(f"the template {name!r} does not exist", entry["template"].location)
    tables = {str(key): _read_table(table, ops, vocabulary) for key, table in entry.section("tables").items()}
    # A root that declares no table gets one with every op and axis.
    family = "Family" if any(op.family for op in ops.values()) else None
    whole = PageTable(tuple(vocabulary.axes), tuple(ops), "Op", family, "Weight" if has_weights else None)
    return Page(
        entry.text("output", OUTPUT), template, Location(files.label(name)), tables or {"main": whole}
    )


def _read_table(entry: Map, ops: Mapping[str, Op], vocabulary: Vocabulary) -> PageTable:
    remarks = {}
    for word, section in entry.section("remarks").items():
        for op in vocabulary.find_all(word, vocabulary.ops.find):
            remarks[op] = _by_column(section, vocabulary)
    return PageTable(
        axes=vocabulary.find_all(entry.get("axes"), _axis_names(vocabulary).find) or tuple(vocabulary.axes),
        ops=vocabulary.find_all(entry.get("ops"), vocabulary.ops.find) or tuple(ops),
        op_heading=entry.text("op_heading", "Op"),
        family_heading=entry.text("family_heading") if "family_heading" in entry else None,
        weight_heading=entry.text("weight_heading") if "weight_heading" in entry else None,
        detail_columns=tuple(map(str, items_of(entry.get("detail_columns")))),
        marks={str(mark): str(text) for mark, text in entry.section("marks").items()},
        headings=_by_column(entry.section("headings"), vocabulary),
        remarks=remarks,
    )


def _axis_names(vocabulary: Vocabulary) -> Names:
    return Names("axis", dict.fromkeys(vocabulary.axes, ()))


def _by_column(section: Map, vocabulary: Vocabulary) -> dict[Column, str]:
    """Read texts that are filed by axis and then by value."""
    by_column = {}
    for axis_word, texts in section.items():
        # Given one word, find_all gives its name, or reports it and gives nothing.
        for axis in vocabulary.find_all(axis_word, _axis_names(vocabulary).find):
            for value_word, text in texts.items():
                for value in vocabulary.find_all(value_word, vocabulary.axes[axis].find):
                    by_column[axis, value] = str(text)
    return by_column
