"""The devices that a matrix or the command line declares, and the GPUs that the vendors' tools show."""

from __future__ import annotations

import dataclasses
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ck_matrix.backends import rocm
from ck_matrix.backends.process import execute
from ck_matrix.backends.protocol import Context, Device
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.axes import Axis
from ck_matrix.model.targets import spell

__all__ = ["DEVICE_FAULT", "HOST", "declared_devices", "detect_gpus", "on_axis"]

HOST = Device("host", None, exclusive=False)

DEVICE_FAULT = re.compile(
    r"(CUDA|HIP) error|Triton Error \[(CUDA|HIP)\]|(cuda|hip)Error[A-Z]|CUDA_ERROR_|illegal memory access"
    r"|device-side assert|STATUS_EXECUTION_FAILED|HSA_STATUS_ERROR|Memory access fault|OutOfMemoryError"
)
"""After one of these, every later case of the process may fail in the same way."""

_KEYS = ("arch", "name", "environment")
_SHAPE = "`devices` is a list of {arch, name, environment}, in which arch is required"


def declared_devices(context: Context, settings: Mapping[str, Any]) -> list[Device]:
    """Those of `--set device=A,B`, else of the setting `devices`, else the host."""
    if "device" in context.options:
        archs = [
            _arch(context, word.strip(), "--set device") for word in context.options["device"].split(",")
        ]
        # The same arch twice means two devices, which results must be able to tell apart.
        names = [f"{arch} ({place})" if archs.count(arch) > 1 else arch for place, arch in enumerate(archs)]
        return list(map(Device, names, archs))
    entries = settings.get("devices", [])
    if not isinstance(entries, list):
        raise InputError(_SHAPE)
    devices = []
    for entry in entries:
        if (
            not isinstance(entry, dict)
            or "arch" not in entry
            or not isinstance(entry.get("environment", {}), dict)
        ):
            raise InputError(_SHAPE)
        for key in sorted(entry.keys() - _KEYS):
            raise InputError(f"`devices`: {unknown('key', key, _KEYS)}")
        arch = _arch(context, spell(entry["arch"]), "`devices`")
        environment = {name: str(value) for name, value in entry.get("environment", {}).items()}
        devices.append(Device(str(entry.get("name", arch)), arch, environment))
    return devices or [HOST]


def _arch(context: Context, word: str, where: str) -> str:
    """A misspelt device would run nothing."""
    if context.device_axis is None:
        raise InputError(f"{where} names {word!r}, but no axis of the matrix has `device: true`")
    try:
        return context.device_axis.find(word)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def detect_gpus() -> list[Device]:
    """Found without loading any GPU library. Each device's environment shows it that GPU alone."""
    amd = rocm.find_gpus() if rocm.find_rocm_tool("rocminfo") else []
    return amd or _nvidia_gpus()


def on_axis(gpu: Device, axis: Axis | None) -> Device:
    """With no device axis, any GPU will do. With one, a GPU that it lacks is no cell's own."""
    if axis is None:
        return dataclasses.replace(gpu, arch=None)
    return dataclasses.replace(gpu, arch=axis.find(gpu.arch)) if gpu.arch and gpu.arch in axis.names else gpu


def _nvidia_gpus() -> list[Device]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index,uuid,compute_cap,name", "--format=csv,noheader"]
    answer = execute(query, Path(), log=False, timeout=60)
    found = re.findall(r"^(\d+), (\S+), (\d+)\.(\d+), (.+)$", answer.output, re.MULTILINE)
    gpus = {}
    for index, uuid, major, minor, name in [] if answer.code else found:
        gpus[index, uuid] = Device(name.strip(), f"sm_{major}{minor}", {"CUDA_VISIBLE_DEVICES": uuid})
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return list(gpus.values())
    # An entry is a number or the start of a UUID, and the list ends at the first that is neither.
    visible = []
    for entry in map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(",")):
        named = [
            gpu for (index, uuid), gpu in gpus.items() if entry == index or (entry and uuid.startswith(entry))
        ]
        if len(named) != 1:
            break
        visible.append(dataclasses.replace(named[0], environment={"CUDA_VISIBLE_DEVICES": entry}))
    return visible
