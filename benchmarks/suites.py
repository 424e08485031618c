"""What the plugin and the driver cost, beside plain pytest on the same cases."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, time_call, time_command

_FUNCTION = """
@pytest.mark.parametrize("shape", [(n, 2 * n) for n in range({shapes})])
@pytest.mark.parametrize("dtype, atol", [(int, 0), (float, 1e-6), (complex, 1e-5)])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("mode", ["a", "b", "c", "d", "e"])
def test_{number}(shape, dtype, atol, bias, mode): pass
"""
# Collecting takes far longer than choosing, and varies by more. So the hook itself is timed.
_STOPWATCH = """
import time, pytest

@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems():
    started = time.perf_counter()
    yield
    open("seconds", "w").write(str(time.perf_counter() - started))
"""
_IMPORT = "import pytest, time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
_NUMPY_TESTS = ("lib/tests/test_arraypad.py", "lib/tests/test_nanfunctions.py", "fft/tests/test_pocketfft.py")
_LEAST_SECONDS = 60


def _pytest(folder: Path, *words: str) -> float:
    command = [sys.executable, "-m", "pytest", "-q", *words]
    return time_call(lambda: subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL))


def _import_seconds(module: str) -> float:
    command = [sys.executable, "-c", _IMPORT.format(module)]
    return min(float(subprocess.check_output(command)) for _ in range(3))


def _choosing(folder: Path, functions: int, shapes: int) -> Figure:
    folder.mkdir()
    (folder / "conftest.py").write_text(_STOPWATCH)
    text = "".join(_FUNCTION.format(number=number, shapes=shapes) for number in range(functions))
    (folder / "test_many.py").write_text(f"import pytest\n{text}")
    plain, loading, seconds = _pytest(folder, "--collect-only"), _import_seconds("ck_matrix.plugin.hooks"), []
    for option in ("--matrix-budget=500", "--matrix-tier=daily", "--matrix-tier=pairwise"):
        _pytest(folder, "--collect-only", option)
        seconds.append(f"{loading + float((folder / 'seconds').read_text()):.2f}")
    name = f"Choosing 500 / a fifth / pairwise of {30 * shapes * functions:,} cases in {functions} functions"
    return Figure(name, f"{' / '.join(seconds)} s", f"collecting them: {plain:.1f} s", "1 s for 30,000")


def _driver(folder: Path) -> Figure:
    """NumPy's own tests, copied until plain pytest needs a minute. Quick cases are the driver's worst."""
    (folder / "tests").mkdir(parents=True)
    (folder / "pytest.ini").write_text("[pytest]\nfilterwarnings = ignore\n")
    copies, plain = 0, 0.0
    while plain < _LEAST_SECONDS:
        copies = int(1.1 * _LEAST_SECONDS * copies / plain) + 1 if plain else 1
        for copy in range(copies):
            for name in _NUMPY_TESTS:
                source = Path(np.__file__).parent / name
                shutil.copy(source, folder / "tests" / f"{source.stem}_{copy}.py")
        _pytest(folder, "--collect-only")  # leaves bytecode for both
        plain = _pytest(folder)
    time_command("init", "--pytest", "tests", cwd=folder, repeats=1)
    count = subprocess.check_output([sys.executable, "-m", "ck_matrix", "targets", "--count"], cwd=folder)
    # Some of NumPy's cells only skip, which the driver reports with status 1.
    ours = time_command("daily", "--tier", "weekly", cwd=folder, repeats=1, exits=(0, 1)).seconds
    name = f"The driver on {int(count):,} cases, with plan, reports and history"
    return Figure(name, f"{ours:.1f} s, {ours / plain - 1:+.0%}", f"pytest: {plain:.1f} s", "+15%")


def measure() -> list[Figure]:
    off = Figure(
        "The plugin, switched off", f"{1000 * _import_seconds('ck_matrix.plugin'):.1f} ms", "", "10 ms"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            off,
            _choosing(folder / "many", functions=250, shapes=4),
            _choosing(folder / "few", functions=10, shapes=100),
            _driver(folder / "driver"),
        ]
