"""Read a config file in CK's format, whose lists replace those of the spaces.

A key at any depth that is named like a parameter gives that parameter's values. A list of objects whose keys
are parameters, filed under the values of a cell (as stream-K's `tile_configs.fp16.rcr` is), gives those
parameters point by point.
"""

from __future__ import annotations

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

__all__ = ["load_config", "parse_config"]


def load_config(path: Path, spaces: Iterable[Space]) -> SpaceOverrides:
    return parse_config(read_text(path), str(path), spaces)


def parse_config(text: str, file: str, spaces: Iterable[Space]) -> SpaceOverrides:
    reader = _Reader(spaces)
    document = compose(text, file, reader.faults)
    if isinstance(document, Map):
        reader.read_group(document, ())
    reader.faults.raise_any()
    if not reader.values and not reader.listed:
        raise InputError("no key here names a parameter of this back end", Location(file))
    return SpaceOverrides(text, reader.values, reader.listed)


class _Reader:
    """Walks the file's objects, and gathers what they say about the parameters."""

    def __init__(self, spaces: Iterable[Space]) -> None:
        self.params: set[str] = set()
        for space in spaces:
            self.params.update(space.params)
        self.faults = Faults()
        self.values: dict[str, tuple[Scalar, ...]] = {}
        self.listed: dict[frozenset[str], tuple[Mapping[str, Scalar], ...]] = {}

    def read_group(self, group: Map, path: tuple[str, ...]) -> None:
        given = Map({key: node for key, node in group.items() if key in self.params})
        validate(given, config_values_schema(), self.faults)
        for key, node in given.items():
            with self.faults.catching():
                self.values[str(key)] = in_order(map(_as_meant, read_values(node)))

        for key, node in group.items():
            if key in given:
                continue
            # Beside parameters, as in `tile_config`, any other key is taken for a misspelt one.
            if path and given and key != "exclude":
                self.faults.add(unknown("parameter", key, self.params), key.location)
            elif isinstance(node, Map):
                self.read_group(node, (*path, key))
            elif isinstance(node, list) and node and all(map(self._is_point, node)):
                if any(set(point) != set(node[0]) for point in node):
                    self.faults.add("each entry of this list must have the same keys", key.location)
                # The first key only names the section; the others are values of a cell.
                self.listed[frozenset((*path, key)[1:])] = tuple(map(plain, node))

    def _is_point(self, item: object) -> bool:
        if not isinstance(item, Map) or not item:
            return False
        return all(key in self.params and isinstance(value, Text) for key, value in item.items())


def _as_meant(value: Scalar) -> Scalar:
    """Programs that write JSON turn 64 into "64" or 64.0, and true into "true"."""
    meant = Text(spell(value)).typed
    return int(meant) if isinstance(meant, float) and meant.is_integer() else meant
