"""CK's 16 GEMM engines, and the files that the stand-in has for each."""

import json
import os
from dataclasses import dataclass, field

FOUR = "rcr;rrr;crr;ccr"
CDNA = "gfx90a;gfx942;gfx950"
QUANT = "gemm/block_scale_gemm"
GROUPED = "gemm/grouped_gemm_quant"


@dataclass(frozen=True)
class Engine:
    directory: str
    dtypes: str
    layouts: str
    gpus: str
    """A list, or a regular expression if it starts with ^."""
    on_request: str = ""
    """Dtypes that the builder takes although they are not defaults."""
    extras: dict = field(default_factory=dict)
    """CMake variable: (builder flag, default)."""


ENGINES = {
    "gemm_universal": Engine(
        "gemm/gemm_universal", "fp8;fp16", FOUR, f"{CDNA};gfx1201;gfx12-generic", "bf16;bf8"
    ),
    "gemm_multi_d": Engine(
        "gemm/gemm_multi_d",
        "fp16",
        "rcrr;rrrr;crrr;ccrr",
        f"{CDNA};gfx12-generic",
        extras={"ELEMENTWISE_FUNCTION": ("elementwise_function", "mul")},
    ),
    "gemm_preshuffle": Engine("gemm/gemm_preshuffle", "fp16;fp8;bf16;bf8", "rcr", f"{CDNA};gfx12-generic"),
    "gemm_streamk": Engine("gemm_streamk", "fp8;fp16", FOUR, "gfx90a;gfx942", "bf16;bf8;fp32;fp64"),
    "batched_gemm": Engine("gemm/batched_gemm", "fp16", "rcr", f"{CDNA};gfx1201"),
    "batched_contraction": Engine(
        "gemm/batched_contraction",
        "fp16",
        "rcr",
        CDNA,
        "bf16;fp32",
        extras={
            **{f"NUM_DIM_{axis.upper()}": (f"num_dim_{axis}", "1") for axis in "gmnk"},
            "NUM_D_TENSORS": ("num_d_tensors", "0"),
            "ELEMENTWISE_FUNCTION": ("elementwise_function", "PassThrough"),
        },
    ),
    "gemm_multi_abd": Engine(
        "gemm/gemm_multi_abd",
        "fp16",
        "rcrr",
        f"{CDNA};gfx1201",
        extras={
            **{f"NUM_{tensor.upper()}_TENSORS": (f"num_{tensor}_tensors", "2") for tensor in "abd"},
            "A_ELEMENTWISE": ("a_elementwise_function", "AddScale"),
            "B_ELEMENTWISE": ("b_elementwise_function", "AddScale"),
            "CDE_ELEMENTWISE": ("cde_elementwise_function", "MultiDAdd"),
        },
    ),
    "grouped_gemm": Engine("gemm/grouped_gemm", "fp16;fp8;bf16;bf8", FOUR, "gfx942;gfx950;gfx12-generic"),
    "gemm_aquant": Engine(f"{QUANT}/gemm_aquant", "fp8;bf8", FOUR, CDNA),
    "gemm_bquant": Engine(f"{QUANT}/gemm_bquant", "fp8;bf8", FOUR, CDNA),
    "gemm_abquant": Engine(f"{QUANT}/gemm_abquant", "fp8;bf8", FOUR, CDNA),
    "gemm_rowcolquant": Engine(f"{QUANT}/gemm_rowcolquant", "fp8;bf8", "rcr", f"{CDNA};gfx1201"),
    "gemm_tensor_quant": Engine(
        f"{QUANT}/gemm_tensor_quant", "fp8;bf8", "rcr", f"{CDNA};gfx1201;gfx12-generic"
    ),
    "grouped_gemm_rowcolquant": Engine(
        f"{GROUPED}/grouped_gemm_rowcolquant", "fp8;bf8", "rcr", "gfx942;gfx950;gfx1201"
    ),
    "grouped_gemm_tensorquant": Engine(
        f"{GROUPED}/grouped_gemm_tensorquant", "fp8;bf8", "rcr", "gfx942;gfx950;gfx1201"
    ),
    "mx_gemm": Engine("gemm/mx_gemm", "fp4;fp8", "rcr", "^gfx950"),
}

CMAKE = """\
set({OP}_DATATYPE "{engine.dtypes}" CACHE STRING "Dtypes (separated by ;)")
set({OP}_LAYOUT "{engine.layouts}" CACHE STRING "Layouts")
set({OP}_CONFIG_FILE "" CACHE STRING "A file in configs/")
{extras}
set(gpus "")
{wanted}
foreach(target IN LISTS SUPPORTED_GPU_TARGETS)
    if(target {test})
        list(APPEND gpus ${{target}})
    endif()
endforeach()
add_instances({op} "${{gpus}}" {flags})
"""

BUILDER = """\
import argparse
import pathlib
import runpy

shared = runpy.run_path(str(pathlib.Path(__file__).parent / "{shared}"))
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--datatype", required=True, choices={dtypes})
parser.add_argument("--layout", required=True, choices={layouts})
{extras}
shared["main"]("{op}", parser)
"""

SOURCE = """\
#include "{op}_profiler.hpp"
{guard}
#include "gemm/gemm_benchmark.hpp"
"""


def default_config(op):
    """A few instances of `op`, some of them invalid."""
    quant = "quant" in op
    tile = {"tile_m": [64, 128], "tile_n": [64], "tile_k": [128, 256], "warp_m": [1, 2], "warp_n": [2, 4]}
    tile |= {
        "warp_k": [1],
        "warp_tile_m": [16, 32],
        "warp_tile_n": [16, 32],
        "warp_tile_k": [16, 32, 64, 128],
    }
    pipeline = {"gemm_preshuffle": "preshufflev2", "mx_gemm": "comp_async"}.get(op, "compv3")
    traits = {"pipeline": [pipeline], "epilogue": ["cshuffle"], "persistent": [False]}
    if op in ("batched_contraction", "gemm_multi_d", "gemm_multi_abd"):
        traits["persistent"].append(True)
    traits["scheduler"] = ["default" if op == "gemm_preshuffle" else "intrawave"]
    traits |= {"pad_m": [False], "pad_n": [False], "pad_k": [False]}
    if op == "gemm_streamk":
        traits["reduction_strategy"] = ["atomic"]
    if op in ("gemm_aquant", "gemm_abquant"):
        traits["a_preshuffle_quant"] = [False]
    if op in ("gemm_bquant", "gemm_abquant"):
        traits["b_preshuffle_quant"] = [False, True]
    return {
        "tile_config": {key: {"values": values} for key, values in tile.items()},
        "trait_config": {key: {"values": values} for key, values in traits.items()},
        "k_block_per_cu": 1,
        **({"group_size_k": 128} if quant else {}),
    }


def write_engine(checkout, op, engine):
    ops = checkout / "tile_engine/ops"
    home = ops / engine.directory
    (home / "configs").mkdir(parents=True)
    (home / "configs/default_config.json").write_text(json.dumps(default_config(op)))
    _register(ops, home)

    pattern = engine.gpus.startswith("^")
    variables = {f"{op.upper()}_{name}": extra for name, extra in engine.extras.items()}
    cmake = CMAKE.format(
        op=op,
        OP=op.upper(),
        engine=engine,
        extras="\n".join(f'set({name} "{value}" CACHE STRING "")' for name, (_, value) in variables.items()),
        wanted="" if pattern else f'set(DESIRED_TARGETS "{engine.gpus}") # not set(DESIRED_TARGETS "gfx908")',
        test=f'MATCHES "{engine.gpus}"' if pattern else "IN_LIST DESIRED_TARGETS",
        flags=" ".join(f"--{flag} ${{{name}}}" for name, (flag, _) in variables.items()),
    )
    (home / "CMakeLists.txt").write_text(cmake)

    builder = BUILDER.format(
        op=op,
        shared=os.path.relpath(ops / "gemm/gemm_instance_builder.py", home),
        dtypes=f"{engine.dtypes};{engine.on_request}".strip(";").split(";"),
        layouts=engine.layouts.split(";"),
        extras="\n".join(f'parser.add_argument("--{flag}", required=True)' for flag, _ in variables.values()),
    )
    (home / f"{op}_instance_builder.py").write_text(builder)

    macro = "GEMM_SINGLE_INSTANCE_HPP" if op == "gemm_streamk" else f"{op.upper()}_SINGLE_INSTANCE_HPP"
    guard = "" if op == "gemm_tensor_quant" else f"#include {macro}"
    (home / f"{op}_benchmark_single.cpp").write_text(SOURCE.format(op=op, guard=guard))
    (home / f"{op}_profiler.hpp").write_text(f"#pragma once\n#define OP_{op.upper()}\n")


def _register(ops, folder):
    """Have each parent's CMake file add the folder below it."""
    while folder != ops:
        listing = (ops.parent if folder.parent == ops else folder.parent) / "CMakeLists.txt"
        line = f"add_subdirectory({folder.relative_to(listing.parent)} EXCLUDE_FROM_ALL)\n"
        text = listing.read_text() if listing.exists() else ""
        listing.write_text(text if line in text else text + line)
        folder = folder.parent
