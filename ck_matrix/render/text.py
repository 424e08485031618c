"""Users' text in Markdown, where it must stay text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ck_matrix.text import count

__all__ = ["code", "count", "escape", "table"]

# An underscore between letters or digits is no emphasis, and op names are full of them.
_SPECIAL = re.compile(
    r"[\\`*\[\]|~$]|_(?![^\W_])|(?<![^\W_])_|^[#+=-]|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )|&(?=#?\w+;)"
)
_NUMBER = re.compile(r"[\d,.%+−\s]*")


def escape(text: str) -> str:
    """One line of Markdown that shows `text`, in prose or in a table."""
    escaped = _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("<", "&lt;").replace(">", "&gt;")


def code(text: str) -> str:
    """A code span, for use outside tables."""
    line = " ".join(text.splitlines())
    # The fence must be longer than any run of backticks inside it.
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], markdown: bool) -> str:
    """Plain text in, a table for a pull request or for a terminal out."""
    from tabulate import tabulate  # slow to import, and many commands print no table

    clean = escape if markdown else lambda text: " ".join(text.split())
    cells = []
    for row in rows:
        cells.append([clean(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row])
    alignments = []
    for column in zip(*cells, strict=True):
        alignments.append("right" if all(map(_NUMBER.fullmatch, column)) else "left")
    return tabulate(
        cells,
        list(map(clean, headers)),
        "pipe" if markdown else "simple",
        disable_numparse=True,  # it would turn "1e5" and "007" into other text
        colalign=alignments or None,
    )
