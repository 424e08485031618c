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
_DAYS = range(20_000, 20_050)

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


def _methods(project: Project, cases: Sequence[Case], places: Sequence[int]) -> dict[str, Method]:
    """Each chooses among the cases at `places`."""
    fifth, offered = len(places) // 5, [cases[place] for place in places]
    by_function = defaultdict(list)
    for place in places:
        by_function[cases[place].test].append(place)
    place_of_case = {cases[place].key: place for place in places}
    place_of_target = {}
    for target, case in cases_by_target(project.resolver(), project.cells()):
        if case.key in place_of_case:
            place_of_target[target] = place_of_case[case.key]
    ops = {target.cell.op for target in place_of_target}

    def from_plugin(day: int, method: str) -> list[int]:
        return [places[number] for number in sample_cases(offered, method, fifth, day).chosen]

    def from_root(day: int) -> list[int]:
        plan = project.sample(seed=day, budget=fifth, where={"op": ops})
        return [place_of_target[target] for target in plan.targets]

    def of_each_function(day: int, fraction: float) -> list[int]:
        chosen, generator = [], random.Random(day)
        for members in by_function.values():
            chosen += generator.sample(members, max(1, math.ceil(len(members) * fraction)))
        return chosen

    return {
        "The plugin, a fifth": lambda day: from_plugin(day, "weighted"),
        "A root's daily tier, a fifth": from_root,
        "Uniform random, a fifth": lambda day: random.Random(day).sample(places, fifth),
        "Uniform random, three fifths": lambda day: random.Random(day).sample(places, 3 * fifth),
        "One case of each function": lambda day: of_each_function(day, 0),
        "A fifth of each function, at random": lambda day: of_each_function(day, 1 / 5),
        "The plugin, pairwise": lambda day: from_plugin(day, "covering"),
    }


def _found(faults: Sequence[set[int]], samples: Sequence[set[int]]) -> list[float]:
    return [sum(not sample.isdisjoint(fault) for fault in faults) / len(faults) for sample in samples]


def measure() -> list[Figure]:
    project, faults = Project.open(_RECORDING), _read_faults()
    cases = read_cases(project.matrix.files, "pytest")
    affected = {cases[place].file for fault in faults for place in fault}
    scopes = {
        "The whole suite": list(range(len(cases))),
        "Only the files of the ops with faults": [n for n, case in enumerate(cases) if case.file in affected],
    }
    figures = []
    for scope, places in scopes.items():
        figures.append(Figure(f"**{scope}**", f"{len(places):,} cases, {len(faults)} faults"))
        for name, method in _methods(project, cases, places).items():
            samples = [set(method(day)) for day in _DAYS]
            found, size = _found(faults, samples), statistics.mean(map(len, samples))
            outcome = f"{size:,.0f} cases find {statistics.mean(found):.1%}; at worst {min(found):.1%}"
            figures.append(Figure(name, outcome))
    return figures
