"""The commands that read a plan or a run, on a night's 32,000 targets and at ten times the budget."""

from __future__ import annotations

import dataclasses
import functools
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.figures import ROOT, Figure, time_call, time_command
from benchmarks.history import night_of, timed
from ck_matrix import Plan, Project
from ck_matrix.model.axes import EVERYTHING
from ck_matrix.run.shards import shard_of

_BUDGETS = (8_000, 80_000)
_SHARDS = 4


def _write_shards(plan: Plan, folder: Path) -> list[Path]:
    """Made-up results in which every target passes four timed problems."""
    problems = defaultdict(lambda: [f"k={k},m=256,n=256" for k in (64, 128, 192, 256)])
    results = {result.target: result for result in timed(plan, problems, random.Random(0))}
    parts = [folder / f"shard{index}" for index in range(1, _SHARDS + 1)]
    for index, part in enumerate(parts, 1):
        night = night_of(plan, [results[target] for target in shard_of(plan, EVERYTHING, (index, _SHARDS))])
        shard = dataclasses.replace(night, run_id=part.name, plan_id=plan.id, shard=(index, _SHARDS))
        shard.save(part / "results.json")
        plan.save(part / "plan.json")
    return parts


def _copy_json(files: list[Path]) -> None:
    for file in files:
        json.dumps(json.loads(file.read_bytes()))


def measure() -> list[Figure]:
    sizes, timings, baselines = [], defaultdict(list), defaultdict(list)
    for budget in _BUDGETS:
        plan = Project.open(ROOT).sample(backend="ck", budget=budget, seed=0)
        sizes.append(f"{len(plan.targets):,}")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            parts = _write_shards(plan, folder)
            plan_file = parts[0] / "plan.json"
            commands = {
                f"export --format {kind}": (["export", plan_file, "--format", kind], [plan_file])
                for kind in ("cmake", "ninja", "manifests", "budgets", "github")
            }
            commands["merge"] = ["merge", *parts, "--no-record"], [part / "results.json" for part in parts]
            for title, (words, inputs) in commands.items():
                timings[title].append(str(time_command(*words, "--out", folder / title, repeats=1)))
                baselines[title].append(f"{time_call(functools.partial(_copy_json, inputs)):.2f} s")
    return [
        Figure(
            f"{title}, {' / '.join(sizes)} targets",
            " / ".join(measured),
            f"reading and writing its JSON: {' / '.join(baselines[title])}",
        )
        for title, measured in timings.items()
    ]
