"""One row of a table: its op, with name, citations, details and weight, and its marks."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from ck_matrix.errors import Fault, Location
from ck_matrix.importing.columns import Table
from ck_matrix.importing.prose import CITATION
from ck_matrix.importing.sheet import Row
from ck_matrix.importing.symbols import Reading, Symbols
from ck_matrix.model.page import Column
from ck_matrix.render.inline import to_text
from ck_matrix.render.text import escape

__all__ = ["Entry", "RowReader", "detail_key"]

_LONGEST_NAME = 160
_BREAK = re.compile(r"<br ?/?>", re.I)
_CITATIONS = re.compile(rf"(?:{CITATION.pattern},? ?){{1,50}}$")
_LINK = re.compile(r"(?<!\\)\]\(")
_DETAIL = re.compile(r"([^:]{1,40}): (.+)")
_WEIGHT = re.compile(r"\+?((?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:e[-+]?\d{1,2})?) ?(%?)", re.I | re.A)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(slots=True)
class Entry:
    """What the page says about one op."""

    name: str
    location: Location
    label: str = ""
    family: str = ""
    notes: list[str] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)
    weight: str | None = None
    """A JSON number."""
    marks: dict[Column, Reading] = field(default_factory=dict)
    """Blanks have no entry."""


def detail_key(table: Table, column: int) -> str:
    return table.heading(column) or f"column {column + 1}"


@dataclass(frozen=True, slots=True)
class RowReader:
    file: str
    symbols: Symbols
    footnotes: Collection[str]
    unplaced: list[Fault]

    def read(self, row: Row, table: Table, columns: Mapping[int, Column]) -> Entry | None:
        entry = Entry("", Location(self.file, row.line))
        self._read_name(row[table.op], entry)
        readings = {at: self.symbols.read(row[at]) for at in columns}
        entry.marks = {columns[at]: own for at, own in readings.items() if own and own.mark}
        strange = [at for at, own in readings.items() if own is None]
        if not entry.name or (strange and not entry.marks):
            if any(row.cells):
                self._report(f"the row has no {'marks' if entry.name else 'name'}, so it is left out", entry)
            return None
        if len(entry.name) > _LONGEST_NAME:
            self._report(
                f"the name is past the limit of {_LONGEST_NAME} characters, so the row is left out", entry
            )
            return None
        for at in strange:
            where = f"{to_text(row[at])[:60]!r} under {table.heading(at)}"
            self._report(
                f"{where} is no mark, so the cell counts as blank; --mark can say what it means", entry
            )
        if surplus := [cell for cell in row.cells[len(table.grid.header.cells) :] if cell]:
            self._report(f"{to_text(surplus[0])[:60]!r} lies beyond the last heading and is left out", entry)
        entry.details |= {detail_key(table, at): text for at in table.others if (text := to_text(row[at]))}
        if table.family is not None:
            entry.family = to_text(row[table.family])
        if table.weight is not None:
            self._read_weight(row[table.weight], entry)
        return entry

    def _report(self, message: str, entry: Entry) -> None:
        self.unplaced.append(Fault(message, entry.location))

    def _read_name(self, cell: str, entry: Entry) -> None:
        first, *lines = (line.strip() for line in _BREAK.split(cell))
        name, dangling = first, []
        if (tail := _CITATIONS.search(first)) and tail.start():
            cited = list(dict.fromkeys(CITATION.findall(tail[0])))
            if all(note in self.footnotes or note.isdecimal() for note in cited):
                name = first[: tail.start()].rstrip()
                entry.notes = [note for note in cited if note in self.footnotes]
                dangling = [f"[{note}]" for note in cited if note not in self.footnotes]
        if dangling:
            self._report(
                f"the page has no footnote {''.join(dangling)}; the citation stays in the label", entry
            )
        entry.name = to_text(name)
        label = [f"{name} {''.join(dangling)}".strip()]
        for line in filter(None, lines):
            detail = _DETAIL.fullmatch(to_text(line))
            if detail and detail[1] not in entry.details and not _LINK.search(line):
                entry.details[detail[1]] = detail[2]
            else:
                label.append(line)
        if label != [escape(entry.name).replace("\\|", "|")]:
            entry.label = "<br>".join(label)

    def _read_weight(self, cell: str, entry: Entry) -> None:
        text, reading = unicodedata.normalize("NFKC", to_text(cell)), self.symbols.read(cell)
        if reading and not reading.mark:
            return
        match = _WEIGHT.fullmatch(text)
        if not match or _MAYBE_THOUSANDS.fullmatch(match[1]):
            self._report(f"the weight {text[:60]!r} is left out; write a number such as 0.25", entry)
        else:
            entry.weight = format(_number(match), "f")


def _number(match: re.Match[str]) -> Decimal:
    return Decimal(match[1].replace(",", ".")).scaleb(-2 if match[2] else 0)
