"""How many planted faults a sample finds, replayed from the recorded outcomes of a real suite.

Each row of `liger/faults.csv` lists the cases that failed with one fault in place, by their places in the
saved list. A sample finds the fault if it holds one of them. Nothing is run here.
"""

from __future__ import annotations

import csv
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks.figures import Figure
from ck_matrix import Project
from ck_matrix.load.cases import read_cases
from ck_matrix.model.cases import Case
from ck_matrix.resolve.suite import cases_by_target
from ck_matrix.sample.cases import sample_cases

_RECORDING = Path(__file__).parent / "liger"
_DAYS = range(20_000, 20_200)

Method = Callable[[int], Iterable[int]]
"""Gives the places of a day's cases."""


def _read_faults() -> list[set[int]]:
    faults = []
    for row in csv.DictReader((_RECORDING / "faults.csv").read_text().splitlines()):
        failing: set[int] = set()
        for span in row["failing_cases"].split():
            first, _, last = span.partition("-")
            failing.update(range(int(first), int(last or first) + 1))
        faults.append(failing)
    return faults


def _methods(project: Project, cases: Sequence[Case]) -> dict[str, Method]:
    fifth = len(cases) // 5
    by_function = defaultdict(list)
    for place, case in enumerate(cases):
        by_function[case.test].append(place)
    place_of_case = {case.key: place for place, case in enumerate(cases)}
    place_of_target = {}
    for target, case in cases_by_target(project.resolver(), project.cells()):
        place_of_target[target] = place_of_case[case.key]

    def from_root(day: int) -> list[int]:
        return [place_of_target[target] for target in project.sample(seed=day, budget=fifth).targets]

    def of_each_function(day: int, fraction: float) -> list[int]:
        chosen, generator = [], random.Random(day)
        for places in by_function.values():
            chosen += generator.sample(places, max(1, math.ceil(len(places) * fraction)))
        return chosen

    return {
        "The plugin, a fifth": lambda day: sample_cases(cases, "weighted", fifth, day).chosen,
        "A root's daily tier, a fifth": from_root,
        "Uniform random, a fifth": lambda day: random.Random(day).sample(range(len(cases)), fifth),
        "Uniform random, three fifths": lambda day: random.Random(day).sample(range(len(cases)), 3 * fifth),
        "One case of each function": lambda day: of_each_function(day, 0),
        "A fifth of each function, at random": lambda day: of_each_function(day, 1 / 5),
        "The plugin, pairwise": lambda day: sample_cases(cases, "covering", 0, day).chosen,
    }


def _found(faults: Sequence[set[int]], samples: Sequence[set[int]]) -> list[float]:
    return [sum(not sample.isdisjoint(fault) for fault in faults) / len(faults) for sample in samples]


def measure() -> list[Figure]:
    project, faults = Project.open(_RECORDING), _read_faults()
    cases = read_cases(project.matrix.files, "pytest")
    figures = [Figure("Faults and cases", f"{len(faults)} faults, {len(cases)} cases")]
    for name, method in _methods(project, cases).items():
        samples = [set(method(day)) for day in _DAYS]
        found, size = _found(faults, samples), statistics.mean(map(len, samples))
        figures.append(
            Figure(name, f"{size:.0f} cases find {statistics.mean(found):.1%}; at worst {min(found):.1%}")
        )
    return figures
