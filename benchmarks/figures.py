"""What a benchmark returns, and how whole commands are timed."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

__all__ = ["ROOT", "Figure", "Timing", "time_command"]

ROOT = Path(__file__).parents[1]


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


def time_command(*words: object, cwd: Path = ROOT, repeats: int = 3, exits: tuple[int, ...] = (0,)) -> Timing:
    """The best of a few runs of `ck-matrix WORDS` as a whole process: wall time and peak memory."""
    timings = []
    for _ in range(repeats):
        started = time.perf_counter()
        command = [sys.executable, "-m", "ck_matrix", *map(str, words)]
        with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            assert process.stderr
            errors = process.stderr.read().decode()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in exits:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{errors}")
        timings.append(Timing(time.perf_counter() - started, usage.ru_maxrss / 1024))
    return min(timings)
