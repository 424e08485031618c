"""Compiles a trial's launches for one kind of GPU, keeps the binaries and reads facts off them."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import get_cache_invalidating_env_vars, ir
from triton.backends.amd.compiler import HIPOptions
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDAOptions
from triton.compiler import ASTSource, CompiledKernel, make_backend

from ck_matrix.backends.triton.arguments import signature_of
from ck_matrix.backends.triton.cards import Card
from ck_matrix.backends.triton.contract import Launch, Trial
from ck_matrix.backends.triton.dependencies import code_digest
from ck_matrix.backends.triton.formats import PORTABLE
from ck_matrix.backends.triton.memory import tensors_of
from ck_matrix.errors import InputError, unknown

__all__ = ["MIXES_UP_GPUS", "Compiler", "facts_of", "load_lazy_parts", "over_limits"]

MIXES_UP_GPUS = tuple(map(int, triton.__version__.split(".")[:2])) < (3, 9)
"""Triton 3.6 keeps the fp8 conversions of the first GPU that a process compiles for, and uses them for all.

So each GPU needs a process of its own. Triton 3.9 does not do this; the versions between are not trusted.
"""
_MOST_THREADS = 1024
_DEFAULT_OPTIONS = {"enable_fp_fusion": True, "sanitize_overflow": False}
"""Triton's default for fusion is about to change. Its overflow checks cost time, and are dropped later."""
_MATRIX_INSTRUCTION = re.compile(r"^\s+(v_(?:s?mfmac?|s?wmmac?)_\w+)", re.MULTILINE)
_KEPT_KERNELS = 16
_latest: dict[Path, Any] = {}
"""Kernels that were loaded lately, so that a target's problems share one copy on the GPU."""


@dataclass(frozen=True, slots=True)
class Compiler:
    """Compiles for `card`."""

    card: Card
    is_native: bool
    """Whether the card is the target's GPU. If not, formats and options that only that has are left out."""
    watch: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext
    """Entered while the kernel's Python code is evaluated, which can read files and variables."""

    @property
    def substitutes(self) -> Mapping[str, str]:
        return {} if self.is_native else PORTABLE

    def differences(self, trial: Trial) -> tuple[str, ...]:
        """How the code for this card differs from that for the target's GPU."""
        if self.is_native:
            return trial.differences
        differences = [f"compiled for {self.card.arch}"]
        dtypes = {tensor.dtype for tensor in tensors_of(trial)}
        for dtype in sorted(dtypes & PORTABLE.keys()):
            differences.append(f"OCP {PORTABLE[dtype]} in place of {dtype}")
        dropped: set[str] = set()
        for launch in trial.launches:
            dropped |= launch.options.keys() - self._options(launch)
        for name in sorted(dropped):
            differences.append(f"without the AMD option {name}")
        return (*differences, *trial.differences)

    def compile(self, launch: Launch, folder: Path | None = None) -> Any:
        """Compile afresh. With a `folder`, keep there what `load` needs."""
        if folder is None:
            with tempfile.TemporaryDirectory() as scratch:
                return self.compile(launch, Path(scratch))
        source = self._source(launch)
        metadata, stages = self._run_stages(source, self._options(launch))
        binary = self._binary(launch, folder)
        binary.write_bytes(stages[binary.suffix[1:]])
        binary.with_suffix(".json").write_text(json.dumps(metadata, default=vars), "utf-8")
        kernel = _open_binary(binary, source)
        kernel.asm["amdgcn"] = stages.get("amdgcn", "")
        return kernel

    def load(self, launch: Launch, folder: Path) -> Any | None:
        """The kernel that `compile` left in `folder` for just such a launch of just this code, if any."""
        binary = self._binary(launch, folder)
        if not binary.exists():
            return None
        if binary not in _latest:
            if len(_latest) >= _KEPT_KERNELS:
                _latest.clear()
            _latest[binary] = _open_binary(binary, self._source(launch))
        return _latest[binary]

    def was_built(self, launch: Launch, folder: Path) -> bool:
        """Whether `folder` has a binary for these types, constants and options, made from whatever code."""
        return any(folder.glob(f"{self._name(launch)}-*"))

    def prepare_launcher(self, kernel: Any) -> None:
        """Triton 3.6 runs a C compiler for each new signature. Do that now, not while holding the GPU."""
        driver = importlib.import_module(f"triton.backends.{self.card.vendor}.driver")
        if not hasattr(driver, "make_launcher"):
            return
        # Workers that start together meet the same signature together. The first to make a folder for it in
        # Triton's cache compiles the launcher, and the others go on. If it fails, the GPU's worker steps in.
        identity = repr([triton.__version__, sys.version, self.card.vendor, *kernel.src.signature.values()])
        claim = Path(
            triton.knobs.cache.dir, f"ck-matrix-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
        )
        try:
            claim.mkdir(parents=True)
        except FileExistsError:
            return
        launcher = driver.HIPLauncher if self.card.vendor == "amd" else driver.CudaLauncher
        launcher(kernel.src, kernel.metadata)

    def _run_stages(
        self, source: Any, given_options: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The metadata, and what each stage of the compiler gave.

        `triton.compile` runs the same stages inside Triton's cache. That would answer for the compiler, write
        out every stage, and take up to a second in each process to hash Triton's own library for its key.
        """
        if self.card.vendor == "amd":
            target = GPUTarget("hip", self.card.arch, self.card.wave_size)
        else:
            target = GPUTarget("cuda", int(self.card.arch.removeprefix("sm_")), self.card.wave_size)
        backend = make_backend(target)
        options = backend.parse_options(given_options)
        metadata = {"hash": "", "target": target, "triton_version": triton.__version__}
        metadata |= vars(options) | get_cache_invalidating_env_vars()
        stages: dict[str, Any] = {}
        backend.add_stages(stages, options, source.language)
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        functions, modules = backend.get_codegen_implementation(options), backend.get_module_map()
        with self.watch():
            code = source.make_ir(target, options, functions, modules, context)
            # LLVM reads these libraries out of Python's sight, so open them here.
            for library in dict(given_options.get("extern_libs") or {}).values():
                Path(library).open("rb").close()
        results = {}
        for name, stage in stages.items():
            code = stage(code, metadata)
            if isinstance(code, str | bytes):  # the earlier forms live only as long as the context
                results[name] = code
        return metadata, results

    def _source(self, launch: Launch) -> Any:
        signature = signature_of(launch, self.substitutes, amd=self.card.vendor == "amd")
        return ASTSource(launch.kernel, signature.types, signature.constants, signature.promises)

    def _options(self, launch: Launch) -> dict[str, Any]:
        # Triton ignores an unknown option. `ir_override` would test a file of IR in place of the kernel.
        allowed = HIPOptions.__dataclass_fields__.keys() - {"ir_override"}
        for name in sorted(launch.options.keys() - allowed):
            raise InputError(unknown("compiler option", name, allowed))
        known = (HIPOptions if self.is_native else CUDAOptions).__dataclass_fields__
        return _DEFAULT_OPTIONS | {name: value for name, value in launch.options.items() if name in known}

    def _name(self, launch: Launch) -> str:
        signature = signature_of(launch, self.substitutes, amd=self.card.vendor == "amd")
        recipe = f"{launch.kernel} {signature} {sorted(self._options(launch).items())}"
        # An object with no repr of its own shows its address, which differs between processes.
        recipe = re.sub(r" at 0x\w+", "", recipe)
        return f"{launch.kernel.__name__}-{self.card.arch}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"

    def _binary(self, launch: Launch, folder: Path) -> Path:
        """The name ends with a digest of the code, so a binary of other code is never taken for it."""
        digest = code_digest(launch.kernel, self._source(launch).constants)[:16]
        return folder / f"{self._name(launch)}-{digest}.{'hsaco' if self.card.vendor == 'amd' else 'cubin'}"


def _open_binary(binary: Path, source: Any) -> Any:
    files = {path.name: str(path) for path in (binary.with_suffix(".json"), binary)}
    return CompiledKernel(source, files, binary.stem)


def load_lazy_parts(cards: Sequence[Card]) -> None:
    """Do what Triton leaves to a process's first compilation, so that children forked later inherit it."""
    for module in ("compiler.code_generator", "language.semantic", "experimental.gluon.language"):
        importlib.import_module(f"triton.{module}")
    for card in cards:
        if card.vendor == "nvidia":  # Triton starts ptxas to ask its version
            nvidia = importlib.import_module("triton.backends.nvidia.compiler")
            nvidia.get_ptxas(int(card.arch.removeprefix("sm_")))


def over_limits(kernel: Any, card: Card) -> str:
    """Why the GPU could not launch the kernel. Triton compiles such kernels without a word."""
    threads = kernel.metadata.num_warps * card.wave_size
    if threads > _MOST_THREADS:
        return f"{kernel.name} needs {threads} threads in a workgroup, and the limit is {_MOST_THREADS}"
    if kernel.metadata.shared > card.lds_bytes:
        return (
            f"{kernel.name} needs {kernel.metadata.shared} bytes of LDS, and {card.arch} has {card.lds_bytes}"
        )
    return ""


def facts_of(kernels: Sequence[Any]) -> dict[str, Any]:
    """The most that any of a target's AMD kernels uses, and their commonest matrix instruction."""
    assembly = "\n".join(kernel.asm["amdgcn"] for kernel in kernels)

    def most(field: str) -> int:
        return max(map(int, re.findall(rf"\.{field}:\s+(\d+)", assembly)))

    instructions = Counter(_MATRIX_INSTRUCTION.findall(assembly))
    return {
        "registers": most("vgpr_count"),
        "scalar_registers": most("sgpr_count"),
        "lds_bytes": max(kernel.metadata.shared for kernel in kernels),
        "spills": most("vgpr_spill_count"),
        "instruction": instructions.most_common(1)[0][0] if instructions else None,
        "code_object": hashlib.sha256(b"".join(kernel.asm["hsaco"] for kernel in kernels)).hexdigest()[:16],
        "compiler": f"Triton {triton.__version__}",
    }
