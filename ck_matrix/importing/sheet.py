"""A page as lines of Markdown and the tables among them, whatever form it was saved in."""

from __future__ import annotations

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

__all__ = ["Grid", "Row", "Sheet", "read_markdown"]

_BAR = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: tuple[str, ...]
    """Markdown. A row may be shorter or longer than its header."""

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True, slots=True)
class Grid:
    header: Row
    rows: tuple[Row, ...]
    span: range
    """The indices of its lines."""
    groups: Row | None = None
    """A row above the header, as a spreadsheet's merged cells leave it."""


@dataclass(frozen=True, slots=True)
class Sheet:
    lines: tuple[str | None, ...]
    """One for each line of the file; None where that line is to leave no trace."""
    grids: tuple[Grid, ...]


def read_markdown(text: str) -> Sheet:
    """The parser says where the tables are. It drops a row's surplus cells, so the rows are split here."""
    lines = text.split("\n")
    grids = []
    for token in MarkdownIt("commonmark").enable("table").disable("inline").parse(text):
        if token.type == "table_open" and token.map:
            start, end = token.map
            while end > start + 2 and "|" not in lines[end - 1]:  # prose with no blank line before it
                end -= 1
            header, _, *rows = (_row(index + 1, lines[index]) for index in range(start, end))
            grids.append(Grid(header, tuple(rows), range(start, end)))
    return Sheet(tuple(lines), tuple(grids))


def _row(number: int, line: str) -> Row:
    cells = _BAR.split(line.lstrip("> \t").strip().removeprefix("|"))
    if len(cells) > 1 and not cells[-1]:
        cells.pop()
    return Row(number, tuple(cell.replace("\\|", "|").strip() for cell in cells))
