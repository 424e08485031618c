"""What each column of a table holds: ops, families, marks, weights or other text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.importing.sheet import Grid
from ck_matrix.importing.symbols import BLANK, Symbols
from ck_matrix.render.inline import to_text

__all__ = ["Table", "find_tables"]

_WEIGHT = re.compile(r"(?<![a-z])weights?$", re.I)
_LEGEND = re.compile(r"marks?|symbols?|icons?|legend|key", re.I)
_FAMILY = re.compile(r"(?<![a-z])(family|group|category|class|kind|section)$", re.I)
_NAME = re.compile(r"(?<![a-z])(op|operation|operator|kernel|feature|function|name|model)s?$", re.I)
_COMMENT = re.compile(r"notes?|comments?|remarks?|description|details", re.I)
_NUMBER = re.compile(r"[\d.,% ]*")


@dataclass(frozen=True, slots=True)
class Table:
    """A grid of marks, with its columns by index."""

    grid: Grid
    op: int
    family: int | None
    weight: int | None
    marks: tuple[int, ...]
    others: tuple[int, ...]

    def heading(self, column: int) -> str:
        return to_text(self.grid.header[column])


def find_tables(grids: Sequence[Grid], symbols: Symbols) -> list[Table]:
    """The grids that hold marks. Yes and no make a column of marks only on a page that has no symbols."""
    for words_count in (False, True):
        if tables := [table for grid in grids if (table := _table(grid, symbols, words_count))]:
            return tables
    return []


def _table(grid: Grid, symbols: Symbols, words_count: bool) -> Table | None:
    headings = [to_text(cell) for cell in grid.header.cells]
    filled = [
        [row[at] for row in grid.rows if not _is_blank(row[at], symbols)] for at in range(len(headings))
    ]
    marks = [at for at, cells in enumerate(filled) if _holds_marks(cells, symbols, words_count)]
    if not marks or (len(marks) == 1 and _LEGEND.fullmatch(headings[marks[0]])):
        return None
    rest = [at for at in range(len(headings)) if at not in marks and (headings[at] or filled[at])]
    weight = next((at for at in reversed(rest) if _WEIGHT.search(headings[at])), None)
    texts = [at for at in rest if at != weight and filled[at]]
    if not texts:
        return None
    op = max(texts, key=lambda at: _likeness_to_names(at, headings[at], filled[at], marks[0]))
    if op > marks[0] and not _NAME.search(headings[op]) and len(marks) == 1:
        return None  # a legend: a mark, then its meaning
    named = [at for at in rest if at not in (op, weight) and _FAMILY.search(headings[at])]
    beside = [at for at in rest if abs(at - op) == 1 and at != weight and _groups(filled[at], at < op, grid)]
    family = next(iter(named + beside), None)
    rest = [at for at in rest if at not in (op, family, weight)]
    # An empty column beside the marks, or any column between them, is a value too.
    unsure = [at for at in rest if headings[at] and not _COMMENT.fullmatch(headings[at])]
    maybe = {at for at in unsure if not filled[at] or marks[0] < at < marks[-1]}
    runs = (set(run) for _, run in itertools.groupby(range(len(headings)), maybe.union(marks).__contains__))
    further = [at for run in runs if not run.isdisjoint(marks) for at in run & maybe]
    others = tuple(at for at in rest if at not in further)
    return Table(grid, op, family, weight, tuple(sorted(marks + further)), others)


def _is_blank(cell: str, symbols: Symbols) -> bool:
    reading = symbols.read(cell)
    return reading is not None and reading.mark == BLANK


def _holds_marks(cells: Sequence[str], symbols: Symbols, words_count: bool) -> bool:
    return any(symbols.is_mark(cell, words_count) for cell in cells) and (
        3 * sum(map(symbols.is_mark, cells)) >= len(cells)
    )


def _groups(cells: Sequence[str], is_before_op: bool, grid: Grid) -> bool:
    if all(_NUMBER.fullmatch(to_text(cell)) for cell in cells):
        return False
    return is_before_op or (len(cells) == len(grid.rows) and 2 * len(set(cells)) <= len(cells))


def _likeness_to_names(at: int, heading: str, cells: Sequence[str], first_mark: int) -> tuple[object, ...]:
    """Names are words, stand before the marks and differ from each other."""
    is_named = bool(_NAME.search(heading))
    are_words = not all(_NUMBER.fullmatch(cell) for cell in cells)
    is_other = bool(_FAMILY.search(heading) or _COMMENT.fullmatch(heading))
    place = at if is_named else -at
    return not is_other, are_words, is_named or at < first_mark, len(set(cells)), is_named, place
