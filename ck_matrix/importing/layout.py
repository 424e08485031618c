"""The entry under `page.tables` that makes a table look as it did."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ck_matrix.importing.columns import Table
from ck_matrix.importing.grouping import Axes
from ck_matrix.importing.rows import detail_key
from ck_matrix.importing.sheet import Row
from ck_matrix.importing.symbols import BLANK, Symbols
from ck_matrix.model.page import MARK_PLACE, Column
from ck_matrix.render.inline import to_text
from ck_matrix.render.text import escape

__all__ = ["table_layout"]


def table_layout(
    table: Table, columns: Mapping[int, Column], rows: Mapping[str, Row], axes: Axes, all_ops: Sequence[str]
) -> dict[str, Any]:
    """`axes` and `ops` are left out where they would list everything, so that later additions show up."""
    own_axes = list(dict.fromkeys(axis for axis, _ in columns.values()))
    header = table.grid.header
    spellings = _spellings((row[at] for row in rows.values() for at in columns), axes.symbols)
    headings = {column: header[at] for at, column in columns.items() if _has_markup(header[at])}
    remarks = {
        op: _by_axis({column: _remark(row[at], spellings, axes.symbols) for at, column in columns.items()})
        for op, row in rows.items()
    }
    titles = {"family_heading": table.family, "op_heading": table.op, "weight_heading": table.weight}
    optional = {
        "axes": own_axes if own_axes != list(axes.labels) else None,
        "ops": list(rows) if list(rows) != list(all_ops) else None,
        "detail_columns": [detail_key(table, at) for at in table.others],
        "marks": {mark: text for mark, text in spellings.items() if mark != BLANK and text != escape(mark)},
        "headings": _by_axis(headings),
        "remarks": {op: own for op, own in remarks.items() if own},
    }
    return {key: table.heading(at) for key, at in titles.items() if at is not None} | {
        key: value for key, value in optional.items() if value
    }


def _has_markup(markdown: str) -> bool:
    return markdown != escape(to_text(markdown)).replace("\\|", "|")


def _spellings(cells: Iterable[str], symbols: Symbols) -> dict[str, str]:
    """How the table writes each mark: with the words that always go with it, or in its commonest form."""
    texts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    bare: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        if reading := symbols.read(cell):
            texts[reading.mark][cell] += 1
            bare[reading.mark][escape(reading.spelling)] += 1
    return {
        mark: min(own) if len(own) == 1 and _is_wording(min(own)) else bare[mark].most_common(1)[0][0]
        for mark, own in texts.items()
    }


def _is_wording(cell: str) -> bool:
    return not _has_markup(cell) and cell.partition(" ")[2].isalpha()


def _remark(cell: str, spellings: Mapping[str, str], symbols: Symbols) -> str:
    reading = symbols.read(cell)
    if reading is None:
        return cell
    spelling = escape(reading.spelling)
    if reading.mark == BLANK or cell in (spellings[reading.mark], spelling) or spelling not in cell:
        return ""
    return cell.replace(spelling, MARK_PLACE)


def _by_axis(texts: Mapping[Column, str]) -> dict[str, dict[str, str]]:
    nested: dict[str, dict[str, str]] = {}
    for (axis, value), text in texts.items():
        if text:
            nested.setdefault(axis, {})[value] = text
    return nested
