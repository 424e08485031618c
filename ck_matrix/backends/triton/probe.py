"""Prints this machine's GPUs as JSON. It runs as a script, so that the caller holds no GPU.

`probe.py torch` asks PyTorch, and tries each GPU. `probe.py cuda` only asks NVIDIA's driver, and so is
spared the seconds that PyTorch takes to import.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
from typing import Any

__all__ = ["ask_cuda", "ask_torch"]

_LEAST_LDS_BYTES = 64 << 10
_CUDA_ATTRIBUTES = {"wave_size": 10, "compute_units": 16, "major": 75, "minor": 76, "lds_bytes": 97}
"""From `CUdevice_attribute`. PyTorch reports the same numbers, for devices in the same order."""


def ask_cuda() -> list[dict[str, Any]]:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: Any) -> None:
        if status := getattr(driver, function)(*arguments):
            raise RuntimeError(f"{function} gave error {status}")

    def number(function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        call(function, ctypes.byref(result), *arguments)
        return result.value

    call("cuInit", 0)
    gpus = []
    for index in range(number("cuDeviceGetCount")):
        device, name = number("cuDeviceGet", index), ctypes.create_string_buffer(256)
        call("cuDeviceGetName", name, len(name), device)
        facts = {key: number("cuDeviceGetAttribute", code, device) for key, code in _CUDA_ATTRIBUTES.items()}
        arch = f"sm_{facts.pop('major')}{facts.pop('minor')}"
        gpus.append({"name": name.value.decode(), "card": {"vendor": "nvidia", "arch": arch, **facts}})
    return gpus


def ask_torch() -> list[dict[str, Any]]:
    import torch

    gpus = []
    for index in range(torch.cuda.device_count()):
        # Counting devices does not open one. This raises where the driver or the build does not suit it.
        torch.ones(1, device=f"cuda:{index}").item()
        found = torch.cuda.get_device_properties(index)
        amd = bool(torch.version.hip)
        # Which of the two is there, and which is the larger, depends on the platform and on PyTorch.
        lds = [
            getattr(found, name, 0) for name in ("shared_memory_per_block", "shared_memory_per_block_optin")
        ]
        card = {
            "vendor": "amd" if amd else "nvidia",
            "arch": found.gcnArchName.partition(":")[0] if amd else f"sm_{found.major}{found.minor}",
            "wave_size": found.warp_size,
            "lds_bytes": max(lds) or _LEAST_LDS_BYTES,
            "compute_units": found.multi_processor_count,
        }
        gpus.append({"name": found.name, "card": card})
    return gpus


if __name__ == "__main__":
    print(json.dumps(ask_cuda() if sys.argv[-1] == "cuda" else ask_torch()), flush=True)
    os._exit(0)  # PyTorch takes most of a second to shut down
