"""Axes, the names that their values go by, and selections of cells."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.model.targets import Cell, Target, spell

__all__ = ["EVERYTHING", "Axis", "Codes", "Names", "Overrides", "Selector", "Value", "any_matches", "any_op"]

Overrides = Mapping[str, Mapping[str, Mapping[str, Any]]]
"""Attributes by axis and value."""


class Names:
    """Finds a thing by its name or an alias, in any letter case."""

    def __init__(self, kind: str, aliases: Mapping[str, Iterable[str]]) -> None:
        self.kind = kind
        self._names = set(aliases)
        self._spellings = {alias for others in aliases.values() for alias in others} | self._names
        self._meanings: dict[str, set[str]] = {}
        for name, others in aliases.items():
            for spelling in (name, *others):
                self._meanings.setdefault(spelling.lower(), set()).add(name)

    def __contains__(self, word: str) -> bool:
        return word.strip().lower() in self._meanings

    def find(self, word: str, location: Location | None = None) -> str:
        if word in self._names:
            return str(word)
        meanings = sorted(self._meanings.get(word.strip().lower(), ()))
        if len(meanings) > 1:
            raise InputError(f"{self.kind} {word!r} could mean {' or '.join(meanings)}", location)
        if not meanings:
            raise InputError(unknown(self.kind, word, self._names, self._spellings), location)
        return meanings[0]


@dataclass(frozen=True, slots=True)
class Value:
    name: str
    label: str
    """Its column's heading."""
    attributes: Mapping[str, Any]
    location: Location
    code: int | None = None
    """A number that programs rely on, and that therefore may never change."""
    supported_ops: frozenset[str] = field(default=frozenset(), compare=False)
    """For a value that is `like` another: the ops that its `supported` switches on."""


@dataclass(frozen=True, slots=True)
class Codes:
    """How an axis's numeric codes are laid out."""

    prefix: str
    mask: int | None
    reserved: Mapping[str, int]
    """Codes that no value may take, by name."""
    location: Location


@dataclass(frozen=True, slots=True)
class Axis:
    name: str
    values: Mapping[str, Value]
    names: Names
    location: Location
    is_device: bool = False
    codes: Codes | None = None

    def find(self, word: str, location: Location | None = None) -> str:
        """A value's name. A device may carry feature flags after a colon, as ROCm prints it."""
        if self.is_device and word not in self.names:
            word = word.partition(":")[0]
        return self.names.find(word, location)


@dataclass(frozen=True, slots=True)
class Selector:
    """The cells of some ops (None: of all) that have one of the given values on each given axis."""

    ops: frozenset[str] | None = None
    values: Mapping[str, frozenset[str]] = field(default_factory=dict)
    location: Location | None = field(default=None, compare=False)
    params: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For a filter on targets, the values that each given parameter may have, as ids spell them."""

    def has_op(self, op: str) -> bool:
        return self.ops is None or op in self.ops

    def __str__(self) -> str:
        chosen = {**({} if self.ops is None else {"op": self.ops}), **self.values, **self.params}
        return " ".join(f"{key}={','.join(sorted(values))}" for key, values in sorted(chosen.items()))

    def matches(self, cell: Cell) -> bool:
        return self.has_op(cell.op) and all(cell.get(axis) in chosen for axis, chosen in self.values.items())

    def admits(self, target: Target) -> bool:
        for name, chosen in self.params.items():
            if name not in target.params or spell(target.params[name]) not in chosen:
                return False
        return self.matches(target.cell)


EVERYTHING = Selector()


def any_matches(selectors: Iterable[Selector], cell: Cell) -> bool:
    return any(selector.matches(cell) for selector in selectors)


def any_op(selectors: Iterable[Selector], ops: Collection[str]) -> bool:
    return any(selector.ops is None or not selector.ops.isdisjoint(ops) for selector in selectors)
