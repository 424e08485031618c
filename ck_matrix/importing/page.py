"""Import a page: read it, draft a root, load that root, and compare its marks with the page's."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.files import MemoryTree, decode, read_bytes
from ck_matrix.importing.columns import Table, find_tables
from ck_matrix.importing.delimited import read_delimited
from ck_matrix.importing.draft import Draft, make_draft
from ck_matrix.importing.grouping import Axes
from ck_matrix.importing.sheet import Sheet, read_markdown
from ck_matrix.importing.symbols import Symbols
from ck_matrix.importing.writing import root_files
from ck_matrix.load.matrix import load_matrix
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.page import Column
from ck_matrix.render.marks import IMPLEMENTED, SUPPORTED, marks

__all__ = ["MAX_COLUMNS", "MAX_LINES", "Imported", "import_page", "matrix_of_page"]

MAX_LINES = 20_000
MAX_COLUMNS = 500

_MARKDOWN_RULE = re.compile(r"^(?=.*-)(?=.*\|)[> \t:|-]+$", re.MULTILINE)
_NO_TABLE = (
    f"holds no table of marks such as {SUPPORTED} and {IMPLEMENTED}, with a header above it and a column "
    "of names; --mark can say what other marks mean"
)


@dataclass(frozen=True, slots=True)
class Imported:
    files: Mapping[str, str]
    """The root's files, by name."""
    matrix: Matrix
    unplaced: tuple[Fault, ...]
    """What the page says and the matrix does not."""


def matrix_of_page(path: Path, like: Matrix | None = None) -> Matrix:
    """The matrix that a page shows. Nothing is written. Columns that `like` has get its axes and values."""
    return import_page(path, like=like).matrix


def import_page(
    path: Path,
    axes: Mapping[str, Sequence[str]] | None = None,
    meanings: Mapping[str, str] | None = None,
    like: Matrix | None = None,
) -> Imported:
    """Read Markdown, CSV or tab-separated text, told apart by content."""
    file, symbols = str(path), Symbols(meanings or {})
    text = _text_of(path)
    is_markdown = bool(_MARKDOWN_RULE.search(text))
    sheet = read_markdown(text) if is_markdown else read_delimited(text, file, symbols)
    _check_width(sheet, file)
    tables = find_tables(sheet.grids, symbols)
    if not tables:
        raise InputError(_why_no_table(text), Location(file))
    draft = make_draft(sheet, tables, Axes(file, symbols, axes or {}, _columns_of(like)), is_markdown)
    if not draft.entries:
        raise InputError(draft.unplaced or _NO_TABLE, Location(file))
    files = root_files(draft)
    matrix = load_matrix(MemoryTree(files, source=file))
    unplaced = [*draft.unplaced, *_stray_rows(sheet, tables, file), *_lost_marks(draft, matrix)]
    return Imported(files, matrix, tuple(sorted(unplaced, key=lambda fault: fault.location or Location(""))))


def _text_of(path: Path) -> str:
    content = read_bytes(path)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # a spreadsheet's "Unicode text"
        content = content.decode("utf-16", errors="replace").encode()
    if b"\0" in content:
        raise InputError("not a text file; save the table as CSV in UTF-8", Location(str(path)))
    text = decode(content, str(path))
    if text.count("\n") > MAX_LINES:
        raise InputError(f"past the limit of {MAX_LINES:,} lines", Location(str(path)))
    return text


def _check_width(sheet: Sheet, file: str) -> None:
    for grid in sheet.grids:
        if len(grid.header.cells) > MAX_COLUMNS:
            raise InputError(f"past the limit of {MAX_COLUMNS} columns", Location(file, grid.header.line))


def _why_no_table(text: str) -> str:
    if re.search(r"[,;\t]\?{1,2}[,;\t ]|âœ…", text):
        return "its marks were lost when it was saved in another encoding; save the original as UTF-8"
    return _NO_TABLE


def _columns_of(matrix: Matrix | None) -> dict[str, Column]:
    return {
        spelling.lower(): (axis.name, value.name)
        for axis in (matrix.axes.values() if matrix else ())
        for value in axis.values.values()
        for spelling in (value.name, value.label)
    }


def _stray_rows(sheet: Sheet, tables: Sequence[Table], file: str) -> Iterator[Fault]:
    inside = {index for table in tables for index in table.grid.span}
    for index, line in enumerate(sheet.lines):
        if index not in inside and len(re.findall(f"[|,;] ?[{SUPPORTED}{IMPLEMENTED}]", line or "")) > 1:
            message = "these marks are in no table, so they stay prose; is there a blank line above them?"
            yield Fault(message, Location(file, index + 1))


def _lost_marks(draft: Draft, matrix: Matrix) -> Iterator[Fault]:
    for name, shown in marks(matrix).items():
        entry = draft.entries[name]
        if lost := [
            f"{column[1]} from {reading.mark} to {shown[column]}"
            for column, reading in entry.marks.items()
            if shown[column] != reading.mark
        ]:
            message = f"no cells of {name} give these marks, as another axis has none so good: "
            yield Fault(f"{message}{', '.join(lost)}; --axis can group the columns otherwise", entry.location)
