"""Read the page's layout and its prose."""

from __future__ import annotations

from collections.abc import Mapping

from ck_matrix.errors import InputError, Location
from ck_matrix.files import Tree, decode
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map
from ck_matrix.model.axes import Names
from ck_matrix.model.matrix import Op
from ck_matrix.model.page import Page, PageTable

__all__ = ["read_page"]

_OUTPUT = "reports/operation_support_matrix.md"
_TEMPLATE = "matrix/page.md"
_BARE_TEMPLATE = "<!-- ck-matrix: table -->\n\n<!-- ck-matrix: notes -->\n"


def read_page(entry: Map, files: Tree, ops: Mapping[str, Op], has_weights: bool, words: Vocabulary) -> Page:
    name = entry.text("template", _TEMPLATE)
    template = _BARE_TEMPLATE
    with words.faults.catching():
        if files.has(name):
            template = decode(files.read(name), files.label(name))
        elif "template" in entry:
            raise InputError(f"the template {name!r} does not exist", entry["template"].location)
    axis_names = Names("axis", dict.fromkeys(words.axes, ()))
    tables = {
        str(key): PageTable(
            axes=words.find_all(table.get("axes"), axis_names.find) or tuple(words.axes),
            ops=words.find_all(table.get("ops"), words.ops.find) or tuple(ops),
            op_heading=table.text("op_heading", "Op"),
            family_heading=table.text("family_heading") if "family_heading" in table else None,
            weight_heading=table.text("weight_heading") if "weight_heading" in table else None,
        )
        for key, table in entry.section("tables").items()
    }
    family = "Family" if any(op.family for op in ops.values()) else None
    whole = PageTable(tuple(words.axes), tuple(ops), "Op", family, "Weight" if has_weights else None)
    return Page(
        entry.text("output", _OUTPUT), template, Location(files.label(name)), tables or {"main": whole}
    )
