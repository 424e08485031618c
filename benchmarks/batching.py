"""Instances built in a CPU hour, in batches and one by one, for examples/hip_gemm.

It needs a HIP compiler: `hipcc`, or the one that `CK_MATRIX_TEST_HIPCXX` names (see `.ci/install-hip`).
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path

import yaml

from benchmarks.figures import ROOT, Figure
from ck_matrix import Project, RunOptions

# 16 instances. The two values of `order` would share them, and are no part of this comparison.
_WHERE = {"gfx": "gfx942", "tile_k": "8", "order": "rows"}

# Workers are killed and never waited for, so their children's time must be written down as it is spent.
_TIMED = """#!/usr/bin/env bash
TIMEFORMAT='%U %S'
{{ time {compiler} "$@" 2>&3; }} 3>&2 2>>{log}
"""


def _cpu_seconds_an_instance(folder: Path, compiler: str, size: int) -> float:
    root = Path(shutil.copytree(ROOT / "examples" / "hip_gemm", folder / f"size-{size}"))
    timed, log = folder / f"timed-{size}", folder / f"seconds-{size}"
    timed.write_text(_TIMED.format(compiler=shlex.quote(compiler), log=shlex.quote(str(log))))
    timed.chmod(0o755)
    path = root / "matrix" / "matrix.yaml"
    matrix = yaml.safe_load(path.read_text())
    settings = matrix["backends"]["command"]["settings"]
    settings["build"][0][0], settings["batch"]["size"] = str(timed), size
    path.write_text(json.dumps(matrix))

    project = Project.open(root)
    plan = project.sample("weekly", where=_WHERE)
    results = project.run(plan, options=RunOptions(build_only=True, jobs=1, use_cache=False, record=False))
    if results.counts != {"built": len(plan.targets)}:
        raise RuntimeError(f"not every instance was built: {results.counts}")
    return sum(map(float, log.read_text().split())) / len(plan.targets)


def measure() -> list[Figure]:
    name = "HIP GEMM instances in a CPU hour, in batches of 16"
    if not (compiler := os.environ.get("CK_MATRIX_TEST_HIPCXX") or shutil.which("hipcc")):
        return [Figure(name, "not measured: there is no HIP compiler")]
    with tempfile.TemporaryDirectory() as folder:
        batched, alone = (_cpu_seconds_an_instance(Path(folder), compiler, size) for size in (16, 1))
    ours = f"{3600 / batched:,.0f}, or {alone / batched:.1f} times as many"
    return [Figure(name, ours, f"one compile each: {3600 / alone:,.0f}", "twice as many")]
