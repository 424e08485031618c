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
from ck_matrix.history.advice import advised
from ck_matrix.history.batches import TICKS, Batch, batches_of
from ck_matrix.history.database import writing
from ck_matrix.history.names import Names
from ck_matrix.history.news import add_run, news_of
from ck_matrix.history.record import record
from ck_matrix.history.sentinels import SENTINEL, remember_sentinels
from ck_matrix.history.speed import Slowdown, find_slowdowns
from ck_matrix.model.results import Attempt
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.plan import make_plan
from ck_matrix.sample.request import PlanRequest

FIRST = datetime.date(2026, 1, 1)
NOISE, SLOWDOWN, SLOW_OP = 0.03, 1.15, "gemm_multi_d"

Problems = Mapping[str, Sequence[str]]


def night_of(plan: Plan, results: Sequence[Result] = (), day: int = 0) -> Results:
    date = (FIRST + datetime.timedelta(day)).isoformat()
    header = (
        plan.id[:8],
        plan.backend,
        plan.tier,
        date,
        f"{date}T01:00:00.000+00:00",
        plan.axes,
        plan.device_axis,
    )
    return Results(f"night-{day}", *header, tuple(results), commit=f"{day:040x}")


def timed(plan: Plan, problems: Problems, noise: random.Random, slow_op: str | None = None) -> list[Result]:
    """Every target passes. A problem's true time follows from its name and its target's."""
    results = []
    for target in plan.targets:
        factor = SLOWDOWN if target.cell.op == slow_op else 1
        runs = tuple(
            Attempt(
                name,
                "passed",
                1,
                "",
                0.1,
                {"latency_ms": _true_ms(target.id + name) * factor * noise.gauss(1, NOISE)},
            )
            for name in problems[target.id]
        )
        results.append(
            Result(target, "passed", target.cell.get(plan.device_axis), True, runs=runs, build_seconds=9)
        )
    return results


def _true_ms(name: str) -> float:
    return 0.01 * 100 ** (zlib.crc32(name.encode()) / 2**32)


def detection(project: Project, path: Path, nights: int, warm_up: int, seed: int = 0) -> tuple[int, int]:
    """Of the nights after `warm_up`: how many had a false alarm, and how many slowdowns were caught.

    One op slows on each night and the next. Both are then taken back, and the night is run healthy.
    """
    resolver, noise, false_alarms, caught = project.resolver(), random.Random(seed), 0, 0
    days = [FIRST + datetime.timedelta(day) for day in range(warm_up + nights + 1)]
    request = advised(path, resolver, PlanRequest(project.matrix.tier("daily"), date=FIRST), True, None)
    sentinels = [own for own in request.priorities if own.reason == SENTINEL]
    plans = [
        make_plan(resolver, dataclasses.replace(request, date=day, priorities=sentinels)) for day in days
    ]
    jobs = make_jobs(resolver, {target for plan in plans for target in plan.targets}).jobs
    problems = {job.target.id: [own.name for own in job.problems] for job in jobs}
    ops = sorted({own.cell.op for own in sentinels})
    with writing(path) as database:
        names = Names(database, resolver.backend)

        def run(day: int, slow_op: str | None = None) -> list[Slowdown]:
            night = night_of(plans[day], timed(plans[day], problems, noise, slow_op), day)
            batches = batches_of(names, night.results)
            number = record(names, night, batches, is_night=True)
            return find_slowdowns(names, number, night.started, batches) if day >= warm_up else []

        for day in range(warm_up + nights):
            if day >= warm_up:
                op = ops[day % len(ops)]
                caught += any(own.op == op for later in (day, day + 1) for own in run(later, op))
                database.execute("DELETE FROM run WHERE run_id = ?", [f"night-{day + 1}"])
            false_alarms += bool(run(day))
    return false_alarms, caught


def _sizes(target_id: str) -> list[str]:
    """Four to ten problems, out of a few thousand."""
    key = zlib.crc32(target_id.encode())
    return [f"k={64 * k},m={key >> 8 & 15},n={key >> 12 & 15}" for k in range(4 + key % 7)]


def _fill_year(path: Path, resolver: Resolver, plan: Plan) -> None:
    """Each night draws as many targets from each cell as the plan does, with the plan's sentinels among them.

    One result in a thousand fails, and so stays open until that target comes round again.
    """
    draw = np.random.default_rng(0)
    with writing(path) as database:
        names, cells = Names(database, plan.backend), []
        words = [names.word(text) for text in ("passed", "wrong", "wrong: mismatch")]
        sentinels = [own for own in plan.targets if plan.reasons.get(own.id) == SENTINEL]
        for cell, wanted in Counter(target.cell for target in plan.targets).items():
            targets, number = list(resolver.all_targets(cell)), names.cell(cell)
            names.targets(number, targets)
            fixed = [targets.index(own) for own in sentinels if own.cell == cell]
            rows = [
                (row, names.word(f"{name} latency_ms"), round(math.log(_true_ms(target.id + name)) * TICKS))
                for row, target in enumerate(targets)
                for name in _sizes(target.id)
            ]
            cells.append(
                (
                    number,
                    str(cell.get(plan.device_axis)),
                    len(targets),
                    wanted,
                    fixed,
                    np.array(rows, np.int32),
                )
            )
        remember_sentinels(names, sentinels)
        for day in range(365):
            batches = []
            for number, place, count, wanted, fixed, true in cells:
                chosen = np.union1d(draw.choice(count, wanted - len(fixed), replace=False), fixed).astype(int)
                fails = draw.random(len(chosen)) < 0.001
                outcomes = np.column_stack([chosen, np.where(fails, words[1], words[0]), fails * words[2]])
                timings = true[np.isin(true[:, 0], chosen[~fails], kind="table")]
                timings[:, 2] += draw.normal(0, NOISE * TICKS, len(timings)).round().astype(np.int32)
                passed, tried = int((~fails).sum()), len(chosen)
                batches.append(
                    Batch(
                        number,
                        place,
                        outcomes,
                        timings,
                        passed,
                        passed,
                        tried - passed,
                        tried,
                        9.0 * tried,
                        0.7 * tried,
                    )
                )
            record(names, night_of(plan, day=day), batches, is_night=True)


def _year(project: Project, folder: Path) -> list[Figure]:
    path, resolver, today = folder / "year.sqlite", project.resolver("ck"), FIRST + datetime.timedelta(365)
    plan = project.sample(backend="ck", date=today, history=True, history_file=path)
    _fill_year(path, resolver, plan)
    problems = {target.id: _sizes(target.id) for target in plan.targets}
    night = night_of(plan, timed(plan, problems, random.Random(0), SLOW_OP), 365)
    started, resolver = time.perf_counter(), project.resolver("ck")
    add_run(path, resolver, plan, night)
    added = time.perf_counter()
    news = news_of(path, resolver, night)
    read = time.perf_counter()
    assert news
    night.save(folder / "results.json")
    flags = ["--backend", "ck", "--date", today, "--history-file", path]
    with contextlib.closing(sqlite3.connect(path)) as database:
        [results] = database.execute("SELECT sum(tried) FROM batch").fetchone()
        [integrity] = database.execute("PRAGMA integrity_check").fetchone()
    slow = {(own.subject, own.place) for own in news.slowdowns}
    expected = {(SLOW_OP, own.cell.get(plan.device_axis)) for own in plan.targets if own.cell.op == SLOW_OP}

    def seconds(*words: object) -> str:
        return f"{time_command(*words, repeats=2).seconds:.2f} s"

    return [
        Figure("add a night to a year, and judge its speed", f"{added - started:.2f} s", goal="5 s"),
        Figure("read that night's news and trends", f"{read - added:.2f} s"),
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
