"""Finds the GPUs of this machine, and says what is amiss where one is present but cannot be used."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from ck_matrix.backends.gfx_override import refuse_gfx_override
from ck_matrix.backends.protocol import Device
from ck_matrix.backends.triton.cards import Card
from ck_matrix.errors import InputError

__all__ = ["GPU_INDEX", "INTERPRETER", "WORKER_ENVIRONMENT", "find_gpus", "torch_failure", "torch_versions"]

GPU_INDEX = "CK_MATRIX_GPU"
"""The environment variable that tells a worker which GPU is its own."""
DEVICE_FOLDER = Path("/dev")

WORKER_ENVIRONMENT = {
    # Workers fill the cores already; threads in the references would only fight over them.
    "OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS", "1"),
    # Keep freed memory. To fault it in again for each target is slow in a virtual machine.
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}
INTERPRETER = Device("interpreter", None, {"TRITON_INTERPRET": "1", **WORKER_ENVIRONMENT}, exclusive=False)

_DEVICE_NODES = {"kfd": ("An AMD", "ROCm"), "nvidia[0-9]*": ("An NVIDIA", "CUDA")}
_VISIBILITY = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_PROBE_SECONDS = 120
_CHECK_DRIVER = "Check the driver with rocm-smi or nvidia-smi, and that PyTorch is built for this GPU"


def find_gpus() -> list[tuple[Device, Card]]:
    """Every usable GPU. The list is empty only if there is none, or if the user has hidden them all."""
    if any(os.environ.get(name) in ("", "-1") for name in _VISIBILITY):
        return []
    found = _ask_for_gpus() if importlib.util.find_spec("torch") else []
    if not found:
        _raise_if_gpu_is_present()
        return []
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        raise _unusable("A", "Triton needs a C compiler to launch kernels", "Install gcc or clang, or set CC")
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        raise _unusable("A", "Triton needs Python.h to launch kernels", "Install Python's development files")
    gpus = []
    for index, gpu in enumerate(found):
        card = Card(**gpu["card"])
        if card.vendor == "amd":
            refuse_gfx_override()
        environment = {GPU_INDEX: str(index), "TRITON_INTERPRET": "0", **WORKER_ENVIRONMENT}
        gpus.append((Device(gpu["name"] or card.arch, card.arch, environment), card))
    return gpus


def torch_versions() -> dict[str, str]:
    """The versions of PyTorch and of the ROCm or CUDA that it is built for, without its slow import."""
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin or not (file := Path(spec.origin).with_name("version.py")).exists():
        return {}
    stated = runpy.run_path(str(file))
    names = {"PyTorch": "__version__", "ROCm": "hip", "CUDA": "cuda"}
    return {name: str(stated[key]) for name, key in names.items() if stated.get(key)}


def torch_failure(cause: str) -> InputError:
    return _unusable("A", f"PyTorch failed: {cause}", _CHECK_DRIVER)


def _ask_for_gpus() -> list[Any]:
    # No build can start before this answers, so NVIDIA's driver is asked directly. A GPU's worker then finds
    # out whether PyTorch can use it, while the first builds run. Where the driver shows no GPU, PyTorch is
    # asked after all, for the sake of its diagnosis. HIP's device record changes between ROCm releases.
    if "CUDA" in torch_versions():
        with contextlib.suppress(InputError):
            if gpus := _probe("cuda"):
                return gpus
    return _probe("torch")


def _probe(source: str) -> list[Any]:
    # As a plain script, it would find this folder's modules in place of those that PyTorch imports.
    command = [sys.executable, "-c", "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"]
    command += [str(Path(__file__).with_name("probe.py")), source]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise torch_failure(f"no answer in {_PROBE_SECONDS} s") from None
    if done.returncode:
        raised = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", done.stderr, re.MULTILINE)
        raise torch_failure(raised[-1] if raised else f"exit status {done.returncode}")
    return list(json.loads(done.stdout.splitlines()[-1]))


def _raise_if_gpu_is_present() -> None:
    """PyTorch has no GPU to offer. If the machine has one all the same, falling back would hide a fault."""
    for pattern, (maker, platform) in _DEVICE_NODES.items():
        for node in DEVICE_FOLDER.glob(pattern):
            if not os.access(node, os.R_OK | os.W_OK):
                raise _unusable(maker, f"you may not open {node}", "Join the group that owns that file")
            why = f"{sys.executable} has no PyTorch"
            if versions := torch_versions():
                built_for = next((name for name in ("ROCm", "CUDA") if name in versions), "the CPU")
                why = f"PyTorch {versions['PyTorch']}, built for {built_for}, does not see it"
            raise _unusable(maker, why, f"Install PyTorch for {platform}, with the Triton that it brings")


def _unusable(maker: str, why: str, remedy: str) -> InputError:
    return InputError(
        f"{maker} GPU cannot be used: {why}. {remedy}; or pass `--set device=interpreter` to run on the CPU."
    )
