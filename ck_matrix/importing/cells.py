"""The plain grid that every format is read into, and what one of its cells says."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from ck_matrix.render.inline import to_text
from ck_matrix.render.marks import IMPLEMENTED, SUPPORTED
from ck_matrix.render.text import escape

__all__ = ["MIXED", "NO_MARK", "PARTIAL", "CellReader", "Grid", "GridRow", "Reading", "as_cell", "slug"]

PARTIAL = "partial"  # the one further state whose cells count as supported

_BASIC_MARKS = {"supported": SUPPORTED, "unsupported": IMPLEMENTED, "blank": ""}
_SYMBOLS = {
    "supported": "✅ ✔ ✓ ☑ 🟢 🟩 :white_check_mark: :heavy_check_mark:",
    "unsupported": "❌ ✕ ✗ ✘ ✖ ❎ 🔴 🟥 🚫 ⛔ :x: :heavy_multiplication_x:",
    "blank": "➖ ⬜ ⚪",  # noqa: RUF001
    PARTIAL: "🟡 🟠 🟨 🟧 ⚠ :warning:",
    "unknown": "❓ ❔ :question:",
    "planned": "🚧 ⏳ :construction:",
}
_WORDS = {
    "supported": ("yes", "y", "true", "supported"),
    "unsupported": ("no", "n", "false", "unsupported", "not supported"),
    "blank": ("", "-", "--", "–", "—", "n/a", "na", "#n/a", "null", "none", "nan"),
    PARTIAL: ("partial", "partly"),
}
_STATE_OF_SYMBOL = {symbol: state for state, symbols in _SYMBOLS.items() for symbol in symbols.split()}
_STATE_OF_WORD = {word: state for state, words in _WORDS.items() for word in words}
_KNOWN_SYMBOL = re.compile(f"({'|'.join(map(re.escape, _STATE_OF_SYMBOL))})[\ufe0e\ufe0f]?")
_OTHER_SYMBOL = re.compile("([^\\w\\s\ufffd])[\ufe0e\ufe0f]?(?=$| [^\\W_]+$)")
# A word is a mark where a footnote or an aside follows it, as in `Yes [1]`, but not in `No bias`.
_ASIDE = re.compile(r" ?[(\[*†‡¹²³⁰-⁹]|[,;:] |(?<=\w\w)(?: ?\d\d?|\.)$")


@dataclass(frozen=True, slots=True)
class GridRow:
    line: int
    cells: tuple[str, ...]  # Markdown; a row may be shorter or longer than its header

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True, slots=True)
class Grid:
    """A table as the file has it, header included. Nothing in it is interpreted yet."""

    file: str
    rows: list[GridRow]
    markdown: str  # what stays in the page if it holds no marks
    is_spreadsheet: bool = False


@dataclass(frozen=True, slots=True)
class Reading:
    mark: str  # as the matrix shows it: ✅, ❌, "" for a blank, or a further state's own
    spelling: str  # the part of the cell that says so
    state: str = ""
    is_word: bool = False

    @property
    def rank(self) -> int:
        """From best to worst, as the page ranks marks."""
        return {SUPPORTED: 0, IMPLEMENTED: 3, "": 4}.get(self.mark, 1 if self.state == PARTIAL else 2)


MIXED = Reading("±", "", "mixed")  # a cell with two different marks; it keeps its text and claims nothing
NO_MARK = Reading("", "")  # any other text, which counts as blank


class CellReader:
    """`meanings` maps further spellings to supported, unsupported, blank or a state's name."""

    def __init__(self, meanings: Mapping[str, str]) -> None:
        self._given = {text.strip().casefold(): state.strip() for text, state in meanings.items()}
        self.read = functools.cache(self._read)

    def is_mark(self, cell: str) -> bool:
        return bool(self.read(cell).mark)

    def is_symbol(self, cell: str) -> bool:
        return self.is_mark(cell) and not self.read(cell).is_word

    def is_blank(self, cell: str) -> bool:
        return self.read(cell) is not NO_MARK and not self.is_mark(cell)

    def _read(self, cell: str) -> Reading:
        text = to_text(cell)
        if state := self._given.get(text.casefold()):
            return _reading(state, text)
        # Symbols count wherever they stand in the cell, and go before words.
        symbols = list(_KNOWN_SYMBOL.finditer(text))
        other = _OTHER_SYMBOL.match(text)
        if not symbols and other and (unicodedata.category(other[1]) == "So" or text[1:] == "\ufe0f"):
            symbols = [other]
        readings = []
        for match in symbols:
            state = self._given.get(match[0]) or self._given.get(match[1]) or _STATE_OF_SYMBOL.get(match[1])
            readings.append(_reading(state or slug(unicodedata.name(match[1], "other")), match[0], match[1]))
        if readings:
            return readings[0] if len({reading.mark for reading in readings}) == 1 else MIXED
        word = _ASIDE.split(text, maxsplit=1)[0] or text
        state = self._given.get(word.casefold()) or _STATE_OF_WORD.get(word.casefold())
        return _reading(state, word, is_word=True) if state else NO_MARK


def _reading(state: str, spelling: str, symbol: str = "", is_word: bool = False) -> Reading:
    if state in _BASIC_MARKS:
        return Reading(_BASIC_MARKS[state], spelling, "", is_word)
    return Reading(symbol or spelling.casefold(), spelling, state, is_word)


def as_cell(text: str) -> str:
    """The Markdown of a cell that shows `text`. Bars are escaped later, when the table is rendered."""
    return escape(text).replace("\\|", "|")


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
