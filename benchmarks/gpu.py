"""The bundled kernels on a GPU: their speed against PyTorch's, and how fast daily plans go through."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure
from ck_matrix.backends.protocol import Context
from ck_matrix.backends.triton import TritonBackend
from ck_matrix.backends.triton.devices import find_gpus
from ck_matrix.load.matrix import load_matrix
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Cell, Problem, Target
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.run.local import LocalPool
from ck_matrix.run.options import RunOptions

ROOT = Path(__file__).parents[1]
SIZE = 4096
GOALS = {"fp16": 0.75, "fp8": 0.9}
CANDIDATES = 4
DAYS = 5


def measure() -> list[Figure]:
    gpus = find_gpus() if importlib.util.find_spec("torch") else []
    if not gpus:
        return [Figure("Kernels on a GPU", "not measured: no GPU")]
    device, card = gpus[0]
    # On another maker's card, gfx950's space is searched: its LDS admits the deepest pipelines.
    gfx = card.arch if card.vendor == "amd" else "gfx950"
    return [speed(dtype, gfx, device.name) for dtype in GOALS] + throughput(device.name)


def speed(dtype: str, gfx: str, device: str) -> Figure:
    """The best of the large tiles, each checked against its reference at the full size."""
    resolver = Resolver(load_matrix(ROOT), "triton")
    cell = Cell.of("gemm_universal", {"dtype": dtype, "layout": "rcr", "gfx": gfx})
    wanted = {"padding": "none", "schedule": "tiled", "k_splits": 1, "group_m": 4, "mma_size": 16}
    candidates = [target for target in resolver.all_targets(cell) if wanted.items() <= target.params.items()]
    candidates.sort(key=_likely_speed, reverse=True)
    problem = Problem(dict.fromkeys("mnk", SIZE))
    jobs = [
        dataclasses.replace(job, problems=(problem,))
        for job in make_jobs(resolver, candidates[:CANDIDATES]).jobs
    ]
    with contextlib.closing(LocalPool(TritonBackend(Context(ROOT)), jobs, RunOptions())) as pool:
        results = [result for batch in pool.results(jobs) for result in batch]
    if failed := [result for result in results if result.status != "passed"]:
        raise RuntimeError(f"{failed[0].target.id}: {failed[0].status}: {failed[0].error}")
    best = max(results, key=_tflops)
    theirs = _pytorch_tflops(jobs[0].derived["a_type"])
    return Figure(
        f"gemm_universal {dtype} at {SIZE}³ on {device}",
        f"{_tflops(best):.0f} TFLOP/s, {_tflops(best) / theirs:.2f} of PyTorch ({best.target.id})",
        f"PyTorch {theirs:.0f} TFLOP/s",
        f"at least {GOALS[dtype]} of PyTorch",
    )


def _likely_speed(target: Target) -> tuple[int, ...]:
    m, n, k, stages = (int(target.params[name]) for name in ("block_m", "block_n", "block_k", "num_stages"))
    return min(m, n), stages, k, m * n


def _tflops(result: Result) -> float:
    return result.runs[0].metrics["tflops"]


def _pytorch_tflops(dtype: str) -> float:
    import torch

    from ck_matrix.backends.triton.gpu import median_milliseconds

    a, b = (torch.randn(SIZE, SIZE, device="cuda").to(getattr(torch, dtype)) for _ in range(2))
    one = torch.ones((), device="cuda")

    def multiply() -> object:
        return (
            a @ b.T if a.element_size() > 1 else torch._scaled_mm(a, b.T, one, one, out_dtype=torch.float16)
        )

    return 2 * SIZE**3 / min(median_milliseconds(multiply) for _ in range(2)) / 1e9


def throughput(device: str) -> list[Figure]:
    """Each day's plan starts from an empty build cache, and from an empty cache of Triton's launchers."""
    rates, overheads, passed, total = [], [], 0, 0
    for day in range(DAYS):
        date = datetime.date(2027, 1, 1) + datetime.timedelta(day)
        with tempfile.TemporaryDirectory() as folder:
            caches = {"CK_MATRIX_CACHE": f"{folder}/builds", "TRITON_CACHE_DIR": f"{folder}/triton"}
            command = [sys.executable, "-m", "ck_matrix", "--root", str(ROOT)]
            plan, started = f"{folder}/plan.json", time.monotonic()
            for step in (
                ["sample", "--tier", "daily", "--date", str(date), "--out", plan],
                ["run", plan, "--out", f"{folder}/run"],
            ):
                subprocess.run([*command, *step], env=os.environ | caches, capture_output=True, cwd=ROOT)
            seconds = time.monotonic() - started
            results = json.loads(Path(folder, "run", "results.json").read_text("utf-8"))["results"]
        rates.append(60 * len(results) / seconds)
        # The time that the builds would take if they kept every core busy from start to end.
        ideal = sum(result["build_seconds"] for result in results) / (os.cpu_count() or 1)
        overheads.append(seconds / ideal - 1)
        passed += sum(result["status"] == "passed" and result["ran_on"] == device for result in results)
        total += len(results)
        failed = [f"{result['id']}: {result['error']}" for result in results if result["status"] != "passed"]
        print(
            f"{date}: {len(results)} targets in {seconds:.1f} s, {ideal:.1f} s building",
            *failed,
            sep="\n",
            file=sys.stderr,
        )
    rate = Figure(
        f"{DAYS} cold daily plans on {device}, {os.cpu_count()} cores",
        f"{passed} of {total} passed, at {min(rates):.0f} to {max(rates):.0f} targets a minute",
        goal="all pass, at 600 a minute or more on an H100 with 16 cores",
    )
    overhead = Figure(
        "Their wall time beyond the build time divided by the cores",
        f"{min(overheads):.0%} to {max(overheads):.0%}",
        goal="at most 15%",
    )
    return [rate, overhead]
