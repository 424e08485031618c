"""The history at the size of a year, and how well it tells a slowdown from noise, on synthetic timings."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import math
import random
import sqlite3
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.figures import ROOT, Figure, time_command
from ck_matrix import Plan, Project, Result, Results
from ck_matrix.history.encoding import TICKS, Batch, Rows, Slowdown
from ck_matrix.history.file import add_run, batches_of, reading, record, writing
from ck_matrix.history.planning import SENTINEL, remember_sentinels, with_history
from ck_matrix.history.regressions import judge_speed
from ck_matrix.history.report import run_history
from ck_matrix.history.store import HistoryStore
from ck_matrix.model.results import Attempt
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.plan import make_plan
from ck_matrix.sample.request import PlanRequest

FIRST = datetime.date(2026, 1, 1)
NOISE, SLOWDOWN, SLOW_OP = 0.03, 1.15, "gemm_multi_d"

Problems = Mapping[str, Sequence[str]]


def night_of(plan: Plan, results: Sequence[Result] = (), day: int = 0) -> Results:
    date = (FIRST + datetime.timedelta(day)).isoformat()
    return Results(
        run_id=f"night-{day}",
        plan_id=plan.id[:8],
        backend=plan.backend,
        tier=plan.tier,
        date=date,
        started=f"{date}T01:00:00.000+00:00",
        axes=plan.axes,
        device_axis=plan.device_axis,
        results=tuple(results),
        commit=f"{day:040x}",
    )


def timed(plan: Plan, problems: Problems, noise: random.Random, slow_op: str | None = None) -> list[Result]:
    """Every target passes. A problem's true time follows from its name and its target's."""
    results = []
    for target in plan.targets:
        factor = SLOWDOWN if target.cell.op == slow_op else 1
        attempts = []
        for name in problems[target.id]:
            latency = _true_ms(target.id + name) * factor * noise.gauss(1, NOISE)
            attempts.append(Attempt(name, "passed", seconds=0.1, metrics={"latency_ms": latency}))
        device = target.cell.get(plan.device_axis)
        results.append(Result(target, "passed", device, True, runs=tuple(attempts), build_seconds=9))
    return results


def _true_ms(name: str) -> float:
    return 0.01 * 100 ** (zlib.crc32(name.encode()) / 2**32)


def detection(project: Project, path: Path, nights: int, warm_up: int, seed: int = 0) -> tuple[int, int]:
    """Of the nights after `warm_up`: how many had a false alarm, and how many slowdowns were caught.

    One op slows on each night and the next. Both are then taken back, and the night is run healthy.
    """
    resolver, noise, false_alarms, caught = project.resolver(), random.Random(seed), 0, 0
    days = [FIRST + datetime.timedelta(day) for day in range(warm_up + nights + 1)]
    with reading(path, resolver.backend) as store:
        request = with_history(
            store, resolver, PlanRequest(project.matrix.tier("daily"), date=FIRST), True, None
        )
    sentinels = [priority for priority in request.priorities if priority.reason == SENTINEL]
    ops = sorted({priority.cell.op for priority in sentinels})
    plans, targets = [], set()
    for date in days:
        plans.append(make_plan(resolver, dataclasses.replace(request, date=date, priorities=sentinels)))
        targets.update(plans[-1].targets)
    problems = {}
    for job in make_jobs(resolver, targets).jobs:
        problems[job.target.id] = [problem.name for problem in job.problems]

    with writing(path, resolver.backend) as store:

        def run(day: int, slow_op: str | None = None) -> list[Slowdown]:
            night = night_of(plans[day], timed(plans[day], problems, noise, slow_op), day)
            batches = batches_of(store, night.results)
            recorded = record(store, night, batches, is_night=True)
            return judge_speed(store, recorded, batches) if day >= warm_up else []

        for day in range(warm_up + nights):
            if day >= warm_up:
                op = ops[day % len(ops)]
                caught += any(slowdown.op == op for later in (day, day + 1) for slowdown in run(later, op))
                store.keep_runs(store.runs()[:day])
            false_alarms += bool(run(day))
    return false_alarms, caught


def _sizes(target_id: str) -> list[str]:
    """Four to ten problems, out of a few thousand."""
    key = zlib.crc32(target_id.encode())
    return [f"k={64 * k},m={key >> 8 & 15},n={key >> 12 & 15}" for k in range(4 + key % 7)]


@dataclasses.dataclass
class _SyntheticCell:
    """Makes a cell's batches directly, since a year of `Result` objects would take hours."""

    cell: Cell
    place: str
    targets: int
    per_night: int
    sentinel_rows: list[int]
    true_timings: Rows

    def batch(self, store: HistoryStore, draw: np.random.Generator) -> Batch:
        """One result in a thousand fails, and so stays open until that target comes round again."""
        drawn = draw.choice(self.targets, self.per_night - len(self.sentinel_rows), replace=False)
        rows = np.union1d(drawn, self.sentinel_rows).astype(int)
        fails = draw.random(len(rows)) < 0.001
        statuses = np.where(fails, store.word("wrong"), store.word("passed"))
        outcomes = np.column_stack([rows, statuses, fails * store.word("wrong: mismatch")])
        timings = self.true_timings[np.isin(self.true_timings[:, 0], rows[~fails], kind="table")]
        timings[:, 2] += draw.normal(0, NOISE * TICKS, len(timings)).round().astype(np.int32)
        passed, tried = int((~fails).sum()), len(rows)
        counts = passed, passed, tried - passed, tried
        return Batch(self.cell, self.place, outcomes, timings, *counts, 9.0 * tried, 0.7 * tried)


def fill_history(path: Path, resolver: Resolver, plan: Plan, days: int) -> None:
    """Each night draws as many targets from each cell as the plan does, its sentinels among them."""
    draw = np.random.default_rng(0)
    with writing(path, plan.backend) as store:
        cells = []
        for cell, per_night in Counter(target.cell for target in plan.targets).items():
            targets = list(resolver.all_targets(cell))
            sentinel_rows, timings = [], []
            for row, target in zip(store.add_targets(cell, targets), targets, strict=True):
                if plan.reasons.get(target.id) == SENTINEL:
                    sentinel_rows.append(row)
                for name in _sizes(target.id):
                    slowness = round(math.log(_true_ms(target.id + name)) * TICKS)
                    timings.append((row, store.word(f"{name} latency_ms"), slowness))
            place = str(cell.get(plan.device_axis))
            cells.append(
                _SyntheticCell(
                    cell, place, len(targets), per_night, sentinel_rows, np.array(timings, np.int32)
                )
            )
        remember_sentinels(store, plan)
        for day in range(days):
            record(store, night_of(plan, day=day), [cell.batch(store, draw) for cell in cells], is_night=True)


def _year(project: Project, folder: Path) -> list[Figure]:
    path, resolver, today = folder / "year.sqlite", project.resolver("ck"), FIRST + datetime.timedelta(365)
    plan = project.sample(backend="ck", date=today, history=True, history_file=path)
    fill_history(path, resolver, plan, 365)
    problems = {target.id: _sizes(target.id) for target in plan.targets}
    night = night_of(plan, timed(plan, problems, random.Random(0), SLOW_OP), 365)
    started, resolver = time.process_time(), project.resolver("ck")
    add_run(path, resolver, plan, night)
    added = time.process_time()
    with reading(path, "ck") as store:
        found = run_history(store, resolver, night)
    read = time.process_time()
    night.save(folder / "results.json")
    flags = ["--backend", "ck", "--date", today, "--history-file", path]
    with contextlib.closing(sqlite3.connect(path)) as database:
        [results] = database.execute("SELECT sum(tried) FROM batch").fetchone()
        [integrity] = database.execute("PRAGMA integrity_check").fetchone()
    slow = {(slowdown.subject, slowdown.place) for slowdown in found.slowdowns}
    expected = {(SLOW_OP, result.ran_on) for result in night.results if result.target.cell.op == SLOW_OP}

    def seconds(*words: object) -> str:
        return f"{time_command(*words, repeats=2).seconds:.2f} s"

    return [
        Figure("add a night to a year, and judge its speed", f"{added - started:.2f} s of CPU", goal="5 s"),
        Figure("read that night's findings and trends", f"{read - added:.2f} s of CPU"),
        Figure("`history` on a year", seconds("history", *flags), f"`cells`: {seconds('cells')}", "2 s"),
        Figure(
            "`sample --history` on a year",
            seconds("sample", "--history", *flags),
            f"without: {seconds('sample', *flags)}",
        ),
        Figure(
            f"size of {results:,} results (integrity: {integrity})",
            f"{path.stat().st_size / 1e6:.0f} MB",
            f"as results.json: {366 * (folder / 'results.json').stat().st_size / 1e6:,.0f} MB",
        ),
        Figure(
            f"devices on which that night's slow {SLOW_OP} is flagged",
            f"{len(slow & expected)} of {len(expected)}, and {len(slow - expected)} false alarms",
        ),
    ]


def measure() -> list[Figure]:
    project, nights, warm_up = Project.open(ROOT), 108, 14
    with tempfile.TemporaryDirectory() as folder:
        figures = _year(project, Path(folder))
        false_alarms, caught = detection(project, Path(folder) / "speed.sqlite", nights, warm_up)
    return [
        *figures,
        Figure("15% slowdowns of one op caught within two days", f"{caught} of {nights}", goal="95%"),
        Figure("healthy nights with any alarm", f"{false_alarms} of {nights}", goal="under 1%"),
    ]
