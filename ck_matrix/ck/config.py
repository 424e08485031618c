"""Read a config file in CK's format, whose lists replace those of the spaces.

A key at any depth that is named like a parameter gives that parameter's values. A list of objects whose keys
are parameters, filed under the values of a cell (as stream-K's `tile_configs.fp16.rcr` is), gives those
parameters point by point.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.files import read_text
from ck_matrix.load.document import Map, Text, compose, plain
from ck_matrix.load.params import in_order, read_values
from ck_matrix.load.schema import config_values_schema
from ck_matrix.load.validate import Faults, validate
from ck_matrix.model.overrides import SpaceOverrides
from ck_matrix.model.spaces import Space
from ck_matrix.model.targets import Scalar, spell

__all__ = ["load_config", "parse_config", "top_level_values"]

# Keys that people write in the hope of choosing cells, and the filter that does.
_FILTERS = {
    **dict.fromkeys(["datatype", "data_type", "dtype"], "--dtype"),
    **dict.fromkeys(["gpu_target", "gpu_targets", "arch", "gfx"], "--gfx"),
    "layout": "--layout",
}
_log = logging.getLogger(__name__)


def load_config(path: Path, spaces: Iterable[Space]) -> SpaceOverrides:
    """Read the file that the user named, with a warning for each key that has no effect on the targets."""
    reader = _Reader(spaces)
    overrides = reader.read(read_text(path), str(path))
    for key in reader.unused_keys:
        _log.warning("%s: the key %r is unused: %s", key.location, str(key), _why_unused(key, reader.params))
    return overrides


def parse_config(text: str, file: str, spaces: Iterable[Space]) -> SpaceOverrides:
    """Read the config that a plan keeps. Its warnings were given when the plan was made."""
    return _Reader(spaces).read(text, file)


def top_level_values(text: str | None) -> dict[str, Scalar]:
    """The single values at the top of a config. Builders read some that are no parameter of a space."""
    content = plain(compose(text or "", "--config", []))
    return {key: value for key, value in content.items() if isinstance(value, str | int | float)}


class _Reader:
    """Walks the file's objects, and gathers what they say about the parameters."""

    def __init__(self, spaces: Iterable[Space]) -> None:
        self.params: set[str] = set()
        for space in spaces:
            self.params.update(space.params)
        self.faults = Faults()
        self.values: dict[str, tuple[Scalar, ...]] = {}
        self.listed: dict[frozenset[str], tuple[Mapping[str, Scalar], ...]] = {}
        self.unused_keys: list[Text] = []

    def read(self, text: str, file: str) -> SpaceOverrides:
        document = compose(text, file, self.faults)
        if isinstance(document, Map):
            self.unused_keys = self._read_group(document, ())
        self.faults.raise_any()
        if not self.values and not self.listed:
            raise InputError("no key here names a parameter of this back end", Location(file))
        return SpaceOverrides(text, self.values, self.listed)

    def _read_group(self, group: Map, path: tuple[str, ...]) -> list[Text]:
        """Returns the outermost keys under which nothing was used."""
        unused = []
        given = Map({key: node for key, node in group.items() if key in self.params})
        validate(given, config_values_schema(), self.faults)
        for key, node in given.items():
            with self.faults.catching():
                self.values[str(key)] = in_order(map(_as_meant, read_values(node)))
            if isinstance(node, Map) and node.get("exclude"):
                unused += [inner_key for inner_key in node if inner_key == "exclude"]

        for key, node in group.items():
            if key in given:
                continue
            # Beside parameters, as in `tile_config`, any other key is taken for a misspelt one.
            if path and given and key != "exclude":
                self.faults.add(unknown("parameter", key, self.params), key.location)
            elif isinstance(node, Map) and node:
                unused_inside = self._read_group(node, (*path, key))
                # For `datatype: {values: ...}` the key to name is `datatype`, not `values`.
                is_all_unused = unused_inside == list(node)
                unused += [key] if is_all_unused else unused_inside
            elif isinstance(node, list) and node and all(map(self._is_point, node)):
                if any(set(point) != set(node[0]) for point in node):
                    self.faults.add("each entry of this list must have the same keys", key.location)
                # The first key only names the section; the others are values of a cell.
                self.listed[frozenset((*path, key)[1:])] = tuple(map(plain, node))
            elif node:
                unused.append(key)
        return unused

    def _is_point(self, item: object) -> bool:
        if not isinstance(item, Map) or not item:
            return False
        return all(key in self.params and isinstance(value, Text) for key, value in item.items())


def _why_unused(key: str, params: Iterable[str]) -> str:
    if key in _FILTERS:
        return f"a config does not choose cells; use {_FILTERS[key]}"
    if key == "exclude":
        return "CK ignores it too; list the `values` that you want"
    return unknown("parameter", key, params)


def _as_meant(value: Scalar) -> Scalar:
    """Programs that write JSON turn 64 into "64" or 64.0, and true into "true"."""
    meant = Text(spell(value)).typed
    return int(meant) if isinstance(meant, float) and meant.is_integer() else meant
