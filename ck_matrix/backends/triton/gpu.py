"""Runs and times a trial on a GPU, through PyTorch's device API, which serves ROCm and CUDA alike."""

from __future__ import annotations

import functools
import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
import triton

from ck_matrix.backends.protocol import Verdict
from ck_matrix.backends.triton.arguments import bind
from ck_matrix.backends.triton.compiling import Compiler
from ck_matrix.backends.triton.contract import Trial
from ck_matrix.backends.triton.devices import GPU_INDEX
from ck_matrix.backends.triton.memory import Memory

__all__ = ["execute", "median_milliseconds", "open_device"]

_FLUSH_BYTES = 512 << 20
"""Twice the largest last-level cache of the GPUs in the matrix."""
_WARM_UPS = 2
_REPEATS = 5


@functools.cache
def open_device() -> None:
    """Pay this process's one-off costs: the context, the first allocation, and Triton's driver."""
    torch.cuda.set_device(int(os.environ[GPU_INDEX]))
    median_milliseconds(triton.runtime.driver.active.get_current_target)


def execute(trial: Trial, kernels: Sequence[Any], compiler: Compiler, seed: int) -> Verdict:
    """Judge the first launch, then time further ones. A device fault raises."""
    open_device()
    memory = Memory(trial, compiler.substitutes)
    block = torch.empty(memory.size, dtype=torch.uint8, device="cuda")
    address = block.data_ptr()
    block.copy_(torch.from_numpy(memory.initial(address, seed)))
    calls = []
    for kernel, launch in zip(kernels, trial.launches, strict=True):
        # Triton's launcher takes a plain address for a pointer, and wants a grid of three dimensions.
        arguments = bind(launch, compiler.substitutes, lambda tensor: address + memory.spans[tensor].start)
        calls.append(functools.partial(kernel[(*launch.grid, 1, 1)[:3]], *arguments))

    def launch_all() -> None:
        for call in calls:
            call()

    launch_all()
    verdict = memory.judge(block.cpu().numpy())
    if verdict.status != "passed":
        return verdict
    milliseconds = median_milliseconds(launch_all)
    metrics = {"latency_ms": milliseconds, "bandwidth_gbs": memory.traffic / milliseconds / 1e6}
    if trial.flops:
        metrics["tflops"] = trial.flops / milliseconds / 1e9
    return replace(verdict, metrics={**verdict.metrics, **metrics})


def median_milliseconds(call: Callable[[], object]) -> float:
    """Time `call` on the device, after a warm-up and with the cache flushed before each repeat."""
    flush = torch.empty(_FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    for _ in range(_WARM_UPS):
        call()
    events = []
    for _ in range(_REPEATS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        events.append((start, end))
        flush.zero_()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in events))
