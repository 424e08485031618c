"""Compiles a trial's launches for one kind of GPU, keeps the binaries and reads facts off them."""

from __future__ import annotations

import hashlib
import importlib
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import triton
import triton.compiler.code_generator  # once, before any child is forked
from triton.backends.amd.compiler import HIPOptions
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDAOptions
from triton.compiler import ASTSource, CompiledKernel

from ck_matrix.backends.triton.arguments import signature_of
from ck_matrix.backends.triton.cards import Card
from ck_matrix.backends.triton.contract import Launch, Trial
from ck_matrix.backends.triton.formats import PORTABLE
from ck_matrix.backends.triton.memory import tensors_in
from ck_matrix.errors import InputError, unknown

__all__ = ["MIXES_UP_GPUS", "Compiler", "facts_of", "over_limits"]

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
    """Compiles for `card`. Unless that is the target's `own`, what only the own GPU has is left out."""

    card: Card
    own: bool

    @property
    def substitutes(self) -> Mapping[str, str]:
        return {} if self.own else PORTABLE

    def differences(self, trial: Trial) -> tuple[str, ...]:
        """How the code for this card differs from that for the target's own GPU."""
        if self.own:
            return trial.differences
        tensors = tensors_in(argument for launch in trial.launches for argument in launch.arguments)
        replaced = {tensor.dtype for tensor in tensors} & set(PORTABLE)
        dropped = {
            name for launch in trial.launches for name in launch.options.keys() - self._options(launch)
        }
        return (
            f"compiled for {self.card.arch}",
            *(f"OCP {PORTABLE[dtype]} in place of {dtype}" for dtype in sorted(replaced)),
            *(f"without the AMD option {name}" for name in sorted(dropped)),
            *trial.differences,
        )

    def compile(self, launch: Launch, folder: Path | None = None) -> Any:
        """Compile afresh. With a `folder`, keep there what `load` needs."""
        amd = self.card.vendor == "amd"
        arch = self.card.arch if amd else int(self.card.arch.removeprefix("sm_"))
        target = GPUTarget("hip" if amd else "cuda", arch, self.card.wave_size)
        # Triton always writes to its cache. A passing one can neither grow nor answer for the compiler.
        # Nor does it need a key, for which Triton would hash its own library and start ptxas.
        with (
            tempfile.TemporaryDirectory(dir=folder) as cache,
            triton.knobs.cache.scope(),
            mock.patch("triton.compiler.compiler.get_cache_key", return_value="", create=True),
        ):
            triton.knobs.cache.dir = cache
            kernel = triton.compile(self._source(launch), target, self._options(launch))
            if folder:
                for path in self._files(launch, folder):
                    shutil.copyfile(next(Path(cache).glob(f"*/[!_]*{path.suffix}")), path)
        return kernel

    def load(self, launch: Launch, folder: Path) -> Any | None:
        """The kernel that `compile` left in `folder` for just such a launch, if any."""
        files = self._files(launch, folder)
        if not all(path.exists() for path in files):
            return None
        if files[0] not in _latest:
            if len(_latest) >= _KEPT_KERNELS:
                _latest.clear()
            group = {path.name: str(path) for path in files}
            _latest[files[0]] = CompiledKernel(self._source(launch), group, files[0].stem)
        return _latest[files[0]]

    def prepare_launcher(self, kernel: Any) -> None:
        """Triton 3.6 runs a C compiler for each new signature. Do that now, not while holding the GPU."""
        driver = importlib.import_module(f"triton.backends.{self.card.vendor}.driver")
        if hasattr(driver, "make_launcher"):
            launcher = driver.HIPLauncher if self.card.vendor == "amd" else driver.CudaLauncher
            launcher(kernel.src, kernel.metadata)

    def _source(self, launch: Launch) -> Any:
        signature = signature_of(launch, self.substitutes, amd=self.card.vendor == "amd")
        return ASTSource(launch.kernel, signature.types, signature.constants, signature.promises)

    def _options(self, launch: Launch) -> dict[str, Any]:
        for name in launch.options.keys() - HIPOptions.__dataclass_fields__:  # Triton would ignore it
            raise InputError(unknown("compiler option", name, HIPOptions.__dataclass_fields__))
        known = (HIPOptions if self.own else CUDAOptions).__dataclass_fields__
        return _DEFAULT_OPTIONS | {name: value for name, value in launch.options.items() if name in known}

    def _files(self, launch: Launch, folder: Path) -> list[Path]:
        # Triton's own hash will not do: in 3.6 it depends on what the process has compiled before.
        signature = signature_of(launch, self.substitutes, amd=self.card.vendor == "amd")
        recipe = f"{launch.kernel} {signature} {sorted(self._options(launch).items())}"
        stem = f"{launch.kernel.__name__}-{self.card.arch}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
        return [
            folder / f"{stem}.{suffix}"
            for suffix in ("json", "hsaco" if self.card.vendor == "amd" else "cubin")
        ]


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
