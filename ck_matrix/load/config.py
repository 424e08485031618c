"""Read a config file in Composable Kernel's format, whose lists replace those of the spaces."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.files import read_text
from ck_matrix.load.document import Map, Text, compose, plain
from ck_matrix.load.params import in_order, read_values
from ck_matrix.load.schema import config_values_schema
from ck_matrix.load.validate import Faults, validate
from ck_matrix.model.spaces import Param, Space
from ck_matrix.model.targets import Cell, Scalar, spell

__all__ = ["Config"]

Point = Mapping[str, Scalar]


@dataclass(frozen=True, slots=True)
class Config:
    """A key at any depth that is named like a parameter gives that parameter's values.

    A list of objects whose keys are parameters, filed under the values of a cell (as stream-K's
    `tile_configs.fp16.rcr` is), gives those parameters point by point, and no rule judges them.
    """

    text: str
    values: Mapping[str, tuple[Scalar, ...]]
    listed: Mapping[frozenset[str], tuple[Point, ...]]

    @classmethod
    def load(cls, path: Path, spaces: Iterable[Space]) -> Config:
        return cls.parse(read_text(path), str(path), spaces)

    @classmethod
    def parse(cls, text: str, file: str, spaces: Iterable[Space]) -> Config:
        params = {name for space in spaces for name in space.params}
        faults = Faults()
        values: dict[str, tuple[Scalar, ...]] = {}
        listed: dict[frozenset[str], tuple[Point, ...]] = {}

        def visit(group: Map, path: tuple[str, ...]) -> None:
            holds_params = bool(path) and any(key in params for key in group)
            own = Map({key: node for key, node in group.items() if key in params})
            validate(own, config_values_schema(), faults)
            for key, node in own.items():
                with faults.catching():
                    values[str(key)] = in_order(map(_as_meant, read_values(node)))
            for key, node in group.items():
                if key in params:
                    continue
                if holds_params and key != "exclude":
                    faults.add(unknown("parameter", key, params), key.location)
                elif isinstance(node, Map):
                    visit(node, (*path, key))
                elif isinstance(node, list) and node and all(_is_point(item, params) for item in node):
                    if any(set(item) != set(node[0]) for item in node):
                        faults.add("each entry of this list must have the same keys", key.location)
                    listed[frozenset((*path, key)[1:])] = tuple(map(plain, node))

        document = compose(text, file, faults)
        if isinstance(document, Map):
            visit(document, ())
        faults.raise_any()
        if not values and not listed:
            raise InputError("no key here names a parameter of this back end", Location(file))
        return cls(text, values, listed)

    def points_of(self, cell: Cell) -> tuple[Point, ...]:
        own = set(cell.values.values())
        return next((points for words, points in self.listed.items() if words <= own), ())

    def applied_to(self, space: Space) -> Space:
        """A parameter that the file leaves out takes its default, or else keeps the space's list."""
        params = {
            name: Param(
                self.values.get(name, own.values if own.default is None else (own.default,)), own.default
            )
            for name, own in space.params.items()
        }
        return dataclasses.replace(space, params=params)


def _is_point(item: object, params: set[str]) -> bool:
    return (
        isinstance(item, Map) and bool(item) and all(k in params and isinstance(item[k], Text) for k in item)
    )


def _as_meant(value: Scalar) -> Scalar:
    """Programs that write JSON turn 64 into "64" or 64.0, and true into "true"."""
    meant = Text(spell(value)).typed
    return int(meant) if isinstance(meant, float) and meant.is_integer() else meant
