"""A target in CK's terms: its names, its hash and a config file that holds it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ck_matrix.ck.engine import Engine
from ck_matrix.errors import InputError
from ck_matrix.load.document import compose, plain
from ck_matrix.model.targets import Cell, Scalar, Target

__all__ = ["TILE_KEYS", "Instance", "coordinate", "covering_config", "layout_of", "passed_through"]

_TILE_GROUPS = [[f"{group}_{axis}" for axis in "mnk"] for group in ("tile", "warp", "warp_tile")]
TILE_KEYS = tuple(key for group in _TILE_GROUPS for key in group)
_WORD = re.compile(r"\w[\w-]*", re.ASCII)


def coordinate(cell: Cell, axis: str) -> str:
    """The cell's value on one of CK's axes. It goes into file names, so it must be a plain word."""
    value = cell.get(axis)
    if value is None or not _WORD.fullmatch(value):
        raise InputError(f"{cell}: CK needs a plain word on the axis {axis}")
    return value


def layout_of(engine: Engine, cell: Cell) -> str:
    """The layout as CK spells it, with a fourth letter where the op has D tensors."""
    return coordinate(cell, "layout") + engine.layout_suffix


@dataclass(frozen=True, slots=True)
class Instance:
    """One GEMM kernel."""

    engine: Engine
    dtype: str
    layout: str
    gfx: str
    params: Mapping[str, Scalar]

    @classmethod
    def of(cls, engine: Engine, target: Target) -> Instance:
        params = {**target.params, **engine.fixed}
        for key in (*TILE_KEYS, *engine.traits):
            if key not in params or not _WORD.fullmatch(str(params[key])):
                raise InputError(f"{target.cell}: CK needs a number or a plain word for the parameter {key}")
        cell = target.cell
        return cls(
            engine, coordinate(cell, "dtype"), layout_of(engine, cell), coordinate(cell, "gfx"), params
        )

    @property
    def tile(self) -> str:
        return "_".join("x".join(str(self.params[key]) for key in group) for group in _TILE_GROUPS)

    @property
    def trait(self) -> str:
        return "_".join(f"{self.engine.labels.get(key, '')}{self.params[key]}" for key in self.engine.traits)

    @property
    def stem(self) -> str:
        return f"{self.dtype}_{self.layout}_{self.trait}_{self.tile}"

    @property
    def name(self) -> str:
        """The name of CK's CMake target and of its executable."""
        return f"benchmark_{self.engine.id}_{self.stem}"

    @property
    def header(self) -> str:
        return f"{self.engine.header_prefix}{self.stem}.hpp"

    @property
    def hashed(self) -> dict[str, Scalar]:
        """The tile and the traits, under the keys that CK's sampler gives them."""
        renamed = self.engine.hashed_as
        return {renamed.get(key, key): self.params[key] for key in (*TILE_KEYS, *self.engine.traits)}

    @property
    def hash(self) -> str:
        """CK's `instance_hash`. It does not tell ops, dtypes, layouts or GPUs apart."""
        return hashlib.sha256(json.dumps(self.hashed, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def scalars(self) -> tuple[tuple[str, Scalar], ...]:
        """The parameters that are in no name, and of which a config file holds one value only."""
        named = {*TILE_KEYS, *self.engine.traits}
        return tuple(sorted(item for item in self.params.items() if item[0] not in named))


def passed_through(config: str | None) -> dict[str, Scalar]:
    """The single top-level values of a `--config` file. Builders read some that are no parameter of ours."""
    content = plain(compose(config or "", "--config", []))
    return {key: value for key, value in content.items() if isinstance(value, str | int | float)}


def covering_config(instances: Iterable[Instance], extras: Mapping[str, Scalar]) -> dict[str, Any]:
    """The smallest config whose cross product holds `instances`, which share an engine and `scalars`."""
    first, *_ = members = list(instances)
    engine = first.engine

    def values(keys: Iterable[str]) -> dict[str, Any]:
        return {key: {"values": sorted({member.params[key] for member in members})} for key in keys}

    return {
        "tile_config": values(TILE_KEYS),
        "trait_config": values(key for key in engine.traits if key not in engine.top_level),
        **extras,
        **dict(first.scalars),
        **values(engine.top_level),
    }
