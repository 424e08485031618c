"""Find ROCm's tools, and with `rocminfo` the GPUs."""

from __future__ import annotations

import logging
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from ck_matrix.backends.gfx_override import refuse_gfx_override
from ck_matrix.backends.process import execute
from ck_matrix.backends.protocol import Device

__all__ = ["find_gpus", "find_rocm_tool"]

_TIMEOUT_SECONDS = 60
_log = logging.getLogger(__name__)


def find_rocm_tool(name: str) -> str | None:
    """Look in the installation that `ROCM_PATH` names, then on `PATH`, then where ROCm usually lies."""
    rocm, path = os.environ.get("ROCM_PATH"), os.environ.get("PATH")
    folders = [f"{rocm}/bin", path] if rocm else [path, "/opt/rocm/bin"]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    return found and str(Path(found).absolute())


def find_gpus() -> list[Device]:
    """The GPUs that a HIP program started from here could use. Where there is none, a warning says why."""
    refuse_gfx_override()
    # rocminfo has applied ROCR_VISIBLE_DEVICES already. HIP numbers what is left, then applies its list.
    gpus = [agent for agent in _agents(_ask_rocminfo()) if agent.get("Device Type") == "GPU"]
    devices = []
    for index in _visible_indexes(gpus):
        gfx, model = gpus[index]["Name"], gpus[index].get("Marketing Name") or "AMD"
        devices.append(Device(f"{gfx} ({model}, GPU {index})", gfx, {"HIP_VISIBLE_DEVICES": str(index)}))
    return devices


def _visible_indexes(gpus: Sequence[Mapping[str, str]]) -> list[int]:
    """Apply the user's list as HIP does: it ends at its first invalid entry, so an empty one hides all."""
    variable = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
    if variable not in os.environ:
        return list(range(len(gpus)))

    # An entry is a GPU's number or its UUID.
    indexes = {}
    for index, gpu in enumerate(gpus):
        indexes[str(index)] = index
        if gpu.get("Uuid"):
            indexes.setdefault(gpu["Uuid"], index)

    visible = set()
    for entry in os.environ[variable].split(","):
        if entry.strip() not in indexes:
            break
        visible.add(indexes[entry.strip()])
    if gpus and not visible:
        _log.warning("No GPU will be used: %s=%r hides them all.", variable, os.environ[variable])
    return sorted(visible)


def _ask_rocminfo() -> str:
    tool = find_rocm_tool("rocminfo")
    if tool is None:
        _log.warning("No GPU will be used: rocminfo was not found.")
        return ""
    answer = execute([tool], Path(), log=False, timeout=_TIMEOUT_SECONDS)
    if answer.code:
        _log.warning("No GPU will be used: rocminfo ended with %s", answer)
        return ""
    return answer.output


def _agents(report: str) -> list[dict[str, str]]:
    """The fields of each agent, which are indented by two spaces. Its pools and ISAs lie deeper."""
    blocks = re.split(r"^Agent \d+\s*$", report, flags=re.MULTILINE)[1:]
    return [dict(re.findall(r"^  (\w[\w ]*): *(.*?) *$", block, flags=re.MULTILINE)) for block in blocks]
