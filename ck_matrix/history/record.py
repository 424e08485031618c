"""Put a run into the history. Recording it again replaces it."""

from __future__ import annotations

from collections.abc import Sequence

from ck_matrix.errors import InputError
from ck_matrix.history.batches import Batch
from ck_matrix.history.database import Database
from ck_matrix.history.failures import replay, rewind
from ck_matrix.history.names import Names
from ck_matrix.history.schema import pack
from ck_matrix.model.results import Results

__all__ = ["record"]


def record(
    names: Names,
    run: Results,
    batches: Sequence[Batch],
    *,
    is_night: bool,
    seconds: float | None = None,
    parts: Sequence[str] = (),
) -> int:
    """Returns the run's number. It took `seconds` by the clock, or was merged from the runs `parts`."""
    database = names.database
    if database.execute("SELECT 1 FROM merged WHERE part = ?", [run.run_id]).fetchone():
        raise InputError("the history has this shard as part of a merged run; merge the shards again")
    replaced = [
        row
        for run_id in _superseded(database, run.run_id, parts)
        for row in database.execute("SELECT id, started, pace FROM run WHERE run_id = ?", [run_id])
    ]
    since = min([run.started, *(started for _, started, _ in replaced)])
    rewind(names, since)
    database.executemany("DELETE FROM run WHERE id = ?", [row[:1] for row in replaced])

    work = sum(batch.build_seconds + batch.run_seconds for batch in batches)
    paces = [work * (run.shard or (1, 1))[1] / seconds] if seconds else [own for *_, own in replaced if own]
    row = [run.run_id, run.backend, run.tier, run.date, run.started, run.commit, is_night, run.stopped]
    inserted = database.execute(
        "INSERT INTO run VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [*row, min(paces, default=None)]
    )
    number = inserted.lastrowid or 0
    for batch in batches:
        _insert(database, number, batch)
    replay(names, since)
    return number


def _superseded(database: Database, run_id: str, parts: Sequence[str]) -> set[str]:
    """The run itself, its shards, and any earlier merge of one of them."""
    run_ids = {run_id, *parts}
    for part in parts:
        run_ids.update(*database.execute("SELECT whole FROM merged WHERE part = ?", [part]))
        database.execute("INSERT OR REPLACE INTO merged VALUES (?, ?)", [part, run_id])
    return run_ids


def _insert(database: Database, run: int, batch: Batch) -> None:
    counts = [len(batch.outcomes), batch.passed, batch.verified, batch.failed, batch.compiled]
    row = [run, batch.cell, batch.place, *counts, batch.build_seconds, batch.run_seconds]
    number = database.execute("INSERT INTO batch VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
    database.execute(
        "INSERT INTO detail VALUES (?, ?, ?)", [number, pack(batch.outcomes), pack(batch.timings)]
    )
