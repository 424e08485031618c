"""Finds the GPUs of this machine, and says what is amiss where one is present but cannot be used."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from ck_matrix.backends.protocol import Device
from ck_matrix.backends.triton.cards import Card
from ck_matrix.errors import InputError

__all__ = ["GPU_INDEX", "INTERPRETER", "WORKER_ENVIRONMENT", "find_gpus"]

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


def find_gpus() -> list[tuple[Device, Card]]:
    """Every usable GPU. The list is empty only if there is none, or if the user has hidden them all."""
    if any(os.environ.get(name) in ("", "-1") for name in _VISIBILITY):
        return []
    survey = _survey() if importlib.util.find_spec("torch") else None
    if not survey or not survey["gpus"]:
        _insist_on_absence(survey)
        return []
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        raise _unusable("A", "Triton needs a C compiler to launch kernels", "Install gcc or clang, or set CC")
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        raise _unusable("A", "Triton needs Python.h to launch kernels", "Install Python's development files")
    gpus = []
    for index, gpu in enumerate(survey["gpus"]):
        card = Card(**gpu["card"])
        environment = {GPU_INDEX: str(index), "TRITON_INTERPRET": "0", **WORKER_ENVIRONMENT}
        gpus.append((Device(gpu["name"] or card.arch, card.arch, environment), card))
    return gpus


def _survey() -> Any:
    command = [sys.executable, "-c", "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"]
    command.append(str(Path(__file__).with_name("probe.py")))
    mend = "Check the driver with rocm-smi or nvidia-smi, and that PyTorch is built for this GPU"
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise _unusable("A", f"PyTorch did not answer in {_PROBE_SECONDS} s", mend) from None
    if done.returncode:
        raised = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", done.stderr, re.MULTILINE)
        cause = raised[-1] if raised else f"exit status {done.returncode}"
        raise _unusable("A", f"PyTorch failed: {cause}", mend)
    return json.loads(done.stdout.splitlines()[-1])


def _insist_on_absence(survey: Any) -> None:
    """PyTorch has no GPU to offer. Raise if the machine has one all the same."""
    for pattern, (maker, platform) in _DEVICE_NODES.items():
        for node in DEVICE_FOLDER.glob(pattern):
            if not os.access(node, os.R_OK | os.W_OK):
                raise _unusable(maker, f"you may not open {node}", "Join the group that owns that file")
            why = f"{survey['torch']} does not see it" if survey else f"{sys.executable} has no PyTorch"
            raise _unusable(maker, why, f"Install PyTorch for {platform}, with the Triton that it brings")


def _unusable(maker: str, why: str, mend: str) -> InputError:
    return InputError(
        f"{maker} GPU cannot be used: {why}. {mend}; or pass `--set device=interpreter` to run on the CPU."
    )
