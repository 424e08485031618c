"""Finding ROCm's tools, and with `rocminfo` the GPUs."""

from __future__ import annotations

import logging
import os
import re
import shutil
from pathlib import Path

from ck_matrix.backends.process import execute
from ck_matrix.backends.protocol import Device
from ck_matrix.errors import InputError

__all__ = ["find_gpus", "find_rocm_tool"]

_PATIENCE_SECONDS = 60
_log = logging.getLogger(__name__)


def find_rocm_tool(name: str) -> str | None:
    """Look in the installation that `ROCM_PATH` names, then on `PATH`, then where ROCm usually lies."""
    chosen = os.environ.get("ROCM_PATH")
    folders = [chosen and f"{chosen}/bin", os.environ.get("PATH"), None if chosen else "/opt/rocm/bin"]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    return found and str(Path(found).absolute())


def find_gpus() -> list[Device]:
    """The GPUs that a HIP program started from here could use. Where there is none, a warning says why."""
    if os.environ.get("HSA_OVERRIDE_GFX_VERSION"):
        raise InputError(
            "HSA_OVERRIDE_GFX_VERSION makes a GPU pose as another, so a pass would prove nothing"
        )
    gpus = [agent for agent in _agents(_ask_rocminfo()) if agent.get("Device Type") == "GPU"]
    # rocminfo has applied ROCR_VISIBLE_DEVICES already. HIP numbers what is left, then applies its own list.
    allowed = os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES")
    return [
        Device(
            name=f"{gpu['Name']} ({gpu.get('Marketing Name') or 'AMD'}, GPU {index})",
            arch=gpu["Name"],
            environment={"HIP_VISIBLE_DEVICES": str(index)},
        )
        for index, gpu in enumerate(gpus)
        if not allowed or {str(index), gpu.get("Uuid")} & set(allowed.replace(" ", "").split(","))
    ]


def _ask_rocminfo() -> str:
    tool = find_rocm_tool("rocminfo")
    if tool is None:
        _log.warning("No GPU will be used: rocminfo was not found.")
        return ""
    answer = execute([tool], Path(), log=False, timeout=_PATIENCE_SECONDS)
    if answer.code:
        _log.warning("No GPU will be used: rocminfo ended with %s", answer)
        return ""
    return answer.output


def _agents(report: str) -> list[dict[str, str]]:
    """Each agent's own fields, which are indented by two spaces. Its pools and ISAs lie deeper."""
    blocks = re.split(r"^Agent \d+\s*$", report, flags=re.MULTILINE)[1:]
    return [dict(re.findall(r"^  (\w[\w ]*): *(.*?) *$", block, flags=re.MULTILINE)) for block in blocks]
