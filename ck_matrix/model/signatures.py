"""What failures of one cause have in common: their status, and their message without its particulars.

Known failures and the history store signatures, so the way in which they are made must not change.
"""

from __future__ import annotations

import re

from ck_matrix.model.results import Result, Status
from ck_matrix.model.targets import Target
from ck_matrix.text import without_colour

__all__ = ["signature", "signature_of", "telling_line"]

_LONGEST = 160
_COMPLAINT = re.compile(r"^.*?(?:error:|Error:|Assertion).*\w.*", re.MULTILINE)
_FOLDERS = re.compile(r"(?<![\w.])(?:\.{0,2}/[\w.+@=-]+)+/")
_WORD = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*e[-+]?\d+|\d+\.\d+|nan\b|inf\b)|\w+")
_PARTICULAR = re.compile(r"\d|^-?(?:nan|inf)$")
_LIST = re.compile(r"#(?:[\s,x:]+#)+")
_CHOICES = re.compile(r"\b\w+=#(?:,\w+=#)+")


def telling_line(error: str) -> str:
    """The first line that complains, or else the first line."""
    lines = without_colour(error[:8000]).strip().splitlines() or [""]
    return next((line for line in lines if _COMPLAINT.match(line[:400])), lines[0])[:400].strip()


def signature(result: Result) -> str:
    """That of the target's worst problem, or of its failed build."""
    return signature_of(result.target, result.status, result.error)


def signature_of(target: Target, status: Status, error: str) -> str:
    """Folders are dropped. Numbers, words with a digit and the target's own values become `#`."""
    short_op = target.cell.op.rpartition("/")[2]
    values = {short_op, *target.cell.values.values(), *target.params.values(), "true", "false"}

    def mask(word: re.Match[str]) -> str:
        return "#" if word[0] in values or _PARTICULAR.search(word[0]) else word[0]

    line = _FOLDERS.sub("", telling_line(error.replace(target.id, "#")))
    line = _LIST.sub("#", _CHOICES.sub("#", _WORD.sub(mask, line)))
    return f"{status}: {' '.join(line.split())}"[:_LONGEST].rstrip(": ")
