"""All that the `history` command shows."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.history.cells import CellHistory, cell_histories
from ck_matrix.history.coverage import coverage_of_days, first_day
from ck_matrix.history.database import Database, Stamp, stamps
from ck_matrix.history.failures import open_failures
from ck_matrix.history.names import Names
from ck_matrix.history.speed import Slowdown
from ck_matrix.model.plan import Coverage
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import Resolver

__all__ = ["Overview", "overview"]


@dataclass(frozen=True, slots=True)
class Overview:
    backend: str
    nights: Sequence[Stamp]
    """Every recorded one, oldest first."""
    other_runs: int
    """Runs of named targets or of a change under review."""
    other_backends: Sequence[str]
    """Those that have runs in the same history."""
    cells: Sequence[CellHistory]
    first_day: str
    last_day: str
    tried: Coverage
    """What was at least built from `first_day` to `last_day`. Triples are not counted."""
    ran: Coverage
    """What was also run in those days, on any device or the interpreter."""
    slowdowns: Sequence[tuple[Stamp, Slowdown]]
    """Those found in the same days, newest first."""


def overview(
    database: Database, resolver: Resolver, cells: Sequence[Cell], last: datetime.date, days: int
) -> Overview:
    backend, runs, first = resolver.backend, stamps(database), first_day(last, days)
    names, ops = Names(database, backend), {cell.op for cell in cells}
    kinds = database.execute("SELECT id, backend, is_night FROM run").fetchall()
    slowdowns = database.execute(
        "SELECT slowdown.* FROM slowdown JOIN run ON run = run.id WHERE backend = ? AND date BETWEEN ? AND ? "
        "ORDER BY started DESC, slowdown.rowid",
        [backend, first, last.isoformat()],
    )
    tried, ran = coverage_of_days(names, resolver, cells, last, days)
    return Overview(
        backend=backend,
        nights=sorted(runs[run] for run, own, is_night in kinds if own == backend and is_night),
        other_runs=sum(own == backend and not is_night for _, own, is_night in kinds),
        other_backends=sorted({own for _, own, _ in kinds} - {backend}),
        cells=cell_histories(names, cells, open_failures(names, resolver, cells)),
        first_day=first,
        last_day=last.isoformat(),
        tried=tried,
        ran=ran,
        slowdowns=[(runs[run], Slowdown(op, *rest)) for run, op, *rest in slowdowns if op in ops],
    )
