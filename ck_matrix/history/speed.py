"""Find what a night ran slower than before."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ck_matrix.history.batches import TICKS, Batch
from ck_matrix.history.database import Database
from ck_matrix.history.names import Names
from ck_matrix.history.noise import Array, changes, excesses
from ck_matrix.history.schema import Rows, unpack

__all__ = ["NIGHTS", "Slowdown", "find_slowdowns", "recent_nights"]

NIGHTS = 60
"""The dates that a series reaches back."""

_MOST_RUNS = 500
_MOST_KEPT = 200
_FALSE_ALARMS = {"op": 0.003, "cell": 0.001, "target": 0.001, "problem": 0.001}
"""For each width of group, the chance allowed in a night, which all groups of that width share."""


@dataclass(frozen=True, slots=True)
class Slowdown:
    op: str
    subject: str
    """The op, a cell, a target, or a target and a problem: the widest that slowed as a whole."""
    place: str
    timings: int
    change: float
    noise: float

    def __str__(self) -> str:
        timings = f"{self.timings:,} timings, " if self.timings > 1 else ""
        return f"{self.change:.0%} slower on {self.place} ({timings}noise {self.noise:.1%}): {self.subject}"


def recent_nights(database: Database, backend: str, started: str, dates: int) -> list[int]:
    """The runs of the last few dates up to a moment, oldest first."""
    seen: set[str] = set()
    runs: list[int] = []
    for run, date in database.execute(
        "SELECT id, date FROM run WHERE backend = ? AND is_night AND started <= ? "
        "ORDER BY started DESC, run_id DESC LIMIT ?",
        [backend, started, _MOST_RUNS],
    ).fetchall():
        seen.add(date)
        runs += [run] if len(seen) <= dates else []
    return runs[::-1]


def find_slowdowns(names: Names, run: int, started: str, batches: Sequence[Batch]) -> list[Slowdown]:
    """Judge the recorded night `run`, and store the largest findings."""
    earlier = [own for own in recent_nights(names.database, names.backend, started, NIGHTS) if own != run]
    past: defaultdict[tuple[int, str], list[tuple[int, int]]] = defaultdict(list)
    for age, own in enumerate(earlier):
        for number, cell, place in names.database.execute(
            "SELECT id, cell, place FROM batch WHERE run = ?", [own]
        ):
            past[cell, place].append((age, number))
    groups: defaultdict[tuple[str, str], list[Batch]] = defaultdict(list)
    for batch in batches:
        if len(batch.timings) and past[batch.cell, batch.place]:
            groups[names.cells[batch.cell].op, batch.place].append(batch)
    found: list[Slowdown] = []
    for own_batches in groups.values():
        series = [
            _series(names.database, one, past[one.cell, one.place], len(earlier)) for one in own_batches
        ]
        found += _judge(names, own_batches, series, len(groups))
    found = sorted(found, key=lambda own: (-own.timings, -own.change))[:_MOST_KEPT]
    rows = [(run, *dataclasses.astuple(own)) for own in found]
    names.database.executemany("INSERT INTO slowdown VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    return found


def _key(timings: Rows) -> Array:
    return timings[:, 0].astype(np.int64) << 32 | timings[:, 1]


def _series(database: Database, batch: Batch, past: Sequence[tuple[int, int]], now: int) -> Array:
    """Rows of (which of the batch's timings, run, slowness), by timing and then by run."""
    select = "SELECT timings FROM detail WHERE batch = ?"
    parts = [*(unpack(database.execute(select, [number]).fetchone()[0]) for _, number in past), batch.timings]
    timings, runs = np.concatenate(parts), np.repeat([*(age for age, _ in past), now], list(map(len, parts)))
    is_tonights = np.zeros(timings[:, 0].max() + 1, bool)
    is_tonights[batch.timings[:, 0]] = True
    chosen = is_tonights[timings[:, 0]]
    timings, runs, tonight = timings[chosen], runs[chosen], _key(batch.timings)
    order = tonight.argsort()
    which = order[np.minimum(tonight[order].searchsorted(_key(timings)), len(order) - 1)]
    rows = np.column_stack([which, runs, timings[:, 2]])[tonight[which] == _key(timings)]
    in_order: Array = rows[rows[:, 0].argsort(kind="stable")]
    return in_order


def _judge(
    names: Names, batches: Sequence[Batch], series: Sequence[Array], sharing: int
) -> Iterator[Slowdown]:
    """The batches are those of one op in one place; `sharing` such lists share the false alarms."""
    sizes = [len(batch.timings) for batch in batches]
    cells = np.repeat([batch.cell for batch in batches], sizes)
    targets, problems, _ = np.concatenate([batch.timings for batch in batches]).T
    rounding = np.concatenate([batch.rounding for batch in batches])
    timing, runs, slowness = np.concatenate(series).T
    timing = timing + np.repeat(np.cumsum([0, *sizes[:-1]]), list(map(len, series)))
    change = changes(timing, slowness / TICKS)
    op, place = names.cells[batches[0].cell].op, batches[0].place
    keys = {"op": 0 * cells, "cell": cells, "target": cells << 32 | targets, "problem": np.arange(len(cells))}
    is_open = np.bincount(timing) > 1
    for width, key in keys.items():
        if not is_open.any():
            return
        groups, rows = np.unique(key, return_inverse=True)[1], is_open[timing] & ~np.isnan(change)
        chance = _FALSE_ALARMS[width] / sharing / len(np.unique(groups[is_open]))
        floor = np.log1p(1.5 * rounding)[timing[rows]]
        for excess in excesses(groups[timing[rows]], runs[rows], change[rows], floor, chance):
            members = np.flatnonzero((groups == excess.group) & is_open)
            is_open[members] = False
            cell, first = int(cells[members[0]]), members[0]
            subject = {"op": op, "cell": str(names.cells[cell])}.get(width) or names.target_id(
                cell, targets[first]
            )
            problem = f" at {names.texts[problems[first]].rpartition(' ')[0]}" if width == "problem" else ""
            yield Slowdown(op, subject + problem, place, len(members), excess.change, excess.noise)
