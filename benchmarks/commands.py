"""Each command as a whole process, and its API call, on the bundled matrix and on larger ones."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure, time_call, time_command
from benchmarks.roots import times_as_many_ops

_GOALS = {"check": "1 s; 10 s at 360 ops", "render": "1 s; 10 s at 360 ops", "diff": "2 s; 20 s at 360 ops"}
_CALLS = {
    "check": "check()",
    "render": "render()",
    "diff": "diff('{other}')",
    "cells": "cells()",
    "explain": "explain('gemm_universal')",
    "targets --count": "count('ck')",
    "sample": "sample()",
    "sample --tier smoke": "sample('smoke')",
}


def _api_seconds(root: Path, call: str) -> float:
    """In a new process, so that no cache is warm; imports and loading the root are not counted."""
    code = f"import ck_matrix, timeit; project = ck_matrix.Project.open('{root}')\n"
    code += f"print(timeit.timeit(lambda: project.{call}, 'import gc; gc.enable()', number=1))"
    return float(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)


def measure() -> list[Figure]:
    bare = min(time_call(lambda: subprocess.run([sys.executable, "-c", ""], check=True)) for _ in range(5))
    figures = [
        Figure(
            "--help",
            f"{time_command('--help', repeats=5).seconds:.2f} s",
            f"Python alone: {bare:.2f} s",
            "0.2 s",
        )
    ]
    timings: dict[str, list[str]] = {}
    api: dict[str, list[str]] = {}
    for factor in (1, 10, 100):
        with tempfile.TemporaryDirectory() as folder:
            root = times_as_many_ops(Path(folder) / "root", factor)
            other = Path(shutil.copytree(root, Path(folder) / "other"))
            rules = other / "matrix" / "ck" / "rules.yaml"
            rules.write_text(rules.read_text().replace("// lds_copies", "// lds_copies - 1"))
            commands = {
                "check": ["check"],
                "render": ["render"],
                "render --format html": ["render", "--format", "html", "--out", root / "page.html"],
                "diff": ["diff", other],
                "import": [
                    "import",
                    root / "reports" / "operation_support_matrix.md",
                    "--out",
                    Path(folder) / "new",
                    "--force",
                ],
                "cells": ["cells"],
                "explain": ["explain", "gemm_universal"],
                "targets --count": ["targets", "--backend", "ck", "--count"],
                "sample": ["sample"],
                "sample --tier smoke": ["sample", "--tier", "smoke"],
            }
            for name, words in commands.items():
                timing = time_command(*words, cwd=root, repeats=3 if factor == 1 else 1, exits=(0, 1))
                timings.setdefault(name, []).append(f"{timing.seconds:.2f}")
                if name in _CALLS:
                    api.setdefault(name, []).append(
                        f"{_api_seconds(root, _CALLS[name].format(other=other)):.2f}"
                    )
    for name, seconds in timings.items():
        call = f"the API call alone: {' / '.join(api[name])} s" if name in api else ""
        figures.append(
            Figure(f"{name}, 36 / 360 / 3,600 ops", f"{' / '.join(seconds)} s", call, _GOALS.get(name, ""))
        )
    return figures
