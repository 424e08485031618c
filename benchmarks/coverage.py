"""Coverage per kernel compiled: the daily sampler beside uniform random and CK's method."""

from __future__ import annotations

import datetime
import itertools
import math
import operator
import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from benchmarks.figures import ROOT, Figure
from ck_matrix import Cell, Project
from ck_matrix.model.targets import Target

Point = Mapping[str, object]
Method = Callable[[Sequence[Point], int, random.Random], list[int]]

_WHERE = {"op": "gemm_universal", "gfx": "gfx942"}
_CK_ORDER = [f"{part}_{side}" for part in ("tile", "warp", "warp_tile") for side in "mnk"]
_CK_ORDER += ["pipeline", "epilogue", "scheduler", "persistent"]
_FIRST_DAY = datetime.date(2027, 3, 1)
_SHARE = 35
"""A cell's part of CK's daily 8,000."""


def uniform(points: Sequence[Point], count: int, rng: random.Random) -> list[int]:
    return rng.sample(range(len(points)), count)


def _coordinates(points: Sequence[Point]) -> np.ndarray:
    """Each parameter scaled to 0..1: numbers by size, and the others by alphabetical rank."""
    columns = []
    for name in _CK_ORDER:
        values = [point[name] for point in points]
        column = np.array(values) if type(values[0]) is int else np.unique(values, return_inverse=True)[1]
        columns.append((column - column.min()) / max(np.ptp(column), 1))
    return np.stack(columns, axis=1)


def cks_method(points: Sequence[Point], count: int, rng: random.Random) -> list[int]:
    """CK's sampler, restated: shifted Sobol points over the list, then 200 steps of annealing.

    A step offers a random point in place of the pick that lies nearest to another, by Manhattan distance.
    """
    shift = rng.getrandbits(32)
    sobol = (int(f"{index ^ index >> 1:032b}"[::-1], 2) ^ shift for index in range(4 * count))
    picks = list(dict.fromkeys(number * len(points) >> 32 for number in sobol))[:count]
    places = _coordinates(points)
    for step in range(200):
        gaps = np.abs(places[picks][:, None] - places[picks]).sum(axis=2) + np.diag([math.inf] * count)
        crowded = int(gaps.min(axis=1).argmin())
        offered = rng.randrange(len(points))
        while offered in picks:
            offered = rng.randrange(len(points))
        gain = np.abs(places[np.delete(picks, crowded)] - places[offered]).sum(axis=1).min() - gaps.min()
        if gain > 0 or rng.random() < math.exp(gain / (1 - 0.99 * step / 200)):
            picks[crowded] = offered
    return picks


def _tuples(points: Iterable[Point], varying: Sequence[str], strength: int) -> set[object]:
    found: set[object] = set()
    for point in points:
        found.update(itertools.combinations([(name, point[name]) for name in varying], strength))
    return found


def _by_cell(targets: Iterable[Target]) -> defaultdict[Cell, list[Point]]:
    points: defaultdict[Cell, list[Point]] = defaultdict(list)
    for target in targets:
        points[target.cell].append(target.params)
    return points


def _varying(points: Sequence[Point]) -> list[str]:
    return [name for name in points[0] if len({point[name] for point in points}) > 1]


class Bench:
    """gemm_universal's CK space on one device. A `method` of None is the product's sampler."""

    def __init__(self) -> None:
        self.project = Project.open(ROOT)
        self.points = _by_cell(self.project.targets("ck", _WHERE))
        self.varying = {}
        self.valid = {}
        for cell, points in self.points.items():
            points.sort(key=operator.itemgetter(*_CK_ORDER))
            self.varying[cell] = _varying(points)
            for strength in (2, 3):
                self.valid[cell, strength] = len(_tuples(points, self.varying[cell], strength))

    def day(self, method: Method | None, share: int, day: int) -> dict[Cell, list[Point]]:
        if method is None:
            date = _FIRST_DAY + datetime.timedelta(day)
            budget = share * len(self.points)
            return _by_cell(self.project.sample(backend="ck", where=_WHERE, budget=budget, date=date).targets)
        rng = random.Random(day)
        chosen = {}
        for cell, points in self.points.items():
            chosen[cell] = [points[index] for index in method(points, share, rng)]
        return chosen

    def fractions(self, method: Method | None, share: int, days: int) -> dict[int, list[float]]:
        """By strength, the fraction covered in each cell on each day."""
        fractions: dict[int, list[float]] = {2: [], 3: []}
        for day in range(days):
            for cell, chosen in self.day(method, share, day).items():
                for strength in fractions:
                    covered = len(_tuples(chosen, self.varying[cell], strength))
                    fractions[strength].append(covered / self.valid[cell, strength])
        return fractions

    def days_to_touch_all(self, method: Method | None, start: int) -> int:
        cell = Cell.of("gemm_universal", {"dtype": "fp16", "layout": "rcr", "gfx": "gfx942"})
        points, seen = self.points[cell], set()
        day = start
        while len(seen) < len(points):
            day += 1
            if method is None:
                chosen = self.day(None, _SHARE, day)[cell]
            else:
                chosen = [points[index] for index in method(points, _SHARE, random.Random(day))]
            seen.update(tuple(point.values()) for point in chosen)
        return day - start


def bundled_days() -> list[Figure]:
    """What the bundled daily run covers over many days on one device, beside uniform random picks."""
    project, where = Project.open(ROOT), {"gfx": "gfx942"}
    valid = _by_cell(project.targets(where={**where, "op": list(project.matrix.weights)}))
    varying = {cell: _varying(points) for cell, points in valid.items()}

    def count(chosen: Mapping[Cell, Sequence[Point]], strength: int) -> int:
        return sum(len(_tuples(points, varying[cell], strength)) for cell, points in chosen.items())

    pairs, triples = count(valid, 2), count(valid, 3)

    def shares(chosen: Mapping[Cell, Sequence[Point]]) -> str:
        return f"{count(chosen, 2) / pairs:.1%} of pairs, {count(chosen, 3) / triples:.1%} of triples"

    figures, targets, rng = [], [], random.Random(0)
    for day in range(1, 91):
        targets += project.sample(where=where, date=_FIRST_DAY + datetime.timedelta(day)).targets
        if day in (7, 30, 90):
            ours = _by_cell(targets)
            # As many picks in each cell as the sampler made there.
            by_chance = {cell: rng.choices(valid[cell], k=len(points)) for cell, points in ours.items()}
            baseline = f"uniform random: {shares(by_chance)}"
            figures.append(Figure(f"{day} days of the bundled run", shares(ours), baseline))
    return figures


METHODS: dict[str, Method | None] = {"ck-matrix": None, "CK's method": cks_method, "uniform random": uniform}


def _plot(curves: Mapping[str, Mapping[int, Mapping[int, float]]]) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for axis, strength, noun in zip(axes, (2, 3), ("pairs", "triples"), strict=True):
        for (name, curve), style in zip(curves.items(), ("o-", "s--", "^:"), strict=True):
            axis.plot(
                list(curve),
                [100 * covered[strength] for covered in curve.values()],
                style,
                label=name,
                markersize=4,
            )
        axis.set(
            title=f"Valid {noun} covered in a day, %", xlabel="kernels compiled in a cell", ylim=(40, 101)
        )
        axis.grid(alpha=0.3)
    axes[0].legend(loc="lower right")
    figure.savefig(ROOT / "docs" / "images" / "coverage.png", dpi=110)


def measure() -> list[Figure]:
    bench = Bench()
    at_share = {name: bench.fractions(method, _SHARE, 20) for name, method in METHODS.items()}
    curves: dict[str, dict[int, dict[int, float]]] = {name: {} for name in METHODS}
    for name, method in METHODS.items():
        for share in (8, 12, 16, 20, 24, 28, 32, 35, 40, 45, 50, 56, 63, 70, 80, 90):
            fractions = bench.fractions(method, share, 2)
            curves[name][share] = {2: statistics.mean(fractions[2]), 3: statistics.mean(fractions[3])}
    _plot(curves)

    def figure(title: str, value: Callable[[str], str], goal: str = "") -> Figure:
        ours, *others = METHODS
        return Figure(title, value(ours), "; ".join(f"{name}: {value(name)}" for name in others), goal)

    def kernels_for(name: str, strength: int, level: float) -> str:
        for share, covered in curves[name].items():
            if covered[strength] >= level:
                return str(share)
        return "over 90"

    def days(name: str) -> str:
        trials = sorted(bench.days_to_touch_all(METHODS[name], start) for start in range(0, 25_000, 5_000))
        return f"{statistics.median(trials):,} ({trials[0]:,} to {trials[-1]:,})"

    return [
        figure("Pairs, mean of 20 days × 16 cells", lambda name: f"{statistics.mean(at_share[name][2]):.1%}"),
        figure("Pairs, worst cell and day", lambda name: f"{min(at_share[name][2]):.1%}", "100%"),
        figure("Triples, mean", lambda name: f"{statistics.mean(at_share[name][3]):.1%}", "93%"),
        figure("Kernels a cell for 99.5% of pairs", lambda name: kernels_for(name, 2, 0.995)),
        figure("Kernels a cell for 93% of triples", lambda name: kernels_for(name, 3, 0.93)),
        figure("Days until all 2,384 targets of a cell have run, median of five", days, "138"),
        *bundled_days(),
    ]
