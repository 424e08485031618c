"""How large a root may be.

Aliases, ranges, inheritance and selections each let a small file stand for a large matrix. So besides the
limits on single things, one allowance covers the root as a whole, with all of those written out.
"""

from __future__ import annotations

from ck_matrix.errors import InputError, Location

__all__ = [
    "MAX_BACKENDS",
    "MAX_CELLS",
    "MAX_ENTRIES",
    "MAX_FILES",
    "NODE_ENTRIES",
    "Allowance",
    "TooLargeError",
]

MAX_FILES = 10_000
MAX_CELLS = 200_000
MAX_BACKENDS = 32
MAX_ENTRIES = 10_000_000
NODE_ENTRIES = 10
"""What a value in a file counts as, since it carries its place."""


class TooLargeError(InputError):
    """It ends the loading at once."""


class Allowance:
    def __init__(self) -> None:
        self._left = MAX_ENTRIES

    def spend(self, entries: int, location: Location) -> None:
        self._left -= entries
        if self._left < 0:
            what = "with aliases, ranges, inheritance and selections written out"
            raise TooLargeError(f"the root is past the limit of {MAX_ENTRIES:,} entries, {what}", location)
