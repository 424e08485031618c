"""Prints the GPUs that PyTorch can use, as JSON. It runs as a script, so that the caller holds no GPU."""

from __future__ import annotations

import json
import os
from typing import Any

__all__ = ["survey"]

_LEAST_LDS_BYTES = 64 << 10


def survey() -> dict[str, Any]:
    import torch

    gpus = []
    for index in range(torch.cuda.device_count()):
        # Counting devices does not open one. This raises where the driver or the build does not suit it.
        torch.ones(1, device=f"cuda:{index}").item()
        found = torch.cuda.get_device_properties(index)
        amd = bool(torch.version.hip)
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
    built_for = "ROCm" if torch.version.hip else "CUDA" if torch.version.cuda else "the CPU"
    return {"torch": f"PyTorch {torch.__version__}, built for {built_for},", "gpus": gpus}


if __name__ == "__main__":
    print(json.dumps(survey()), flush=True)
    os._exit(0)  # PyTorch takes most of a second to shut down
