"""What a table's cell says."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from ck_matrix.render.inline import to_text
from ck_matrix.render.marks import IMPLEMENTED, SUPPORTED

__all__ = ["BLANK", "PARTIAL", "Reading", "Symbols", "slug"]

BLANK = ""
PARTIAL = "partial"
"""The one further state whose cells count as supported."""

_BASIC = {"supported": SUPPORTED, "unsupported": IMPLEMENTED, "blank": BLANK}
_SYMBOLS = {
    "supported": "✅ ✔ ✓ ☑ 🟢 🟩 :white_check_mark: :heavy_check_mark:",
    "unsupported": "❌ ✗ ✘ ✖ ❎ 🔴 🟥 🚫 ⛔ :x: :heavy_multiplication_x:",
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
_LONE_SYMBOL = re.compile("([^\\w\\s\ufffd])[\ufe0e\ufe0f]?(?=$| [^\\W_]+$)")


@dataclass(frozen=True, slots=True)
class Reading:
    mark: str
    """As the matrix shows it: ✅, ❌, blank, or a further state's own."""
    spelling: str
    """The part of the cell that says so."""
    state: str | None = None
    is_word: bool = False

    @property
    def rank(self) -> int:
        """From best to worst, as the page ranks marks."""
        return 0 if self.mark == SUPPORTED else 3 if not self.state else 1 if self.state == PARTIAL else 2


class Symbols:
    """Reads cells. `meanings` maps further spellings to supported, unsupported, blank or a state's name."""

    def __init__(self, meanings: Mapping[str, str]) -> None:
        self._given = {text.strip().casefold(): state.strip() for text, state in meanings.items()}
        self._seen: dict[str, Reading | None] = {}

    def read(self, markdown: str) -> Reading | None:
        """None for text that is no mark."""
        if markdown not in self._seen:
            self._seen[markdown] = self._read(to_text(markdown))
        return self._seen[markdown]

    def is_mark(self, markdown: str, words_count: bool = True) -> bool:
        reading = self.read(markdown)
        return bool(reading and reading.mark and (words_count or not reading.is_word))

    def _read(self, text: str) -> Reading | None:
        if state := self._given.get(text.casefold()):
            return _reading(state, text)
        if state := _STATE_OF_WORD.get(text.casefold()):
            return _reading(state, text, is_word=True)
        found = {match[1]: match[0] for match in _KNOWN_SYMBOL.finditer(text)}
        if not found and (lone := _LONE_SYMBOL.match(text)) and unicodedata.category(lone[1]) == "So":
            found = {lone[1]: lone[0]}
        if len(found) != 1:
            return None
        [(symbol, spelling)] = found.items()
        if not (text.startswith(spelling) or text.removesuffix(spelling).strip().isalpha()):
            return None
        state = self._given.get(spelling) or self._given.get(symbol) or _STATE_OF_SYMBOL.get(symbol)
        return _reading(state or slug(unicodedata.name(symbol, "other")), spelling, symbol)


def _reading(state: str, spelling: str, symbol: str = "", is_word: bool = False) -> Reading:
    if state in _BASIC:
        return Reading(_BASIC[state], spelling, None, is_word)
    return Reading(symbol or spelling.casefold(), spelling, state, is_word)


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
