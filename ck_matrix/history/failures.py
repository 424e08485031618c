"""Which targets fail, and since when.

A sample seldom repeats a target, so a cell that passes tonight may only have missed yesterday's fault. A
failure therefore stays open until that very target does better. The table follows from the nights in order
of time: `rewind` and `replay` keep it so when a run is replaced or arrives late.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ck_matrix.history.batches import PASSES
from ck_matrix.history.database import Stamp, stamps
from ck_matrix.history.names import Names
from ck_matrix.history.schema import unpack
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.known import quarantined
from ck_matrix.resolve.targets import Resolver

__all__ = ["Failure", "mended", "open_failures", "replay", "rewind"]

_RUNS_SINCE = "SELECT id FROM run WHERE backend = ? AND started >= ?"


@dataclass(frozen=True, slots=True)
class Failure:
    cell: Cell
    point: int
    """The target's number among the cell's points."""
    signature: str
    since: Stamp


def rewind(names: Names, started: str) -> None:
    """Undo what the runs from `started` on did to the table."""
    for statement in (
        f"DELETE FROM failure WHERE first_run IN ({_RUNS_SINCE})",
        f"UPDATE failure SET ended_by = NULL, ended_as = NULL WHERE ended_by IN ({_RUNS_SINCE})",
    ):
        names.database.execute(statement, [names.backend, started])


def replay(names: Names, started: str) -> None:
    database = names.database
    # By cell, target and place: the row and its signature.
    failing: defaultdict[int, dict[int, dict[str, tuple[int, int]]]] = defaultdict(dict)
    for row, cell, target, place, signature in database.execute(
        "SELECT id, cell, target, place, signature FROM failure WHERE ended_by IS NULL"
    ):
        failing[cell].setdefault(target, {})[place] = row, signature
    batches = database.execute(
        "SELECT run, cell, place, verified, outcomes FROM run JOIN batch ON run = run.id "
        "JOIN detail ON batch = batch.id WHERE backend = ? AND started >= ? AND is_night "
        "ORDER BY started, run_id",
        [names.backend, started],
    )
    for run, cell, place, verified, packed in batches:
        outcomes = unpack(packed)
        of_interest = (outcomes[:, 2] > 0) | np.isin(outcomes[:, 0], list(failing[cell]))
        for target, status, signature in outcomes[of_interest].tolist():
            places = failing[cell].setdefault(target, {})
            for earlier, (row, old) in list(places.items()):
                if (earlier, old) != (place, signature) and (
                    ending := _ending(earlier, names.texts[status], place, verified > 0)
                ):
                    database.execute(
                        "UPDATE failure SET ended_by = ?, ended_as = ? WHERE id = ?", [run, ending, row]
                    )
                    del places[earlier]
            if signature and place not in places:
                inserted = database.execute(
                    "INSERT INTO failure VALUES (NULL, ?, ?, ?, ?, ?, NULL, NULL)",
                    [cell, target, place, signature, run],
                )
                places[place] = inserted.lastrowid or 0, signature


def _ending(failed_on: str, status: str, place: str, is_verified: bool) -> str | None:
    """What a new result makes of a failure. A build or a pass elsewhere does not mend one on a device."""
    if status == "known-failure":
        return "quarantined"
    if status in PASSES or status == "built":
        return "mended" if failed_on in ("", place) or (is_verified and status in PASSES) else None
    return "changed" if failed_on in ("", place) else None


def open_failures(names: Names, resolver: Resolver, cells: Collection[Cell]) -> list[Failure]:
    """Oldest first. Left out are targets that the matrix has since dropped or quarantined."""
    runs, wanted = stamps(names.database), set(cells)
    by_cell: defaultdict[int, list[list[int]]] = defaultdict(list)
    for number, *row in names.database.execute(
        "SELECT cell, target, signature, first_run FROM failure WHERE ended_by IS NULL"
    ):
        by_cell[number].append(row)
    failures = []
    for number, rows in by_cell.items():
        if (cell := names.cells.get(number)) in wanted and cell:
            points = names.points(resolver, number, [row[0] for row in rows])
            valid = np.flatnonzero(points >= 0)
            points[valid[quarantined(resolver, cell, resolver.points(cell).codes(points[valid]))]] = -1
            failures += [
                Failure(cell, point, names.texts[signature], runs[run])
                for point, (_, signature, run) in zip(points.tolist(), rows, strict=True)
                if point >= 0
            ]
    return sorted(failures, key=lambda failure: failure.since.started)


def mended(names: Names, run: int) -> list[tuple[str, int, Stamp]]:
    """For each signature: how many of its targets the run mended, and since when they had failed."""
    runs = stamps(names.database)
    rows = names.database.execute(
        "SELECT signature, count(*), min(started), first_run FROM failure JOIN run ON run.id = first_run "
        "WHERE ended_by = ? AND ended_as = 'mended' GROUP BY signature ORDER BY count(*) DESC",
        [run],
    )
    return [(names.texts[signature], count, runs[first]) for signature, count, _, first in rows]
