"""What running costs beyond the builds themselves, and the main job as a whole."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.figures import Figure, time_command
from benchmarks.roots import copy_of_bundled
from ck_matrix.run.local import usable_cores

_SOURCE = (
    '#include <map>\n#include <regex>\nint main() { return std::regex_match("a", std::regex("a")) + N; }\n'
)


def _root(root: Path, settings: Mapping[str, object], params: Mapping[str, object]) -> Path:
    (root / "matrix").mkdir(parents=True)
    (root / "main.cpp").write_text(_SOURCE)
    space = {"ops": ["o"], "params": params, "sources": ["main.cpp"]}
    document = {
        "format": 1,
        "ops": {"o": {}},
        "backends": {"command": {"settings": settings}},
        "spaces": {"s": space},
    }
    (root / "matrix" / "m.yaml").write_text(json.dumps(document))
    return root


def _weekly(root: Path) -> float:
    return time_command("daily", "--tier", "weekly", "--cache", root / "cache", cwd=root, repeats=1).seconds


def _no_ops(folder: Path) -> Figure:
    nothing = str(shutil.which("true"))
    commands = {"build": [nothing, "{id}"], "run": [nothing]}
    params = {"a": {"min": 1, "max": 80}, "b": {"min": 1, "max": 100}}
    plain = _weekly(_root(folder / "plain", commands, params))
    reusing = _root(folder / "reusing", commands | {"reuse": True}, params)
    cold, warm = _weekly(reusing), _weekly(reusing)
    started = time.perf_counter()
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(lambda _: subprocess.run([nothing], check=True), range(16_000)))
    bare = time.perf_counter() - started
    ours = f"{plain / 8:.1f} ms a target; with `reuse`, {cold / 8:.1f} ms and then {warm / 8:.1f} ms"
    return Figure(
        "8,000 no-op targets, with plan, journal and reports",
        ours,
        f"the commands alone: {bare / 8:.1f} ms",
        "twice that",
    )


def _compiles(folder: Path) -> Figure:
    root = _root(
        folder,
        {"build": ["c++", "-O1", "-DN={n}", "main.cpp", "-o", "{out}/main"]},
        {"n": {"min": 1, "max": 24}},
    )
    psutil.cpu_percent()
    seconds = _weekly(root)
    busy = psutil.cpu_percent()
    commands = [["c++", "-O1", f"-DN={n}", "main.cpp", "-o", f"main{n}"] for n in range(24)]
    started = time.perf_counter()
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(lambda command: subprocess.run(command, cwd=root, check=True), commands))
    bare = f"the commands alone: {time.perf_counter() - started:.1f} s"
    return Figure("24 C++ compiles", f"{seconds:.1f} s, cores {busy:.0f}% busy", bare, "90% busy")


def _main_job(folder: Path) -> Figure:
    root = copy_of_bundled(folder)
    words = ["daily", "--cache", root / "cache", "--set", "device=interpreter"]
    cold, warm = (time_command(*words, cwd=root, repeats=1).seconds for _ in range(2))
    return Figure(
        "The bundled daily run, 256 targets, no GPU",
        f"{cold:.0f} s",
        f"from the cache: {warm:.0f} s",
        "150 s",
    )


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        return [part(Path(folder) / part.__name__) for part in (_no_ops, _compiles, _main_job)]
