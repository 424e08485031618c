"""Plant faults in gemm_universal's `ck` space, and see whether `triage --confirm` finds their targets.

Nothing is built: a target's result comes from the planted condition and the matrix's own known failures.
An answer is exact if it holds for the same targets as the fault does, out of all those of the plan's ops.
"""

from __future__ import annotations

import datetime
import random
import statistics
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks.figures import ROOT, Figure
from ck_matrix import Project, Result, Results, Target
from ck_matrix.model.targets import Scalar
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.summary import summary_markdown
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.run.verdicts import against_known
from ck_matrix.triage.conditions import value_of
from ck_matrix.triage.groups import Group
from ck_matrix.triage.inquiry import triage

OP = "gemm_universal"
DATE = datetime.date(2026, 3, 2)

Fault = Mapping[str, Sequence[Scalar]]


class Trial:
    """One day's plan, and every target of the back end to judge by."""

    def __init__(self, project: Project, budget: int | None = None, ops: Sequence[str] = ()) -> None:
        where = {"op": ops} if ops else {}
        self.resolver = project.resolver("ck")
        self.plan = project.sample(backend="ck", date=DATE, budget=budget, where=where)
        targets = self.plan.targets
        self.healthy = self.results(targets, None)
        self.planned = [target for target in targets if target.cell.op == OP]
        cells = project.cells(where)
        counts = [self.resolver.points(cell).count for cell in cells]
        self.space = {
            name: np.repeat([str({"op": cell.op, **cell.values}.get(name)) for cell in cells], counts)
            for name in ["op", *project.matrix.axes]
        }
        points = [
            point
            for cell, count in zip(cells, counts, strict=True)
            for point in self.resolver.points(cell).values(range(count))
        ]
        self.space |= {
            name: np.array([own.get(name) for own in points], object) for name in set().union(*points)
        }
        taken = {name: set(column[self.space["op"] == OP].tolist()) for name, column in self.space.items()}
        self.values = {name: sorted(own) for name, own in sorted(taken.items()) if len(own) > 1}
        self.masks: dict[tuple[str, Scalar], Any] = {}

    def results(self, targets: Sequence[Target], fault: Fault | None) -> list[Result]:
        """The targets of the matrix's known failures fail too, and so hide the planted fault."""
        known = make_jobs(self.resolver, targets).known_failures
        return [
            against_known(
                _result(own, own.id in known or (fault is not None and _hits(fault, own))),
                known.get(own.id, ()),
            )
            for own in targets
        ]

    def plant(self, seed: int, is_wide: bool) -> tuple[Fault, list[Result]]:
        """Draw values of one to three parameters until the plan has a target with them.

        A wide fault may have axes among them, and two values of each.
        """
        choose = random.Random(seed)
        names = [
            name for name, values in self.values.items() if is_wide or name not in self.resolver.matrix.axes
        ]
        while True:
            fault: dict[str, list[Any]] = {"op": [OP]}
            for name in choose.sample(names, 1 + seed % 3):
                fault[name] = choose.choices(self.values[name], k=1 + is_wide)
            hit = {own.id for own in self.planned if _hits(fault, own)}
            results = [
                _result(own.target, True) if own.target.id in hit and own.status == "passed" else own
                for own in self.healthy
            ]
            if any(own.failed for own in results) and any(own.status == "passed" for own in results):
                return fault, results

    def extent(self, *conditions: Fault) -> Any:
        inside = np.ones(len(self.space["op"]), bool)
        for name, values in (item for own in conditions for item in own.items()):
            for value in values:
                if (name, value) not in self.masks:
                    self.masks[name, value] = self.space[name] == value
            inside &= np.any([self.masks[name, value] for value in values], axis=0)
        return inside

    def is_exact(self, fault: Fault, groups: Sequence[Group]) -> bool:
        named = [
            self.extent(own.scope, {one.name: one.values for one in own.condition.clauses}) for own in groups
        ]
        return np.array_equal(np.any(named, axis=0), self.extent(fault))

    def attempt(self, seed: int, is_wide: bool = False) -> tuple[bool, bool, int, int]:
        """Whether it is exact without and with confirming; the further runs, and their rounds."""
        fault, results = self.plant(seed, is_wide)
        rounds: list[int] = []

        def run(targets: Sequence[Target]) -> list[Result]:
            rounds.append(len(targets))
            return self.results(targets, fault)

        before, after = triage(self.resolver, results), triage(self.resolver, results, run)
        return self.is_exact(fault, before), self.is_exact(fault, after), sum(rounds), len(rounds)


def _hits(fault: Fault, target: Target) -> bool:
    return all(value_of(target, name) in values for name, values in fault.items())


def _result(target: Target, fails: bool) -> Result:
    return Result(
        target, "wrong" if fails else "passed", target.cell.get("gfx"), not fails, "mismatch" * fails
    )


def _figures(
    name: str, trial: Trial, faults: int, is_wide: bool = False, has_goal: bool = False
) -> list[Figure]:
    before, after, runs, rounds = zip(*(trial.attempt(seed, is_wide) for seed in range(faults)), strict=True)
    effort = f"{statistics.fmean(runs):.1f} in {statistics.fmean(rounds):.1f} rounds, at most {max(runs)}"
    return [
        Figure(
            f"{name}: exact, of {faults}",
            f"{sum(after)}",
            f"{sum(before)} without --confirm",
            "95" * has_goal,
        ),
        Figure(f"{name}: further runs", effort, goal="20" * has_goal),
    ]


def _reporting(trial: Trial) -> Figure:
    """One planted fault, and one target in twenty failing at random with one of 50 messages."""
    _, planted = trial.plant(0, is_wide=False)
    draw, plan = random.Random(0), trial.plan
    results = tuple(
        Result(own.target, "crashed", own.ran_on, error="x" * draw.randint(1, 50))
        if draw.random() < 0.05
        else own
        for own in planted
    )
    run = Results(
        "run", plan.id, plan.backend, plan.tier, plan.date, plan.date, plan.axes, plan.device_axis, results
    )
    started = time.perf_counter()
    findings = Findings(run, triage(trial.resolver, results))
    summary = summary_markdown(trial.resolver.matrix, plan, findings)
    name = f"triage and summary.md of {len(results):,} results, {sum(own.failed for own in results):,} failed"
    return Figure(name, f"{time.perf_counter() - started:.1f} s, {len(summary) / 1000:.0f} kB")


def measure() -> list[Figure]:
    project = Project.open(ROOT)
    day, thin = Trial(project), Trial(project, budget=4, ops=[OP])
    return [
        *_figures("the day's plan of 32,000", day, 100, has_goal=True),
        *_figures("a plan of 16 in that op alone", thin, 100),
        *_figures("the same, with axes and lists of values", thin, 100, is_wide=True),
        _reporting(day),
    ]
