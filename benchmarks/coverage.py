"""Coverage per kernel compiled: the daily sampler beside uniform random and CK's method."""

from __future__ import annotations

import datetime
import itertools
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from benchmarks.figures import ROOT, Figure
from ck_matrix import Cell, Project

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
    picks = list(dict.fromkeys(own * len(points) >> 32 for own in sobol))[:count]
    places = _coordinates(points)
    for step in range(200):
        gaps = np.abs(places[picks][:, None] - places[picks]).sum(axis=2) + np.diag([math.inf] * count)
        crowded = int(gaps.min(axis=1).argmin())
        offered = next(own for own in iter(lambda: rng.randrange(len(points)), None) if own not in picks)
        gain = np.abs(places[np.delete(picks, crowded)] - places[offered]).sum(axis=1).min() - gaps.min()
        if gain > 0 or rng.random() < math.exp(gain / (1 - 0.99 * step / 200)):
            picks[crowded] = offered
    return picks


class Bench:
    def __init__(self) -> None:
        self.project = Project.open(ROOT)
        self.points: defaultdict[Cell, list[Point]] = defaultdict(list)
        for target in self.project.targets("ck", _WHERE):
            self.points[target.cell].append(target.params)
        for own in self.points.values():
            own.sort(key=lambda point: [point[name] for name in _CK_ORDER])
        self.varying = {
            cell: [n for n in own[0] if len({p[n] for p in own}) > 1] for cell, own in self.points.items()
        }
        self.valid = {
            (cell, t): self._tuples(cell, own, t) for cell, own in self.points.items() for t in (2, 3)
        }

    def _tuples(self, cell: Cell, points: Sequence[Point], strength: int) -> int:
        rows = ([(name, point[name]) for name in self.varying[cell]] for point in points)
        return len({own for row in rows for own in itertools.combinations(row, strength)})

    def day(self, method: Method | None, share: int, day: int) -> dict[Cell, list[Point]]:
        if method:
            rng = random.Random(day)
            return {
                cell: [own[index] for index in method(own, share, rng)] for cell, own in self.points.items()
            }
        date = _FIRST_DAY + datetime.timedelta(day)
        plan = self.project.sample(backend="ck", where=_WHERE, budget=share * len(self.points), date=date)
        return {
            cell: [target.params for target in plan.targets if target.cell == cell] for cell in self.points
        }

    def fractions(self, method: Method | None, share: int, days: int) -> dict[int, list[float]]:
        """By strength, the fraction covered in each cell on each day."""
        chosen = [item for day in range(days) for item in self.day(method, share, day).items()]
        return {t: [self._tuples(cell, own, t) / self.valid[cell, t] for cell, own in chosen] for t in (2, 3)}

    def days_to_touch_all(self, method: Method | None, start: int) -> int:
        cell = Cell.of("gemm_universal", {"dtype": "fp16", "layout": "rcr", "gfx": "gfx942"})
        points, seen = self.points[cell], set()
        for day in itertools.count(start + 1):
            own = (
                [points[i] for i in method(points, _SHARE, random.Random(day))]
                if method
                else self.day(None, _SHARE, day)[cell]
            )
            seen.update(tuple(point.values()) for point in own)
            if len(seen) == len(points):
                return day - start
        raise AssertionError


METHODS: dict[str, Method | None] = {"ck-matrix": None, "CK's method": cks_method, "uniform random": uniform}


def _plot(curves: Mapping[str, Mapping[int, Mapping[int, float]]]) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for axis, strength, noun in zip(axes, (2, 3), ("pairs", "triples"), strict=True):
        for (name, curve), style in zip(curves.items(), ("o-", "s--", "^:"), strict=True):
            axis.plot(
                list(curve), [100 * own[strength] for own in curve.values()], style, label=name, markersize=4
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
    curves = {
        name: {
            share: {t: statistics.mean(own) for t, own in bench.fractions(method, share, 2).items()}
            for share in (8, 12, 16, 20, 24, 28, 32, 35, 40, 45, 50, 56, 63, 70, 80, 90)
        }
        for name, method in METHODS.items()
    }
    _plot(curves)

    def figure(title: str, value: Callable[[str], str], goal: str = "") -> Figure:
        ours, *others = METHODS
        return Figure(title, value(ours), "; ".join(f"{name}: {value(name)}" for name in others), goal)

    def kernels_for(name: str, strength: int, level: float) -> str:
        return next((str(share) for share, own in curves[name].items() if own[strength] >= level), "over 90")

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
    ]
