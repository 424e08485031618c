"""Sets of source files, as results carry them.

A C++ build reads hundreds of headers, and thousands of builds read the same ones. So equal sets are one
object in memory, and files store each set once, under an id by which the results refer to it.
"""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

__all__ = ["GENERATED", "FileSet"]

GENERATED = "{out}"
"""Stands for the files that a build wrote and then read, whose content is not known afterwards."""


@dataclass(frozen=True, slots=True)
class FileSet:
    id: str
    names: tuple[str, ...] = field(compare=False, repr=False)
    """Sorted, and relative to the code under test: the root, or the back end's checkout."""

    @staticmethod
    def of(names: Iterable[str]) -> FileSet:
        return _shared(tuple(sorted(set(names))))

    def __reduce__(self) -> tuple[Any, ...]:
        # Results from a cluster arrive one by one, and would otherwise each bring a copy.
        return _shared, (self.names,)


@functools.lru_cache(maxsize=4096)
def _shared(names: tuple[str, ...]) -> FileSet:
    return FileSet(hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16], names)
