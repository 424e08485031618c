"""Small helpers for text that programs print and that people read."""

from __future__ import annotations

import re

__all__ = ["count", "printable", "without_colour"]

# A control sequence, or an operating-system command such as the links that compilers put round a flag.
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
_NOT_XML = re.compile("[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def without_colour(text: str) -> str:
    return _TERMINAL_CODES.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """Without colours, and without the characters that XML cannot hold."""
    return _NOT_XML.sub("\ufffd", without_colour(text).replace("\r\n", "\n"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
