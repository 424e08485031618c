"""CSV, and the tab-separated text that a browser or a spreadsheet copies, as a sheet of Markdown."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ck_matrix.errors import InputError, Location
from ck_matrix.importing.sheet import Grid, Row, Sheet
from ck_matrix.importing.symbols import Symbols
from ck_matrix.render.markdown import compact_table
from ck_matrix.render.text import escape

__all__ = ["read_delimited"]

_DELIMITERS = "\t,;|"
_FORMULA_GUARD = re.compile(r"^'(?='*[=+\-@])")
_BULLET = re.compile(r"[•◦▪*-] +")
# A browser copies the lines of a cell as one: `name engine: folder/ example: folder/`.
_JOINED_LINE = re.compile(r" (?=(?:engine|example): |\w{1,40}: [^\s/]*/)")


@dataclass(frozen=True, slots=True)
class _Record:
    row: Row
    last_line: int
    texts: tuple[str, ...]
    """The cells that are not empty, as plain text."""
    has_marks: bool

    @property
    def could_be_header(self) -> bool:
        return len(self.texts) > 1 and not self.has_marks


def read_delimited(text: str, file: str, symbols: Symbols) -> Sheet:
    delimiter = max(_DELIMITERS, key=lambda own: _marks_split_off(text, own, symbols))
    records = list(_records(text, delimiter, file, symbols))
    grids = list(_grids(records))
    taken = {index for grid in grids for index in grid.span}
    lines: list[str | None] = [None] * (text.count("\n") + 1)
    prose = [record for record in records if record.row.line - 1 not in taken]
    # In CSV, a sentence with a comma looks like a row too.
    for width, group in itertools.groupby(prose, lambda own: len(own.texts) if delimiter == "\t" else 0):
        first, *others = group
        if width > 1 and others:
            rows = ([escape(cell) for cell in own.texts] for own in others)
            lines[first.row.line - 1] = compact_table([escape(cell) for cell in first.texts], rows)
        else:
            for record in (first, *others):
                lines[record.row.line - 1] = _sentence(f"{delimiter} ".join(record.texts))
    if text.lower().startswith("sep="):
        lines[0] = None
    return Sheet((*lines, ""), tuple(grids))


def _marks_split_off(text: str, delimiter: str, symbols: Symbols, words_count: bool = True) -> int:
    cells = (cell.strip('" ') for line in text.split("\n", 500)[:500] for cell in line.split(delimiter)[1:])
    return sum(len(cell) < 40 and symbols.is_mark(cell, words_count) for cell in cells)


def _records(text: str, delimiter: str, file: str, symbols: Symbols) -> Iterator[_Record]:
    # A browser does not quote, so between tabs a quotation mark counts only where it encloses a cell.
    unquoted = delimiter == "\t" and not re.search(
        r'(?:^|\t)"(?:[^"]|""){0,2000}"(?:\t|$)', text, re.MULTILINE
    )
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
    )
    words_count = not _marks_split_off(text, delimiter, symbols, words_count=False)
    line = 1
    try:
        for fields in reader:
            texts = [_FORMULA_GUARD.sub("", field.strip()) for field in fields]
            if any(_swallows(field, delimiter, symbols) for field in texts):
                raise csv.Error("a quotation mark is not closed")
            row = Row(line, tuple(map(_cell, texts)))
            filled = tuple(filter(None, texts))
            has_marks = len(filled) > 1 and any(symbols.is_mark(cell, words_count) for cell in row.cells)
            yield _Record(row, reader.line_num, filled, has_marks)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"cannot be read as CSV: {error}", Location(file, line)) from None


def _swallows(field: str, delimiter: str, symbols: Symbols) -> bool:
    return "\n" in field and _marks_split_off(field, delimiter, symbols, words_count=False) > 0


def _cell(text: str) -> str:
    lines = _JOINED_LINE.sub("\n", text).split("\n")
    return "<br>".join(escape(line).replace("\\|", "|") for line in lines if line.strip())


def _sentence(text: str) -> str:
    bullet = _BULLET.match(text)
    return f"- {escape(text[bullet.end() :])}" if bullet else escape(text)


def _grids(records: Sequence[_Record]) -> Iterator[Grid]:
    """A table runs from a header to its last row of marks. A gap and another header start the next one."""
    table: list[_Record] = []
    groups: _Record | None = None
    pending: list[_Record] = []
    for record in records:
        if not record.has_marks:
            pending.append(record)
            continue
        at = _header_among(pending, is_first=not table)
        if at is not None and (not table or pending[at].texts != table[0].texts or _has_prose(pending[:at])):
            if table:
                yield _grid(table, groups)
            groups = pending[at - 1] if at and _groups_columns(pending[at - 1], record) else None
            table, pending = [pending[at]], pending[at + 1 :]
        if table:
            table += [*pending, record]
        pending = []
    if table:
        yield _grid(table + list(itertools.takewhile(lambda own: own.could_be_header, pending)), groups)


def _header_among(pending: Sequence[_Record], is_first: bool) -> int | None:
    """The fullest row, and of equals the last. Below a table it needs a gap before it."""
    gap = 0 if is_first else next((at for at, own in enumerate(pending) if len(own.texts) < 2), len(pending))
    candidates = [at for at in range(gap, len(pending)) if pending[at].could_be_header]
    return max(candidates, key=lambda at: (len(pending[at].texts), at), default=None)


def _has_prose(records: Sequence[_Record]) -> bool:
    return any(record.texts for record in records)


def _groups_columns(above: _Record, first: _Record) -> bool:
    return above.could_be_header and not above.row[0] and len(above.row.cells) <= len(first.row.cells)


def _grid(table: Sequence[_Record], groups: _Record | None) -> Grid:
    header = table[0]
    rows = tuple(record.row for record in table if record.texts and record.texts != header.texts)
    span = range((groups or header).row.line - 1, table[-1].last_line)
    return Grid(header.row, rows, span, groups.row if groups else None)
