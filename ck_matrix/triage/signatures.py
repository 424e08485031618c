"""What failures of one cause have in common: their status, and their message without its particulars."""

from __future__ import annotations

import re

from ck_matrix.model.results import Result

__all__ = ["signature", "telling_line"]

_LONGEST = 160
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_COMPLAINT = re.compile(r"^.*?(?:error:|Error:|Assertion).*\w.*", re.MULTILINE)
_FOLDERS = re.compile(r"(?<![\w.])(?:\.{0,2}/[\w.+@=-]+)+/")
_WORD = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*e[-+]?\d+|\d+\.\d+|nan\b|inf\b)|\w+")
_PARTICULAR = re.compile(r"\d|^-?(?:nan|inf)$")
_LIST = re.compile(r"#(?:[\s,x:]+#)+")
_CHOICES = re.compile(r"\b\w+=#(?:,\w+=#)+")


def telling_line(error: str) -> str:
    """The first line that complains, or else the first line."""
    lines = _TERMINAL_CODES.sub("", error[:8000]).strip().splitlines() or [""]
    return next((line for line in lines if _COMPLAINT.match(line[:400])), lines[0])[:400].strip()


def signature(result: Result) -> str:
    """Folders are dropped. Numbers, words with a digit and the target's own values become `#`."""
    target = result.target
    own = {
        target.cell.op.rpartition("/")[2],
        *target.cell.values.values(),
        *target.params.values(),
        "true",
        "false",
    }

    def mask(word: re.Match[str]) -> str:
        return "#" if word[0] in own or _PARTICULAR.search(word[0]) else word[0]

    line = _FOLDERS.sub("", telling_line(result.error.replace(target.id, "#")))
    line = _LIST.sub("#", _CHOICES.sub("#", _WORD.sub(mask, line)))
    return f"{result.status}: {' '.join(line.split())}"[:_LONGEST].rstrip(": ")
