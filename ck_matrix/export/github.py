"""A job matrix for GitHub Actions."""

from __future__ import annotations

import json
import math
from collections import Counter

from ck_matrix.errors import InputError
from ck_matrix.export.request import ExportRequest

__all__ = ["MOST_JOBS", "github_matrix"]

MOST_JOBS = 256
"""GitHub's limit for one matrix."""


def github_matrix(request: ExportRequest) -> str:
    """Shards of each device's targets, on one line, as `$GITHUB_OUTPUT` needs. Jobs grow to fit the limit."""
    if not request.needed_plan().targets:  # a change that affects no cell
        return '{"include":[]}\n'
    axis = request.needed_plan().device_axis
    counts = Counter(target.cell.get(axis) for target in request.targets())
    if len(counts) > MOST_JOBS:
        raise InputError(f"the plan has {len(counts)} devices, but GitHub allows {MOST_JOBS} jobs")
    if None in counts:  # no filter on the device selects these targets, so the whole plan is sharded
        counts = Counter({None: counts.total()})
    # Each device rounds up its number of jobs, so the first guess at their size may be too small.
    size = max(request.targets_per_job, math.ceil(counts.total() / MOST_JOBS))
    while sum(math.ceil(count / size) for count in counts.values()) > MOST_JOBS:
        size += 1
    # Each job runs `run --gfx DEVICE --shard I/N`, so it can be sent to a machine with that device.
    jobs = []
    for device, count in sorted(counts.items()):
        shards = math.ceil(count / size)
        where = {axis: device} if device else {}
        for index in range(1, shards + 1):
            jobs.append({**where, "shard": f"{index}/{shards}"})
    return json.dumps({"include": jobs}, separators=(",", ":")) + "\n"
