"""What a benchmark returns, and how whole commands are timed."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

__all__ = ["ROOT", "Figure", "Timing", "time_call", "time_command"]

ROOT = Path(__file__).parents[1]

# A child's peak memory starts from its parent's, so a small process stands in between.
_WATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(code, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True, slots=True)
class Figure:
    name: str
    ours: str
    baseline: str = ""
    goal: str = ""


@dataclass(frozen=True, slots=True, order=True)
class Timing:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def time_call(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def time_command(*words: object, cwd: Path = ROOT, repeats: int = 3, exits: tuple[int, ...] = (0,)) -> Timing:
    """The best of a few runs of `ck-matrix WORDS` as a whole process: wall time and peak memory."""
    timings = []
    for _ in range(repeats):
        command = [sys.executable, "-m", "ck_matrix", *map(str, words)]
        done = subprocess.run(
            [sys.executable, "-c", _WATCH, *command], cwd=cwd, capture_output=True, text=True
        )
        code, seconds, kilobytes = map(float, done.stdout.split())
        if code not in exits:
            raise RuntimeError(f"{command} exited with {code:g}:\n{done.stderr}")
        timings.append(Timing(seconds, kilobytes / 1024))
    return min(timings)
