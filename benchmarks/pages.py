"""How quickly Chromium opens and filters a large HTML page. It needs Playwright and `chromium`."""

from __future__ import annotations

import itertools
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.figures import ROOT, Figure
from benchmarks.roots import times_as_many_ops
from ck_matrix import Project
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Target
from ck_matrix.render.html import render_html
from ck_matrix.resolve.cells import supported_cells

_TRIALS = 3
_GOALS = {"Open": "2,000 ms", "Filter": "200 ms"}
_FILTERS = [
    ("search", "gemm"),
    ("axis.dtype", "fp8"),
    ("axis.gfx", "gfx1201"),
    ("axis.dtype", ""),
    ("search", ""),
]

# Both give milliseconds up to the end of the next frame, so that layout and painting count.
_UNTIL_PAINTED = """() => new Promise((done) =>
  requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""
_FILTER = """([name, value]) => new Promise((done) => {
  const control = document.querySelector(`[name="${name}"]`);
  const started = performance.now();
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)));
})"""


def _large_run(project: Project) -> Results:
    """32,000 made-up results, of which every tenth failed with a long log."""
    matrix = project.matrix
    results = []
    for number, cell in zip(range(32_000), itertools.cycle(supported_cells(matrix))):
        target = Target.of("ck", cell, {"number": number}, {})
        if number % 10:
            results.append(Result(target, "passed", "gfx942"))
        else:
            results.append(
                Result(target, "wrong", "gfx942", error="3 differ", log="a line of the log\n" * 200)
            )
    return Results(
        run_id="run",
        plan_id="plan",
        backend="ck",
        tier="daily",
        date="2026-05-01",
        started="",
        axes=tuple(matrix.axes),
        device_axis=matrix.device_axis,
        results=tuple(results),
    )


def _time_page(browser: Any, file: Path) -> dict[str, str]:
    """To open it in a new tab, and for the slowest change of filter: medians by the clock and in CPU time.

    The CPU time is that of the tab's main thread, and changes little with the machine's load.
    """
    trials: dict[str, list[tuple[float, float]]] = {"Open": [], "Filter": []}
    for _ in range(_TRIALS):
        tab = browser.new_page()
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable")
        tab.goto(file.as_uri())
        trials["Open"].append((tab.evaluate(_UNTIL_PAINTED), _thread_milliseconds(tools)))
        tab.locator("#filters").scroll_into_view_if_needed()
        steps = []
        for step in _FILTERS:
            before = _thread_milliseconds(tools)
            steps.append((tab.evaluate(_FILTER, list(step)), _thread_milliseconds(tools) - before))
        clock, cpu = zip(*steps, strict=True)
        trials["Filter"].append((max(clock), max(cpu)))
        tab.close()
    timings = {}
    for action, pairs in trials.items():
        median_clock, median_cpu = map(statistics.median, zip(*pairs, strict=True))
        timings[action] = f"{median_clock:,.0f} ms ({median_cpu:,.0f} ms CPU)"
    return timings


def _thread_milliseconds(tools: Any) -> float:
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return 1000 * next(float(metric["value"]) for metric in metrics if metric["name"] == "ThreadTime")


def measure() -> list[Figure]:
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        return [Figure("HTML pages", "not measured: there is no chromium on the PATH")]
    bundled = Project.open(ROOT)
    figures = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        many_ops = Project.open(times_as_many_ops(Path(folder) / "root", 100))
        pages = {
            "the bundled matrix": (bundled.matrix, None),
            "a report of 32,000 results": (bundled.matrix, _large_run(bundled)),
            "a matrix of 3,600 ops": (many_ops.matrix, None),
        }
        browser = playwright.chromium.launch(executable_path=program)
        file = Path(folder) / "page.html"
        baselines: dict[str, str] = {}
        for name, (matrix, results) in pages.items():
            started = time.process_time()
            size = file.write_bytes(render_html(matrix, results).encode())
            figures.append(
                Figure(f"Render {name}", f"{time.process_time() - started:.2f} CPU s, {size / 1e6:.1f} MB")
            )
            for action, timing in _time_page(browser, file).items():
                figures.append(Figure(f"{action} {name}", timing, baselines.get(action, ""), _GOALS[action]))
                baselines.setdefault(action, f"36 ops: {timing}")
        browser.close()
    return figures
