"""The figures that the report page plots, night by night."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping

from ck_matrix.history.batches import TICKS
from ck_matrix.history.coverage import DAYS
from ck_matrix.history.names import Names
from ck_matrix.history.schema import unpack
from ck_matrix.history.speed import recent_nights
from ck_matrix.model.trends import Trend

__all__ = ["trends"]

_NIGHTS = 90

Lines = Mapping[str, list[tuple[str, float]]]


def trends(names: Names, started: str) -> list[Trend]:
    """Up to the run that began at `started`. A plot with nothing to show is left out."""
    runs = recent_nights(names.database, names.backend, started, _NIGHTS)
    plots = [
        Trend("Pass rate", "%", _rates(names, runs)),
        Trend(f"Coverage of the last {DAYS} days", "%", _coverage(names, runs)),
        *(
            Trend(f"Speed of the sentinels on {place}, against their first night here", "%", lines)
            for place, lines in sorted(_speeds(names, runs).items())
        ),
    ]
    return [plot for plot in plots if any(plot.lines.values())]


def _among(runs: list[int]) -> str:
    return f"run.id IN ({', '.join(map(str, runs))})"


def _rates(names: Names, runs: list[int]) -> Lines:
    rows = names.database.execute(
        "SELECT date, sum(tried), sum(passed), sum(verified), sum(failed) "
        f"FROM run JOIN batch ON run = run.id WHERE {_among(runs)} GROUP BY date ORDER BY date"
    ).fetchall()
    return {
        name: [(date, 100 * counts[column] / tried) for date, tried, *counts in rows]
        for column, name in enumerate(["passed", "verified", "failed"])
    }


def _coverage(names: Names, runs: list[int]) -> Lines:
    rows = names.database.execute(
        f"SELECT DISTINCT date, targets, pairs FROM coverage JOIN run USING (backend, date) "
        f"WHERE {_among(runs)} ORDER BY date"
    ).fetchall()
    return {
        name: [(date, 100 * shares[column]) for date, *shares in rows]
        for column, name in enumerate(["targets", "pairs"])
    }


def _speeds(names: Names, runs: list[int]) -> dict[str, Lines]:
    """By place, the geometric mean for each op. A plot holds few lines, so those that moved most lead."""
    first: dict[object, int] = {}
    changes: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
    for date, cell, place, target, packed in names.database.execute(
        "SELECT date, cell, place, target, timings FROM run JOIN batch ON run = run.id "
        f"JOIN sentinel USING (cell) JOIN detail ON batch = batch.id WHERE {_among(runs)} ORDER BY started"
    ):
        timings = unpack(packed)
        for _, problem, slowness in timings[timings[:, 0] == target].tolist():
            start = first.setdefault((cell, place, target, problem), slowness)
            changes[place, names.cells[cell].op, date].append(slowness - start)
    speeds: dict[str, dict[str, list[tuple[str, float]]]] = {}
    for (place, op, date), own in sorted(changes.items()):
        speeds.setdefault(place, {}).setdefault(op, []).append(
            (date, 100 * math.exp(-statistics.fmean(own) / TICKS))
        )
    return {
        place: dict(sorted(lines.items(), key=lambda line: -abs(line[1][-1][1] - 100)))
        for place, lines in speeds.items()
    }
