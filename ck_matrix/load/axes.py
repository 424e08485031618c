"""Read the axes, and what refers to them: lists of values, selectors, overrides."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ck_matrix.errors import Location, unknown
from ck_matrix.load.document import Map, Text, frozen, items_of
from ck_matrix.load.likes import Heir, extend_overrides, extend_selector
from ck_matrix.load.schema import matrix_schema
from ck_matrix.load.validate import Faults
from ck_matrix.model.axes import Axis, Codes, Names, Overrides, Selector, Value
from ck_matrix.model.results import Result

__all__ = ["RESERVED", "Vocabulary", "read_axes"]

_OP_KEYS = matrix_schema({})["properties"]["ops"]["additionalProperties"]["properties"]
RESERVED = frozenset([*_OP_KEYS, *Result.__match_args__[1:], "op", "id", "params", "reason", "true", "false"])
"""An axis is a key of ops and of plan and result records, so it cannot share a name with their own keys."""


def read_axes(section: Map, faults: Faults) -> dict[str, Axis]:
    axes: dict[str, Axis] = {}
    device_axes = []
    for name, entry in section.items():
        if name in RESERVED or not name.isidentifier():
            cause = "is taken" if name in RESERVED else "must be letters, digits and _"
            faults.add(f"the axis name {name!r} {cause}; choose another", name.location)
            continue
        if entry.flag("device"):
            device_axes.append(name)
            if len(device_axes) > 1:
                message = f"only one axis can be the device, and {device_axes[0]} is"
                faults.add(message, entry["device"].location)
        axes[str(name)] = _read_axis(name, entry, faults)
    return axes


def _read_axis(name: Text, entry: Map, faults: Faults) -> Axis:
    # `values` is a mapping from names to details, or a plain list of names.
    listed = entry.get("values") or Map()
    entries = listed.items() if isinstance(listed, Map) else [(key, Map()) for key in listed]
    values, aliases = {}, {}
    for key, details in entries:
        if key in values:
            faults.add(f"{key!r} is listed twice", key.location)
        attributes = {}
        for attribute, node in details.items():
            if attribute not in ("label", "aliases"):
                attributes[str(attribute)] = frozen(node)
        label = details.text("label", key)
        code = details["code"].number if "code" in details else None
        values[str(key)] = Value(str(key), label, attributes, key.location, code)
        aliases[str(key)] = [label, *map(str, items_of(details.get("aliases")))]
    codes = _read_codes(entry["codes"], name) if "codes" in entry else None
    return Axis(str(name), values, Names(name, aliases), name.location, entry.flag("device"), codes)


def _read_codes(entry: Map, axis: str) -> Codes:
    mask = entry["mask"].number if "mask" in entry else None
    reserved = {str(name): code.number for name, code in entry.section("reserved").items()}
    return Codes(entry.text("prefix", axis), mask, reserved, entry.location)


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """Turns the words of a file into the names of ops and values, and reports those that it cannot."""

    axes: Mapping[str, Axis]
    ops: Names
    faults: Faults
    heirs: Sequence[Heir] = ()
    """The values that are `like` another."""

    def find_all(self, words: Any, find: Callable[[str, Location], str]) -> tuple[str, ...]:
        """The names that one word or a list of words stand for, in the order written."""
        found: dict[str, None] = {}
        for word in items_of(words):
            with self.faults.catching():
                name = find(word, word.location)
                if name in found:
                    self.faults.add(f"{name!r} is listed twice", word.location)
                found[name] = None
        return tuple(found)

    def values(self, entry: Map) -> dict[str, tuple[str, ...]]:
        """The lists under the keys of `entry` that are axes."""
        values = {}
        for name, axis in self.axes.items():
            if name in entry:
                values[name] = self.find_all(entry[name], axis.find)
        return values

    def selectors(
        self, node: Any, ops: Iterable[str] | None = None, *, with_heirs: bool = True
    ) -> tuple[Selector, ...]:
        """Read one selector or a list of them. One that names no op is for `ops`."""
        selectors = []
        for entry in items_of(node):
            if not entry:
                self.faults.add("a selection of cells needs an op or an axis", entry.location)
            chosen = self.find_all(entry["op"], self.ops.find) if "op" in entry else ops
            values = {axis: frozenset(names) for axis, names in self.values(entry).items()}
            selector = Selector(None if chosen is None else frozenset(chosen), values, entry.location)
            selectors += extend_selector(selector, self.heirs if with_heirs else (), self.faults)
        return tuple(selectors)

    def overrides(self, section: Map) -> Overrides:
        """Read an `attributes` section: by axis, then by value, the attributes to override."""
        overrides: dict[str, dict[str, Any]] = {}
        for axis, by_value in section.items():
            if axis not in self.axes:
                self.faults.add(unknown("axis", axis, self.axes), axis.location)
                continue
            for word, attributes in by_value.items():
                for value in self.find_all(word, self.axes[axis].find):
                    overrides.setdefault(str(axis), {})[value] = dict(frozen(attributes))
        extend_overrides(overrides, self.heirs)
        return overrides
