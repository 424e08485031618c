"""`compare` on real kernels with real noise: false alarms, and a planted slowdown of about 5%.

    python -m benchmarks compare

On a GPU it times the bundled GEMM. Without one, it times a loop on the processor. Progress goes to stderr.

    CK_MATRIX_BENCH_TRIES     comparisons of each kind (20)
    CK_MATRIX_BENCH_SECONDS   after this long it reports what it has (270)
    CK_MATRIX_BENCH_TIMINGS   a file for every raw timing, as a JSON object to a line

A GPU worker takes seconds to start, so the tries share a pool of workers. No two tries use the same pair of
them, and no timing is used twice. Whole `compare` commands, with workers of their own, come last.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import datetime
import importlib.util
import itertools
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import yaml

from benchmarks.figures import ROOT, Figure
from ck_matrix import Project, Result, RunOptions
from ck_matrix.api.comparing import THRESHOLD_OF_COMMITS, open_copy
from ck_matrix.backends.triton.devices import find_gpus
from ck_matrix.commits.bench import Bench
from ck_matrix.commits.comparison import ComparedSide, Comparison
from ck_matrix.commits.copies import CodeRepository
from ck_matrix.commits.interleaving import Interleaving
from ck_matrix.commits.speed import Ratio, pair_timings, ratio_of
from ck_matrix.history.file import add_run, reading
from ck_matrix.run.execute import new_run
from ck_matrix.run.stopping import Stop

PLANTED = 0.05
NIGHTS = 10
"""Before the one that the history's detector judges."""
SECONDS_FOR_A_COMMAND = 30

Night = dict[str, Result]
"""One result for each target."""


class Kernels:
    """The bundled GEMM. Four persistent programs take 80 tiles each, so that the kernel runs far longer than
    its launch while the reference stays cheap. The slowdown is that each computes its last tile again.
    """

    driver, steps = "triton", 80

    def __init__(self, root: Path, gfx: str) -> None:
        self._root = root
        for name in ("matrix", "sampling", "kernels"):
            shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
        spaces = yaml.safe_load((path := root / "matrix/triton/gemm.yaml").read_text())
        spaces["spaces"]["triton_gemm"]["problems"] = [
            {"sizes": {"m": 640, "n": 512, "k": 512, "programs": 4}}
        ]
        path.write_text(yaml.safe_dump(spaces, sort_keys=False))
        point = "block_m=32,block_n=32,group_m=1,k_splits=1,mma_size=16,num_stages=2,num_warps=2"
        self.ids = [
            f"triton:gemm_universal:{dtype}:{gfx}:rcr:block_k={block_k},{point},padding=none,schedule=persistent"
            for dtype, block_k in [("fp16", 32), ("bf16", 64)]
        ]

    def plant(self, extra_steps: int) -> None:
        text = (ROOT / "kernels/gemm_universal.py").read_text()
        for old, new in [
            (
                "for turn in range(turns(c, T)):",
                f"last = turns(c, T) - 1\n    for turn in range(last + {1 + extra_steps}):",
            ),
            ("next_corner(turn, c, T)", "next_corner(tl.minimum(turn, last), c, T)"),
        ]:
            if text.count(old) != 1:
                raise RuntimeError(f"the kernel no longer has {old!r}")
            text = text.replace(old, new)
        (self._root / "kernels/gemm_universal.py").write_text(text)


class Loop:
    """A stand-in for a machine with no GPU: a program that times a loop of its own."""

    driver, steps = "command", 200
    ids = ("command:loop:single", "command:loop:double")

    def __init__(self, root: Path) -> None:
        self._root = root
        settings = {"run": ["{python}", "-S", "loop.py"], "metrics": {"latency_ms": r"^(\S+)"}}
        matrix = {
            "format": 1,
            "axes": {"precision": {"values": ["single", "double"]}},
            "ops": {"loop": {"precision": ["single", "double"]}},
            "backends": {"command": {"settings": settings}},
            "spaces": {"loops": {"ops": ["loop"], "sources": ["loop.py"]}},
        }
        (root / "matrix").mkdir(parents=True)
        (root / "matrix/matrix.yaml").write_text(yaml.safe_dump(matrix))
        self.plant(0)

    def plant(self, extra_steps: int) -> None:
        loop = f"sum(range({200 * (self.steps + extra_steps)}))"
        timing = f"min(-time.perf_counter() + 0 * {loop} + time.perf_counter() for _ in range(9))"
        (self._root / "loop.py").write_text(f"import time\nprint(1000 * {timing})\n")


class Experiment(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.tries = int(os.environ.get("CK_MATRIX_BENCH_TRIES", "20"))
        self._started, self._seconds = (
            time.monotonic(),
            float(os.environ.get("CK_MATRIX_BENCH_SECONDS", "270")),
        )
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._raw = Path(os.environ.get("CK_MATRIX_BENCH_TIMINGS", os.devnull))
        self._raw.write_text("")
        self._root = self._scratch / "root"
        gpus = find_gpus() if importlib.util.find_spec("torch") else []
        self.device = gpus[0][0].name if gpus else "the processor"
        self._work: Kernels | Loop
        if gpus:  # another maker's card runs the targets of gfx950
            self._work = Kernels(self._root, gpus[0][1].arch if gpus[0][1].vendor == "amd" else "gfx950")
        else:
            self._work = Loop(self._root)
        self._git("init", "--quiet")
        self.base = self._commit()
        self._repository = CodeRepository.of(self._root, self._work.driver, {})
        self._project = Project.open(self._root)
        self._plan = self._project.plan_of(self._work.ids)
        self._options = RunOptions(jobs=1, cache=self._scratch / "cache")

    @property
    def seconds_left(self) -> float:
        return self._started + self._seconds - time.monotonic()

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self._started:5.1f} s] {text}", file=sys.stderr, flush=True)

    def plant(self, fraction: float) -> str:
        """A commit that does about this much more work."""
        self._work.plant(max(1, round(fraction * self._work.steps)))
        return self._commit()

    def benches(self, commits: Sequence[str]) -> list[Bench]:
        """One for each item, with a worker of its own. They start side by side."""

        def start(commit: str) -> Bench:
            copy = self._repository.check_out(
                commit, Path(tempfile.mkdtemp(dir=self._scratch)), self._options
            )
            bench = self.enter_context(
                Bench(copy, open_copy(copy).resolver_for(self._plan), self._plan, Stop(None))
            )
            bench.build()
            self.night(bench)
            return bench

        with concurrent.futures.ThreadPoolExecutor(len(commits)) as threads:
            return list(threads.map(start, commits))

    def night(self, bench: Bench) -> Night:
        results = {}
        for target_id in self._work.ids:
            results.update(bench.run([target_id]))
            if (result := results[target_id]).status != "passed":
                raise RuntimeError(f"{target_id}: {result.status}: {result.error}\n{result.log}")
        return results

    def true_ratio(
        self, bases: Sequence[Bench], heads: Sequence[Bench], rounds: int
    ) -> tuple[Ratio, list[Night], list[Night]]:
        """From timings that no try sees, over all the workers; and those timings."""
        samples, base_nights, head_nights = [], [], []
        for number in range(rounds):
            base_nights.append(self.night(bases[number % len(bases)]))
            head_nights.append(self.night(heads[number % len(heads)]))
            timings = {}
            for target_id in self._work.ids:
                timings.update(pair_timings(base_nights[-1][target_id], head_nights[-1][target_id]))
            samples.append(statistics.fmean(timing.sample for timing in timings.values()))
            self._save({"kind": "size", "round": number, "of": rounds, "timings": list(timings.values())})
        return ratio_of(samples, 0.05), base_nights, head_nights

    def compare(self, kind: str, base: Bench, head: Bench, workers: tuple[int, int]) -> Comparison:
        sides = ComparedSide("base", None), ComparedSide("head", None)
        interleaving = Interleaving(base, head, self._plan.targets, THRESHOLD_OF_COMMITS)
        comparison = interleaving.compare(sides, max(1, self.seconds_left))
        timings = {series.target.id: series.timings for series in comparison.series}
        self._save({"kind": kind, "workers": workers, "timings": timings})
        ratios = ", ".join(str(series.ratio) for series in comparison.series)
        verdict = "no alarm" if comparison.ok else "ALARM"
        self.say(f"{kind} {workers}: {verdict} after {comparison.rounds} rounds: {ratios}")
        return comparison

    def command(self, kind: str, head: str) -> Figure:
        words = ["compare", self.base, head, "--format", "json", "--max-time", "8", "--root", str(self._root)]
        for target_id in self._work.ids:
            words += ["--target", target_id]
        started = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", "ck_matrix", *words, "--no-cache"],
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        if not done.stdout:
            return Figure(f"The whole command, {kind}", f"exit {done.returncode}: {done.stderr[-300:]}")
        record = json.loads(done.stdout)
        self._save({"kind": f"command, {kind}", "timings": record["timings"]})
        ratios = ", ".join(f"{op['ratio']:.3f}×" for op in record["ops"])
        outcome = f"exit {done.returncode} in {time.monotonic() - started:.0f} s: {ratios}"
        return Figure(f"The whole command, {kind}", outcome)

    def history_alarms(self, earlier: Sequence[Night], tonight: Sequence[Night], seed: int) -> int:
        """Of as many histories as there are tries, each of different timings: how many report a slowdown."""
        alarms, resolver = 0, self._project.resolver(self._plan.backend)
        plan = dataclasses.replace(self._plan, tier="daily")
        for number in range(self.tries):
            last = number % len(tonight)
            others = [night for place, night in enumerate(earlier) if place != last]
            nights = [*random.Random(seed + number).sample(others, NIGHTS), tonight[last]]
            path = Path(tempfile.mkdtemp(dir=self._scratch), "history.sqlite")
            for day, night in enumerate(nights):
                date = str(datetime.date(2020, 1, 1) + datetime.timedelta(day))
                run = dataclasses.replace(new_run(plan), date=date, started=f"{date}T01:00:00.000+00:00")
                add_run(path, resolver, plan, dataclasses.replace(run, results=tuple(night.values())))
            with reading(path, plan.backend) as store:
                if store.unjudged_ops(store.runs()[-1]):
                    raise RuntimeError("the history did not judge speed")
                alarms += bool(store.slowdowns(store.runs()[-1]))
        return alarms

    def _save(self, record: dict[str, object]) -> None:
        with self._raw.open("a") as file:
            print(json.dumps(record), file=file)

    def _commit(self) -> str:
        self._git("add", "--all")
        self._git("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message", "A change")
        return self._git("rev-parse", "HEAD")

    def _git(self, *words: str) -> str:
        command = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", *words]
        return subprocess.run(
            command, cwd=self._root, check=True, capture_output=True, text=True
        ).stdout.strip()


def measure() -> list[Figure]:
    figures = []
    with Experiment() as experiment:

        def add(figure: Figure) -> None:
            experiment.say(f"{figure.name}: {figure.ours}")
            figures.append(figure)

        # Enough workers for each try to have a pair of its own.
        base_count = math.ceil((1 + math.sqrt(1 + 8 * experiment.tries)) / 2)
        slow_count = math.ceil(experiment.tries / base_count)
        # What the planted work costs depends on the device, so two doses are tried, and the third is aimed.
        doses = [PLANTED, 2 * PLANTED]
        *bases, small, large = experiment.benches(
            [experiment.base] * base_count + list(map(experiment.plant, doses))
        )
        experiment.say("The workers are up.")
        small_size, _, _ = experiment.true_ratio(bases, [small], 10)
        large_size, _, much_slower_nights = experiment.true_ratio(bases, [large], 10)
        costs = [small_size.value - 1, large_size.value - 1]
        small.close()
        large.close()
        slope = min(max((costs[1] - costs[0]) / PLANTED, 0.5), 2)
        dose = PLANTED + (PLANTED - costs[0]) / slope
        experiment.say(f"5% and 10% more work cost {costs[0]:.1%} and {costs[1]:.1%}; {dose:.1%} is planted.")
        slow_commit = experiment.plant(dose)
        slow = experiment.benches([slow_commit] * slow_count)

        size, base_nights, slow_nights = experiment.true_ratio(bases, slow, max(30, experiment.tries))
        times = [f"{result.runs[0].metrics['latency_ms']:.3f} ms" for result in base_nights[0].values()]
        add(
            Figure(
                f"The planted slowdown on {experiment.device}", str(size), " and ".join(times), "about 1.05×"
            )
        )
        quiet = experiment.history_alarms(base_nights, base_nights, seed=0)
        add(
            Figure("History's detector, with no change", f"{quiet} alarms in {experiment.tries}", goal="none")
        )
        caught = experiment.history_alarms(base_nights, slow_nights, seed=1000)
        add(Figure("History's detector, on the first slow night", f"{caught} of {experiment.tries} caught"))

        caught = experiment.history_alarms(base_nights, much_slower_nights, seed=2000)
        add(Figure(f"The same, {costs[1]:.1%} slower", f"{caught} of {experiment.tries} caught"))

        # The two kinds take turns, so that both have their share if time runs out.
        same_pairs = itertools.combinations(range(base_count), 2)
        slow_pairs = itertools.product(range(base_count), range(slow_count))
        same, planted = [], []
        for (one, other), (base, head) in itertools.islice(
            zip(same_pairs, slow_pairs, strict=False), experiment.tries
        ):
            if experiment.seconds_left > 0:
                same.append(experiment.compare("same", bases[one], bases[other], (one, other)))
                planted.append(experiment.compare("planted", bases[base], slow[head], (base, head)))
        for name, tries, goal in [
            ("A commit with itself", same, "none"),
            ("With the slowdown", planted, "18 in 20"),
        ]:
            rounds = statistics.fmean([comparison.rounds or 0 for comparison in tries] or [0])
            alarms = f"{sum(not comparison.ok for comparison in tries)} alarms in {len(tries)}"
            add(Figure(name, f"{alarms}, in {rounds:.0f} rounds on average", _single_timings(tries), goal))

        for kind, commit in [("with the slowdown", slow_commit), ("a commit with itself", experiment.base)]:
            if experiment.seconds_left > SECONDS_FOR_A_COMMAND:
                add(experiment.command(kind, commit))
    return figures


def _single_timings(tries: Sequence[Comparison]) -> str:
    """The baseline: time each side once, and raise an alarm if anything is slower by the threshold."""
    alarms = 0
    for comparison in tries:
        alarms += any(
            series.timings[0].sample > math.log1p(comparison.threshold) for series in comparison.series
        )
    return f"one timing a side: {alarms} alarms"
