"""A GEMM target in CK's terms: its names, its hash, a config that holds it, and a check of its header."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ck_matrix.backends.process import StepError
from ck_matrix.ck.engine import Engine
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Cell, Scalar, Target, spell

__all__ = [
    "TILE_KEYS",
    "Instance",
    "check_header",
    "check_words",
    "coordinate",
    "covering_config",
    "layout_of",
    "tile_name",
]

TILE_KEYS = (
    *("tile_m", "tile_n", "tile_k"),
    *("warp_m", "warp_n", "warp_k"),
    *("warp_tile_m", "warp_tile_n", "warp_tile_k"),
)
_WORD = re.compile(r"\w[\w-]*", re.ASCII)

# The constants in which CK's generators state a kernel's parameters.
_PARAMS_BY_CONSTANT = {
    "TileM": "tile_m",
    "TileN": "tile_n",
    "TileK": "tile_k",
    "WarpPerBlock_M": "warp_m",
    "WarpPerBlock_N": "warp_n",
    "WarpPerBlock_K": "warp_k",
    "WarpTileM": "warp_tile_m",
    "WarpTileN": "warp_tile_n",
    "WarpTileK": "warp_tile_k",
    "kPadM": "pad_m",
    "kPadN": "pad_n",
    "kPadK": "pad_k",
    "UsePersistentKernel": "persistent",
    "APreshuffleQuant": "a_preshuffle_quant",
    "BPreshuffleQuant": "b_preshuffle_quant",
    "PermuteN": "permute_n",
    "GroupSizeK": "group_size_k",
    "GroupSizeN": "group_size_n",
    "kBlockPerCu": "k_block_per_cu",
}
_CONSTANT = re.compile(r"\bconstexpr\s+[\w:]+\s+(\w+)\s*=\s*(true|false|\d+)\s*;")
_PIPELINE = re.compile(r"\busing GemmPipeline\s*=\s*[\w:]*AgBgCr(Mem|CompV3|CompV4)<")


def coordinate(cell: Cell, axis: str) -> str:
    """The cell's value on one of CK's axes. It goes into file names, so it must be a plain word."""
    value = cell.get(axis)
    if value is None or not _WORD.fullmatch(value):
        raise InputError(f"{cell}: CK needs a plain word on the axis {axis}")
    return value


def check_words(target: Target, names: Iterable[str]) -> None:
    """The same check for the parameters that go into a kernel's name."""
    for name in names:
        if name not in target.params or not _WORD.fullmatch(str(target.params[name])):
            raise InputError(f"{target.cell}: CK needs a number or a plain word for the parameter {name}")


def layout_of(engine: Engine, cell: Cell) -> str:
    """The layout as CK spells it, with a fourth letter where the op has D tensors."""
    return coordinate(cell, "layout") + engine.layout_suffix


def tile_name(params: Mapping[str, Scalar]) -> str:
    """The block tile, the warps of a block and the warp tile, as in `128x128x64_2x2x1_32x32x16`."""
    return "{}x{}x{}_{}x{}x{}_{}x{}x{}".format(*(params[key] for key in TILE_KEYS))


def check_header(header: str, params: Mapping[str, Scalar], generator: str) -> list[str]:
    """Raise `StepError` if a generated header contradicts the target's parameters.

    Returns the switches that are on in the target, and on which the header is silent.
    """
    # One builder uses the same pipeline whichever is asked for.
    for written in _PIPELINE.findall(header):
        if written.lower() != params["pipeline"]:
            raise StepError(
                f"{generator} wrote the pipeline {written}, but the target has {params['pipeline']}"
            )
    stated = set()
    for constant, written in _CONSTANT.findall(header):
        name = _PARAMS_BY_CONSTANT.get(constant)
        if name is None or name not in params:
            continue
        wanted = spell(params[name])
        if written != wanted:
            raise StepError(f"{generator} wrote {constant} = {written}, but the target has {wanted}")
        stated.add(name)
    return [name for name, value in params.items() if value is True and name not in stated]


@dataclass(frozen=True, slots=True)
class Instance:
    """One GEMM kernel of the tile engine."""

    engine: Engine
    dtype: str
    layout: str
    gfx: str
    params: Mapping[str, Scalar]

    @classmethod
    def of(cls, engine: Engine, target: Target) -> Instance:
        # The target wins, so that no other kernel is built in its name.
        params = {**engine.fixed, **target.params}
        check_words(replace(target, params=params), (*TILE_KEYS, *engine.traits))
        cell = target.cell
        dtype, gfx = coordinate(cell, "dtype"), coordinate(cell, "gfx")
        return cls(engine, dtype, layout_of(engine, cell), gfx, params)

    @property
    def tile(self) -> str:
        return tile_name(self.params)

    @property
    def trait(self) -> str:
        fields = []
        for key in self.engine.traits:
            # CK's names spell booleans as Python does: True and False.
            fields.append(self.engine.labels.get(key, "") + str(self.params[key]))
        return "_".join(fields)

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
    def hashed_params(self) -> dict[str, Scalar]:
        """The tile and the traits, under the keys that CK's sampler gives them."""
        params = {}
        for key in (*TILE_KEYS, *self.engine.traits):
            params[self.engine.hashed_as.get(key, key)] = self.params[key]
        return params

    @property
    def hash(self) -> str:
        """CK's `instance_hash`. It does not tell ops, dtypes, layouts or GPUs apart."""
        return hashlib.sha256(json.dumps(self.hashed_params, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def unnamed_params(self) -> tuple[tuple[str, Scalar], ...]:
        """The parameters that are in no name, and of which a config file holds one value only."""
        named = {*TILE_KEYS, *self.engine.traits}
        return tuple(sorted(item for item in self.params.items() if item[0] not in named))


def covering_config(instances: Sequence[Instance], extras: Mapping[str, Scalar]) -> dict[str, Any]:
    """The smallest config whose cross product holds `instances`. They share an engine and unnamed params."""
    engine = instances[0].engine
    config: dict[str, Any] = {"tile_config": {}, "trait_config": {}, **extras}
    # The targets' values win over the extras, which come from a config that may list others.
    config.update(instances[0].unnamed_params)
    for key in (*TILE_KEYS, *engine.traits):
        if key in engine.top_level:
            section = config
        else:
            section = config["tile_config" if key in TILE_KEYS else "trait_config"]
        section[key] = {"values": sorted({instance.params[key] for instance in instances})}
    return config
