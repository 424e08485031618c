"""Errors that name the file, the line and the key at fault."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

__all__ = ["Fault", "InputError", "Location", "unknown"]

_MOST_CHOICES_LISTED = 8


@dataclass(frozen=True, slots=True, order=True)
class Location:
    """A place in a file. Line 0 means the file as a whole; `path` is a dotted key path."""

    file: str
    line: int = 0
    path: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Fault:
    """One thing that is wrong with the input."""

    message: str
    location: Location | None = None

    def __str__(self) -> str:
        parts = [str(self.location), self.location.path] if self.location else []
        return ": ".join(filter(None, [*parts, self.message]))


class InputError(Exception):
    """Bad input or usage. It carries every fault found; the command line exits 2."""

    def __init__(self, faults: str | Iterable[Fault], location: Location | None = None) -> None:
        # A fault in something shared is met once for each user of it, and is reported once.
        self.faults = (Fault(faults, location),) if isinstance(faults, str) else tuple(dict.fromkeys(faults))
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


def unknown(kind: str, name: str, choices: Iterable[str], aliases: Iterable[str] = ()) -> str:
    """Say that `name` is no known `kind`, with the nearest spelling or else a short list of choices."""
    listed = sorted(choices)
    message = f"unknown {kind} {name!r}"
    # Choices come last, so that one wins over an alias that differs only in letter case.
    spellings = {choice.lower(): choice for choice in [*sorted(aliases), *listed]}
    if nearest := _nearest(name.lower(), list(spellings)):
        return f"{message}; did you mean {spellings[nearest]!r}?"
    if 0 < len(listed) <= _MOST_CHOICES_LISTED:
        return f"{message}; choose from {', '.join(listed)}"
    return message


def _nearest(name: str, spellings: list[str]) -> str | None:
    # The same words in another order, as in gemm_batched for batched_gemm, are the surest match.
    words = sorted(name.split("_"))
    for spelling in spellings:
        if sorted(spelling.split("_")) == words:
            return spelling
    # difflib takes quadratic time, so it gets only the start of a long name.
    matches = difflib.get_close_matches(name[:200], spellings, n=1)
    return matches[0] if matches else None
