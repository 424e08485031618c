"""Where each cell stands: when it last passed and on what, and since when it fails."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.history.database import Stamp, stamps
from ck_matrix.history.failures import Failure
from ck_matrix.history.names import Names
from ck_matrix.model.targets import Cell

__all__ = ["STATES", "CellHistory", "Sighting", "cell_histories", "last_seen"]

STATES = ("failing", "verified", "passed elsewhere", "never passed", "never tried")


@dataclass(frozen=True, slots=True)
class Sighting:
    run: Stamp
    place: str


@dataclass(frozen=True, slots=True)
class CellHistory:
    cell: Cell
    tried: Sighting | None
    """The last run that built or ran one of its targets."""
    passed: Sighting | None
    verified: Sighting | None
    """The last pass on the cell's own device."""
    failing: int
    """Targets that failed and have done no better since."""
    first_bad: Stamp | None
    """The run in which the oldest of those first failed."""

    @property
    def state(self) -> str:
        """The first of `STATES` that is true of the cell."""
        facts = [self.failing, self.verified, self.passed, self.tried, True]
        return next(state for state, fact in zip(STATES, facts, strict=True) if fact)


def last_seen(names: Names, condition: str) -> dict[Cell, Sighting]:
    """For each cell, the last of its batches that meet an SQL condition."""
    runs = stamps(names.database)
    rows = names.database.execute(  # SQLite takes the other columns from the row that has the maximum
        "SELECT cell, run, place, max(started) FROM batch JOIN run ON run = run.id "
        f"WHERE backend = ? AND {condition} GROUP BY cell",
        [names.backend],
    )
    return {names.cells[cell]: Sighting(runs[run], place) for cell, run, place, _ in rows}


def cell_histories(names: Names, cells: Sequence[Cell], failures: Sequence[Failure]) -> list[CellHistory]:
    seen = [last_seen(names, column) for column in ("tried", "passed", "verified")]
    by_cell: defaultdict[Cell, list[Failure]] = defaultdict(list)
    for failure in failures:
        by_cell[failure.cell].append(failure)
    return [
        CellHistory(
            cell,
            tried=seen[0].get(cell),
            passed=seen[1].get(cell),
            verified=seen[2].get(cell),
            failing=len({failure.point for failure in by_cell[cell]}),
            first_bad=by_cell[cell][0].since if by_cell[cell] else None,
        )
        for cell in cells
    ]
