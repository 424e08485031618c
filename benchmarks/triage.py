"""Plant faults in the bundled spaces, and see whether triage names their targets.

Nothing is built: a target's result comes from the planted condition and the matrix's own known failures.
An answer is exact if it holds for the same targets as the fault does, out of all those of the plan's ops.
"""

from __future__ import annotations

import datetime
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.figures import ROOT, Figure
from ck_matrix import Project, Result, Results, Target
from ck_matrix.model.signatures import signature
from ck_matrix.model.targets import Scalar
from ck_matrix.reports.findings import Findings
from ck_matrix.reports.summary import summary_markdown
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.triage.conditions import value_of
from ck_matrix.triage.grouping import triage
from ck_matrix.triage.groups import Group

OP = "gemm_universal"
DATE = datetime.date(2026, 3, 2)

Values = Mapping[str, Sequence[Scalar]]

_WORDINGS = [
    "{output}[{row}] is 1.5, not 2.25 within 0.01",
    "checksum of {output} differs",
    "Assertion allclose({output}) failed in row {row}",
    "found garbage in buffer {output} after the kernel ended",
]


@dataclass(frozen=True, slots=True)
class Fault:
    values: Values
    messages: Mapping[str, str]
    """By op."""

    def hits(self, target: Target) -> bool:
        return all(value_of(target, name) in values for name, values in self.values.items())


@dataclass(frozen=True, slots=True)
class Score:
    """Whether triage was right about one seed."""

    unconfirmed: bool
    confirmed: bool
    runs: int


class Testbed:
    """One day's plan, and every target of its ops to judge by."""

    __test__ = False

    def __init__(self, project: Project, backend: str, budget: int | None = None, **where: Any) -> None:
        self.resolver = project.resolver(backend)
        self.plan = project.sample(backend=backend, date=DATE, budget=budget, where=where)
        self.healthy = self.run(self.plan.targets, [])

        # For each name and value, a mask of the targets that have it. Triage's own table plays no part.
        planned_ops = {target.cell.op for target in self.plan.targets}
        cells = [cell for cell in project.cells(where) if cell.op in planned_ops]
        self._size = sum(self.resolver.points(cell).count for cell in cells)
        self._masks: defaultdict[tuple[str, Scalar], Any] = defaultdict(lambda: np.zeros(self._size, bool))
        start = 0
        for cell in cells:
            points = self.resolver.points(cell)
            codes = points.sample(points.count, np.random.RandomState(0))
            span = slice(start, start + len(codes))
            for name, value in (("op", cell.op), *cell.coordinates):
                self._masks[name, value][span] = True
            for column, (name, values) in enumerate(points.params.items()):
                for code in range(len(values)):
                    self._masks[name, values[code]][span] = codes[:, column] == code
            start = span.stop

    def run(self, targets: Sequence[Target], faults: Sequence[Fault]) -> list[Result]:
        """The targets of the matrix's known failures fail as ever, and so hide the planted faults."""
        known = make_jobs(self.resolver, targets).known_failures
        results = []
        for target in targets:
            status: Any = "known-failure" if target.id in known else "passed"
            results.append(_with_faults(Result(target, status, target.cell.get("gfx")), faults))
        return results

    def night(self, faults: Sequence[Fault]) -> list[Result]:
        return [_with_faults(result, faults) for result in self.healthy]

    def choices(self, op: str, with_axes: bool = False) -> dict[str, list[Scalar]]:
        """The names whose value varies among the op's targets, with those values."""
        taken = defaultdict(list)
        for (name, value), mask in list(self._masks.items()):
            if (with_axes or name not in self.resolver.matrix.axes) and (mask & self._masks["op", op]).any():
                taken[name].append(value)
        return {name: sorted(taken[name]) for name in sorted(taken) if len(taken[name]) > 1}

    def extent(self, *conditions: Values) -> Any:
        """A mask of the targets that meet all the conditions."""
        meets = np.ones(self._size, bool)
        for condition in conditions:
            for name, values in condition.items():
                meets &= np.any([self._masks[name, value] for value in values], axis=0)
        return meets

    def is_exact(self, faults: Sequence[Fault], groups: Sequence[Group]) -> bool:
        """Whether there is one group for each fault, with the very targets of that fault."""
        named = [self.extent(group.scope, group.condition.record()).tobytes() for group in groups]
        return sorted(named) == sorted(self.extent(fault.values).tobytes() for fault in faults)

    def score(self, faults: Sequence[Fault]) -> Score:
        night = self.night(faults)
        further: list[Target] = []

        def run(targets: Sequence[Target]) -> list[Result]:
            further.extend(targets)
            return self.run(targets, faults)

        unconfirmed = self.is_exact(faults, triage(self.resolver, night))
        confirmed = self.is_exact(faults, triage(self.resolver, night, run))
        return Score(unconfirmed, confirmed, len(further))

    def is_exact_without_joining(self, faults: Sequence[Fault]) -> bool:
        """The baseline: whether each signature gets the right condition when it is explained by itself."""
        night = self.night(faults)
        by_signature = defaultdict(list)
        for result in night:
            by_signature[signature(result) if result.failed else ""].append(result)
        others = by_signature.pop("")
        for failures in by_signature.values():
            if not self.is_exact(faults, triage(self.resolver, others + failures)):
                return False
        return True


def _with_faults(result: Result, faults: Sequence[Fault]) -> Result:
    for fault in faults:
        if result.status == "passed" and fault.hits(result.target):
            return Result(result.target, "wrong", result.ran_on, error=fault.messages[result.target.cell.op])
    return result


def _draw(choices: Values, draw: random.Random, clauses: int, values: int = 1) -> dict[str, Sequence[Scalar]]:
    return {name: draw.choices(choices[name], k=values) for name in draw.sample(list(choices), clauses)}


def faults_of_one_op(testbed: Testbed, is_wide: bool = False) -> Callable[[int], list[Fault]]:
    """One to three parameters of one op. A wide fault may have axes too, and two values of each."""
    choices = testbed.choices(OP, with_axes=is_wide)

    def plant(seed: int) -> list[Fault]:
        draw = random.Random(seed)
        while True:  # until the plan has a target that fails and one that passes
            fault = Fault({"op": [OP], **_draw(choices, draw, 1 + seed % 3, 1 + is_wide)}, {OP: "mismatch"})
            if {"wrong", "passed"} <= {result.status for result in testbed.night([fault])}:
                return [fault]

    return plant


def faults_across_ops(testbed: Testbed) -> Callable[[int], list[Fault]]:
    """One to three parameters, in every op. Ops name their output, and for odd seeds differ in wording."""
    choices = testbed.choices(OP)

    def plant(seed: int) -> list[Fault]:
        draw = random.Random(seed)
        messages = {}
        for letter, op in zip("abcdefghijklmnopqrstuvwxyz", testbed.resolver.matrix.ops, strict=False):
            wording = draw.choice(_WORDINGS) if seed % 2 else _WORDINGS[0]
            messages[op] = wording.format(output=f"out_{letter}", row=draw.randrange(100))
        while True:  # until the plan meets it in two ops
            fault = Fault(_draw(choices, draw, 1 + seed % 3), messages)
            if len({result.target.cell.op for result in testbed.night([fault]) if result.failed}) > 1:
                return [fault]

    return plant


def pairs_of_faults(testbed: Testbed, messages: tuple[str, str]) -> Callable[[int], list[Fault]]:
    """Two faults of two parameters each, with no parameter in common."""
    choices = testbed.choices(OP)
    first_messages, second_messages = (dict.fromkeys(testbed.resolver.matrix.ops, text) for text in messages)

    def plant(seed: int) -> list[Fault]:
        draw = random.Random(seed)
        while True:  # until the plan meets each of them where the other is absent
            values = list(_draw(choices, draw, 4).items())
            faults = [Fault(dict(values[:2]), first_messages), Fault(dict(values[2:]), second_messages)]
            passing = [result.target for result in testbed.healthy if result.status == "passed"]
            hits = {(faults[0].hits(target), faults[1].hits(target)) for target in passing}
            if {(True, False), (False, True)} <= hits:
                return faults

    return plant


def _figures(
    name: str, testbed: Testbed, plant: Callable[[int], list[Fault]], goal: str = ""
) -> list[Figure]:
    scores = [testbed.score(plant(seed)) for seed in range(100)]
    confirmed = sum(score.confirmed for score in scores)
    unconfirmed = sum(score.unconfirmed for score in scores)
    runs = [score.runs for score in scores]
    return [
        Figure(f"{name}: exact, of 100", f"{confirmed}", f"{unconfirmed} without --confirm", goal),
        Figure(f"{name}: further runs", f"{statistics.fmean(runs):.1f}, at most {max(runs)}"),
    ]


def _joining(name: str, testbed: Testbed, goal: str = "") -> list[Figure]:
    plant = faults_across_ops(testbed)
    joined = apart = 0
    for faults in map(plant, range(100)):
        joined += testbed.is_exact(faults, triage(testbed.resolver, testbed.night(faults)))
        apart += testbed.is_exact_without_joining(faults)
    return [
        Figure(
            f"{name}, messages vary by op: one exact group without --confirm, of 100",
            f"{joined}",
            f"{apart} with the right condition for each signature by itself",
            goal,
        ),
        *_figures(f"{name}, messages vary by op", testbed, plant, "95"),
        *_figures(f"{name}, two faults, one message", testbed, pairs_of_faults(testbed, ("bad", "bad"))),
        *_figures(f"{name}, two faults, two messages", testbed, pairs_of_faults(testbed, ("bad", "worse"))),
    ]


def _reporting(testbed: Testbed) -> Figure:
    """One planted fault, and one target in twenty failing at random with one of 50 messages."""
    draw, plan = random.Random(0), testbed.plan
    results = testbed.night(faults_of_one_op(testbed)(0))
    for place, result in enumerate(results):
        if draw.random() < 0.05:
            results[place] = Result(result.target, "crashed", result.ran_on, error="x" * draw.randint(1, 50))
    run = Results(
        "run",
        plan.id,
        plan.backend,
        plan.tier,
        plan.date,
        plan.date,
        plan.axes,
        plan.device_axis,
        tuple(results),
    )
    started = time.process_time()
    summary = summary_markdown(
        testbed.resolver.matrix, plan, Findings(run, triage(testbed.resolver, results))
    )
    seconds = time.process_time() - started
    failed = sum(result.failed for result in results)
    name = f"triage and summary.md of {len(results):,} results, {failed:,} failed"
    return Figure(name, f"{seconds:.1f} s of CPU, {len(summary) / 1000:.0f} kB")


def measure() -> list[Figure]:
    project = Project.open(ROOT)
    day, thin = Testbed(project, "ck"), Testbed(project, "ck", budget=4, op=OP)
    return [
        *_figures("ck, the day's plan", day, faults_of_one_op(day), goal="95"),
        *_figures("ck, 16 targets of one op", thin, faults_of_one_op(thin)),
        *_figures("the same, with axes and lists of values", thin, faults_of_one_op(thin, is_wide=True)),
        *_joining("triton, 2,000 targets", Testbed(project, "triton", budget=2000, gfx="gfx942"), goal="95"),
        *_joining("triton, 200 targets", Testbed(project, "triton", budget=200, gfx="gfx942")),
        _reporting(day),
    ]
