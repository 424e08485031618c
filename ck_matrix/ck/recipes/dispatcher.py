"""GEMM through CK's dispatcher: one generated header and one shared library for each target.

CK's Python bridge takes the same steps, but it writes into the checkout and fixes the compiler's path. So the
steps are taken here: generate, compile, link, and hand the library to one of CK's worker scripts.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ck_matrix.backends.process import StepError, execute
from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.checkout import OPS
from ck_matrix.ck.instance import TILE_KEYS, check_header, check_words, coordinate, tile_name
from ck_matrix.ck.recipes.base import SCRIPTS, Recipe
from ck_matrix.ck.toolchain import BuildInputs
from ck_matrix.ck.verdicts import judge_worker
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Job, Problem, Scalar, Target

__all__ = ["VARIANTS", "DispatcherRecipe", "GemmVariant"]

_GENERATOR = "dispatcher/codegen/unified_gemm_codegen.py"
_BRIDGE = "dispatcher/python/gemm_utils.py"
_BINDINGS = "dispatcher/bindings/ctypes"
_REGISTRY_SOURCES = ("dispatcher/src/registry.cpp", "dispatcher/src/dispatcher.cpp")
"""The part of `libck_tile_dispatcher.a` that GEMM uses."""
_WORKERS = OPS / "gemm"
_TRAITS = ("pipeline", "epilogue", "scheduler", "pad_m", "pad_n", "pad_k", "persistent")
_GROUP_COUNT = 3
# The shell only feeds its first argument to the worker's stdin. So the logged command can be repeated.
_WITH_STDIN = ("sh", "-c", 'exec "$@" <<END\n$0\nEND')


@dataclass(frozen=True, slots=True)
class GemmVariant:
    """How one value of the generator's `--variants` departs from plain GEMM."""

    source: str = "gemm_ctypes_lib.cpp"
    worker: str | None = "run_one_gemm_kernel.py"
    """CK's script that runs and verifies it. None where CK's does not verify."""
    suffix: str = ""
    """The end of the kernel's name, as a template over `fusion`."""
    fusion: Mapping[str, Scalar] = field(default_factory=dict)
    """The extra tensors and element-wise ops that are tested. They are chosen so that every tensor counts."""
    uses_registry: bool = True
    refusals: tuple[int, ...] = (-2, -3)
    """The statuses with which its library says that the kernel does not take a problem."""


VARIANTS = {
    # These two go through the registry, where -2 says that no kernel was found.
    "standard": GemmVariant(refusals=(-3,)),
    "preshuffle": GemmVariant(suffix="_preshuffle", refusals=(-3,)),
    "stream_k": GemmVariant(
        "streamk_gemm_ctypes_lib.cpp", "run_one_streamk_gemm_kernel.py", "_streamk", uses_registry=False
    ),
    "grouped": GemmVariant("grouped_gemm_ctypes_lib.cpp", None, "_grouped"),
    "multi_d": GemmVariant(
        "multi_d_gemm_ctypes_lib.cpp",
        "run_one_gemm_multi_d_kernel.py",
        suffix="_multid_{elementwise_ops}_d{num_d_tensors}",
        fusion={"elementwise_ops": "MultiDAdd", "num_d_tensors": 2},
    ),
    "multi_abd": GemmVariant(
        "gemm_multi_abd_ctypes_lib.cpp",
        suffix="_multiabd_a{num_a_tensors}_b{num_b_tensors}_d{num_d_tensors}"
        "_{a_elementwise_op}_{b_elementwise_op}_{cde_elementwise_op}",
        fusion={
            "num_a_tensors": 2,
            "num_b_tensors": 2,
            "num_d_tensors": 2,
            "a_elementwise_op": "AddScale",
            "b_elementwise_op": "AddScale",
            "cde_elementwise_op": "MultiDAdd",
        },
        uses_registry=False,
    ),
}


@dataclass(frozen=True)
class DispatcherRecipe(Recipe):
    variant_name: str
    tolerance: float
    """The largest error allowed, as a share of the largest reference value."""

    @property
    def variant(self) -> GemmVariant:
        return VARIANTS[self.variant_name]

    def required_files(self, job: Job) -> list[Path]:
        self.kernel_name(job.target)  # raises if CK has no name for the target
        files = [self.checkout / _GENERATOR, self.checkout / _BRIDGE, *self._sources()]
        return [*files, self._worker()]

    def kernel_name(self, target: Target) -> str:
        """The name that the generator gives the kernel and its header."""
        params = target.params
        is_stream_k = self.variant_name == "stream_k"
        check_words(target, (*TILE_KEYS, *_TRAITS, *(["reduction_strategy"] if is_stream_k else [])))
        if params.get("permute_n"):
            raise InputError(f"{target.cell}: CK's dispatcher cannot build a kernel with permute_n")
        traits = "_".join(str(params[key]) for key in _TRAITS)
        suffix = self.variant.suffix.format_map(self.variant.fusion)
        # The atomic strategy is the one without a suffix.
        if is_stream_k and params["reduction_strategy"] != "atomic":
            suffix += f"_{params['reduction_strategy']}"
        dtype = coordinate(target.cell, "dtype")
        return f"gemm_{dtype}_{self._layout(target)}_{traits}_{tile_name(params)}{suffix}"

    def build(self, job: Job, folder: Path) -> Built:
        name, inputs = self.kernel_name(job.target), BuildInputs()
        self._write_header(job.target, f"{name}.hpp", folder, inputs)

        binding, *registry = self._sources()
        gfx = coordinate(job.target.cell, "gfx")
        flags = ["-I.", "-DCK_TILE_SINGLE_KERNEL_INCLUDE", f'-DGFX_ARCH="{gfx}"', "-include", f"{name}.hpp"]
        object_files = [self.toolchain.compile(binding, flags, folder, inputs)]
        # With the registry compiled here, no CMake is needed and no static library can be out of date.
        for source in registry:
            object_files.append(self.toolchain.compile(source, [], folder, inputs))
        self.toolchain.link(object_files, f"lib{name}.so", folder)
        return inputs.built(ck_name=name)

    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        name = self.kernel_name(job.target)
        request = {
            "so_path": str(folder.absolute() / f"lib{name}.so"),
            "kernel_name": name,
            "verify": True,
            "verify_tol": self.tolerance,
            **self._problem_request(job.target, problem),
        }
        # The workers find CK's bridge through this variable alone.
        python_path = os.pathsep.join([str((self.checkout / _BRIDGE).parent), str(self.checkout / _WORKERS)])
        worker = ["env", f"GEMM_PYPATH={python_path}", *self.emulator, self.python, str(self._worker())]
        finished = execute([*_WITH_STDIN, json.dumps(request), *worker], scratch)
        return judge_worker(finished, name, self.tolerance, self.variant.refusals)

    def _write_header(self, target: Target, header: str, folder: Path, inputs: BuildInputs) -> None:
        (folder / "config.json").write_text(json.dumps(self._config(target.params), indent=2))
        layout = self._layout(target)
        arguments = [
            *("--output-dir", "."),
            *("--datatype", coordinate(target.cell, "dtype")),
            # For multi_d the generator adds the fourth letter itself.
            *("--layout", layout if self.variant_name == "multi_abd" else layout[:3]),
            *("--gpu-target", coordinate(target.cell, "gfx")),
            *("--config", "config.json"),
            *("--variants", self.variant_name),
        ]
        generator = self.checkout / _GENERATOR
        self.generate(generator, arguments, folder, inputs)
        # The generator leaves out a combination that it rejects, and still exits 0.
        if not (folder / header).is_file():
            raise StepError(f"{generator.name} did not write {header}")
        text = (folder / header).read_text(errors="replace")
        if unconfirmed := check_header(text, target.params, generator.name):
            raise StepError(f"{generator.name} wrote a kernel with no sign of {unconfirmed[0]}")

    def _config(self, params: Mapping[str, Scalar]) -> dict[str, Any]:
        """A config for exactly one kernel. Unlike the tile engine, the generator reads plain lists."""
        config: dict[str, Any] = {
            "tile_config": {key: [params[key]] for key in TILE_KEYS},
            "trait_config": {key: [params[key]] for key in _TRAITS},
            "permute_n": False,
        }
        for operand in "abc":
            config["trait_config"][f"vector_size_{operand}"] = [0]  # the native width
        # Without its section, the generator would use its defaults for the variant.
        if self.variant_name == "stream_k":
            config["streamk_config"] = {"reduction_strategy": [params["reduction_strategy"]]}
        elif self.variant_name == "multi_d":
            config["multi_d_config"] = {key: [value] for key, value in self.variant.fusion.items()}
        elif self.variant_name == "multi_abd":
            config["multi_abd_config"] = dict(self.variant.fusion)
        return config

    def _problem_request(self, target: Target, problem: Problem) -> dict[str, Any]:
        """The keys of a worker's request that depend on the variant."""
        m, n, k = problem.sizes["m"], problem.sizes["n"], problem.sizes["k"]
        if self.variant_name == "grouped":
            dtype = coordinate(target.cell, "dtype")
            return {
                "problem": {"groups": [[m, n, k]] * _GROUP_COUNT},
                "dtype": dtype,
                "layout": self._layout(target),
            }
        request: dict[str, Any] = {"problem": {"M": m, "N": n, "K": k}}
        # Its worker makes the reference from these, and does not read them off the name.
        if self.variant_name == "multi_abd":
            request |= {"layout4": self._layout(target), **self.variant.fusion}
        return request

    def _layout(self, target: Target) -> str:
        """With a fourth letter for the D tensors, which are always row-major."""
        return coordinate(target.cell, "layout") + ("r" if self.variant.fusion else "")

    def _sources(self) -> list[Path]:
        """The variant's binding, then the sources that it is linked with."""
        registry = _REGISTRY_SOURCES if self.variant.uses_registry else ()
        return [self.checkout / name for name in (f"{_BINDINGS}/{self.variant.source}", *registry)]

    def _worker(self) -> Path:
        if self.variant.worker is None:
            return SCRIPTS / "run_grouped_gemm.py"
        return self.checkout / _WORKERS / self.variant.worker
