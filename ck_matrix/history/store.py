"""The history's one store. All SQL is here, apart from the tables' definitions in `schema/`."""

from __future__ import annotations

import dataclasses
import functools
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from typing import Any

import msgspec
import numpy as np

from ck_matrix.history import encoding
from ck_matrix.history.encoding import Batch, BatchRows, FailureRow, RecordedRun, Rows, Sighting
from ck_matrix.model.file_sets import FileSet
from ck_matrix.model.results import Results
from ck_matrix.model.targets import Cell, Target

__all__ = ["FORMAT", "HistoryStore"]

FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"ckmx", "big")

# CROSS JOIN makes SQLite start from the few runs, and reach their many batches through the index.
_BATCHES = "run CROSS JOIN batch ON batch.run = run.id"
_NIGHTS = "is_night AND position BETWEEN ? AND ?"
_SIGHTINGS = {
    "tried": "tried",
    "tried in a night": "is_night",
    "ran": "place != ''",
    "passed": "passed",
    "verified": "verified AND is_night AND NOT uncommitted",
    "provisional": "verified AND (uncommitted OR NOT is_night)",
}


class HistoryStore:
    """The runs of one back end, for the length of one transaction. `history.file` opens it."""

    def __init__(self, connection: sqlite3.Connection, backend: str) -> None:
        self.connection, self.backend = connection, backend
        self._target_tables: dict[Cell, Rows] = {}

    def _select(self, types: Any, sql: str, *values: object) -> list[Any]:
        """SQLite returns whatever a damaged file holds, so each row is checked against a tuple type."""
        rows: list[Any] = msgspec.convert(self.connection.execute(sql, values).fetchall(), list[types])
        return rows

    def _insert(self, table: str, *values: object, or_else: str = "ABORT") -> int:
        sql = f"INSERT OR {or_else} INTO {table} VALUES ({', '.join('?' * len(values))})"
        return self.connection.execute(sql, values).lastrowid or 0

    # The file as a whole.

    def begin(self, to_write: bool) -> None:
        # The default rollback journal, unlike WAL, works on network drives and leaves one file to copy.
        if to_write:
            self.connection.execute("PRAGMA page_size = 16384")
            self.connection.execute("PRAGMA foreign_keys = ON")
        self.connection.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")

    def stored_format(self) -> int | None:
        """0 for an empty file, and None for another program's database."""
        if not self._select(Any, "SELECT 1 FROM sqlite_master"):
            return 0
        [[application]] = self._select(Any, "PRAGMA application_id")
        [[version]] = self._select(Any, "PRAGMA user_version")
        return int(version) if application == _APPLICATION_ID else None

    def upgrade(self, stored_format: int) -> None:
        for version in range(stored_format + 1, FORMAT + 1):
            script = (resources.files(__package__) / "schema" / f"{version}.sql").read_text("utf-8")
            for statement in script.split(";"):  # `executescript` would end the transaction
                self.connection.execute(statement)
        self.connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        self.connection.execute(f"PRAGMA user_version = {FORMAT}")

    def backends(self) -> list[str]:
        return [name for [name] in self._select(tuple[str], "SELECT DISTINCT backend FROM run ORDER BY 1")]

    # Words, cells and targets, by the numbers that arrays use.

    @functools.cached_property
    def texts(self) -> dict[int, str]:
        return dict(self._select(tuple[int, str], "SELECT id, text FROM word"))

    @functools.cached_property
    def _words(self) -> dict[str, int]:
        return {text: number for number, text in self.texts.items()}

    def word(self, text: str) -> int:
        """The number of a text, which is added if it is new."""
        if text not in self._words:
            stored = text.encode(errors="backslashreplace").decode()  # a tool's output may hold surrogates
            number = self._words.get(stored) or self._insert("word", None, stored)
            self._words[text] = self._words[stored] = number
            self.texts[number] = stored
        return self._words[text]

    @functools.cached_property
    def _cells(self) -> dict[int, Cell]:
        cells, sql = {}, "SELECT id, op, coordinates FROM cell WHERE backend = ?"
        for number, op, coordinates in self._select(tuple[int, str, str], sql, self.backend):
            cells[number] = Cell.of(op, msgspec.json.decode(coordinates, type=dict[str, str]))
        return cells

    @functools.cached_property
    def _cell_numbers(self) -> dict[Cell, int]:
        return {cell: number for number, cell in self._cells.items()}

    def target_table(self, cell: Cell) -> Rows:
        """A row for each target ever tried in the cell: the words of its id, then zeros."""
        if cell not in self._cell_numbers:
            return np.zeros((0, 1), np.int32)
        if cell not in self._target_tables:
            sql = "SELECT targets FROM cell WHERE id = ?"
            [[packed]] = self._select(tuple[bytes], sql, self._cell_numbers[cell])
            table = self._target_tables[cell] = encoding.unpack(packed)
            if table.max(initial=0) > len(self.texts):
                raise ValueError("a target is made of words that are not stored")
        return self._target_tables[cell]

    def add_targets(self, cell: Cell, targets: Sequence[Target]) -> list[int]:
        """Their rows in the cell's target table. Those never seen before are appended."""
        old_table = self.target_table(cell)
        words = [list(map(self.word, encoding.id_words(target))) for target in targets]
        table, rows = encoding.extend_table(old_table, words)
        if cell not in self._cell_numbers:
            number = self._insert("cell", None, self.backend, cell.op, json.dumps(cell.values), b"")
            self._cell_numbers[cell], self._cells[number] = number, cell
        if len(table) > len(old_table):
            self._target_tables[cell] = table
            values = [encoding.pack(table), self._cell_numbers[cell]]
            self.connection.execute("UPDATE cell SET targets = ? WHERE id = ?", values)
        return rows

    def rows_of(self, cell: Cell, targets: Sequence[Target]) -> list[int]:
        """A target that no run has tried gets a row past the table's end, which no array has."""
        words = []
        for target in targets:
            words.append([self._words.get(text, -1) for text in encoding.id_words(target)])
        return encoding.extend_table(self.target_table(cell), words)[1]

    def target_id(self, cell: Cell, row: int) -> str:
        pairs = ",".join(self.texts[word] for word in self.target_table(cell)[row].tolist() if word)
        return f"{Target.of(self.backend, cell, {}, {}).id}:{pairs}".rstrip(":")

    # Runs.

    @functools.cached_property
    def _runs(self) -> dict[int, RecordedRun]:
        types = tuple[int, int, str, str, str, str, str | None, int, int, float | None]
        columns = "position, id, run_id, date, started, moment, revision, uncommitted, is_night, pace"
        sql = f"SELECT {columns} FROM run WHERE backend = ? ORDER BY position"
        runs = {}
        for *fields, uncommitted, is_night, pace in self._select(types, sql, self.backend):
            runs[fields[1]] = RecordedRun(*fields, bool(uncommitted), bool(is_night), pace)  # type: ignore[call-arg]
        return runs

    def runs(self) -> list[RecordedRun]:
        """Oldest first."""
        return list(self._runs.values())

    def recent_nights(self, dates: int, up_to: RecordedRun | None = None) -> list[RecordedRun]:
        """The nights of the last few dates, oldest first. Shards make several for a date, so 500 at most."""
        nights: list[RecordedRun] = []
        seen = set()
        for run in reversed(self.runs()[: up_to.position + 1 if up_to else None]):
            if run.is_night:
                seen.add(run.date)
                if len(seen) > dates or len(nights) == 500:
                    break
                nights.append(run)
        return nights[::-1]

    def is_merged(self, run_id: str) -> bool:
        return bool(self._select(Any, "SELECT 1 FROM merged WHERE part = ?", run_id))

    def note_merge(self, whole: str, parts: Iterable[str]) -> set[str]:
        """Returns the ids of the runs that earlier merges made of any of these shards."""
        earlier: set[str] = set()
        for part in parts:
            earlier.update(*self._select(tuple[str], "SELECT whole FROM merged WHERE part = ?", part))
            self._insert("merged", part, whole, or_else="REPLACE")
        return earlier

    def add_run(
        self, run: Results, batches: Iterable[Batch], is_night: bool, moment: str, pace: float | None
    ) -> RecordedRun:
        """Puts it last."""
        header = [run.run_id, self.backend, run.tier, run.date, run.started, run.commit, is_night]
        stopped = None if run.stopped is None else str(run.stopped)
        number = self._insert("run", None, *header, stopped, pace, run.uncommitted, moment, len(self._runs))
        for batch in batches:
            counts = [len(batch.outcomes), batch.passed, batch.verified, batch.failed, batch.compiled]
            where = [number, self._cell_numbers[batch.cell], batch.place]
            key = self._insert("batch", None, *where, *counts, batch.build_seconds, batch.run_seconds)
            self._insert("detail", key, encoding.pack(batch.outcomes), encoding.pack(batch.timings))
        del self._runs
        return self._runs[number]

    def keep_runs(self, runs: Sequence[RecordedRun]) -> None:
        """Put these runs in this order, and delete the others with all that they hold."""
        for number in self._runs.keys() - {run.number for run in runs}:
            self.connection.execute("DELETE FROM run WHERE id = ?", [number])
        for position, run in enumerate(runs):
            if position != self._runs[run.number].position:
                self.connection.execute("UPDATE run SET position = ? WHERE id = ?", [position, run.number])
        del self._runs

    # Results.

    def _arrays(
        self, column: str, where: str, *values: object, newest_first: bool = False
    ) -> Iterator[BatchRows]:
        sql = (
            f"SELECT run, cell, place, verified, {column} FROM {_BATCHES} CROSS JOIN detail "
            f"ON detail.batch = batch.id WHERE backend = ? AND {where} ORDER BY position, batch.id"
        )
        rows = self._select(tuple[int, int, str, int, bytes], sql, self.backend, *values)
        for run, cell, place, verified, packed in reversed(rows) if newest_first else rows:
            yield BatchRows(
                self._runs[run], self._cells[cell], place, verified > 0, encoding.unpack(packed, 3)
            )

    def outcomes_of_nights(self, first_position: int) -> Iterator[BatchRows]:
        return self._arrays("outcomes", "is_night AND position >= ?", first_position)

    def outcomes_of_days(self, first_day: str, last_day: str) -> Iterator[BatchRows]:
        return self._arrays("outcomes", "date BETWEEN ? AND ?", first_day, last_day)

    def outcomes_of_cell(self, cell: Cell, newest_first: bool = False) -> Iterator[BatchRows]:
        return self._arrays("outcomes", "cell = ?", self._cell_numbers.get(cell), newest_first=newest_first)

    def timings_of_cell(self, cell: Cell, nights: Sequence[RecordedRun]) -> Iterator[BatchRows]:
        """Here and below, `nights` are consecutive, as `recent_nights` gives them."""
        return self._arrays("timings", f"cell = ? AND {_NIGHTS}", self._cell_numbers[cell], *_span(nights))

    def last_seen(self, how: str) -> dict[Cell, Sighting]:
        """For each cell, the last run in which it was `how`: one of the keys of `_SIGHTINGS`."""
        sql = (  # SQLite takes the other columns from the row that has the maximum
            f"SELECT cell, run, place, max(position) FROM {_BATCHES} "
            f"WHERE backend = ? AND {_SIGHTINGS[how]} GROUP BY cell"
        )
        rows = self._select(tuple[int, int, str, int], sql, self.backend)
        return {self._cells[cell]: Sighting(self._runs[run], place) for cell, run, place, _ in rows}

    def counts_by_date(self, nights: Sequence[RecordedRun]) -> list[tuple[str, int, int, int, int]]:
        """The date, and the targets tried, passed, verified and failed."""
        sums = "date, sum(tried), sum(passed), sum(verified), sum(failed)"
        sql = f"SELECT {sums} FROM {_BATCHES} WHERE backend = ? AND {_NIGHTS} GROUP BY date ORDER BY date"
        return self._select(tuple[str, int, int, int, int], sql, self.backend, *_span(nights))

    def costs_by_cell(self, nights: Sequence[RecordedRun]) -> dict[Cell, Sequence[float]]:
        """Seconds of building, targets compiled, seconds of running, and targets tried."""
        sums = "cell, total(build_seconds), total(compiled), total(run_seconds), total(tried)"
        sql = f"SELECT {sums} FROM {_BATCHES} WHERE backend = ? AND {_NIGHTS} GROUP BY cell"
        rows = self._select(tuple[int, float, float, float, float], sql, self.backend, *_span(nights))
        return {self._cells[cell]: costs for cell, *costs in rows}

    # The files behind builds.

    def add_file_set(self, file_set: FileSet) -> int:
        packed = zlib.compress(json.dumps(file_set.names).encode())
        self._insert("file_set", None, file_set.id, packed, or_else="IGNORE")
        [[number]] = self._select(tuple[int], "SELECT id FROM file_set WHERE digest = ?", file_set.id)
        return int(number)

    def file_set(self, number: int) -> frozenset[str]:
        [[packed]] = self._select(tuple[bytes], "SELECT names FROM file_set WHERE id = ?", number)
        return frozenset(json.loads(zlib.decompress(packed)))

    def add_build_files(self, run: RecordedRun, cell: Cell, rows: Sequence[tuple[int, int, int]]) -> None:
        self._insert("build_files", run.number, self._cell_numbers[cell], encoding.pack(rows))

    def build_files(self, run: RecordedRun) -> Iterator[tuple[Cell, Rows]]:
        sql = "SELECT cell, targets FROM build_files WHERE run = ? ORDER BY cell"
        for cell, packed in self._select(tuple[int, bytes], sql, run.number):
            yield self._cells[cell], encoding.unpack(packed, 3)

    # One target.

    def outcomes(self, target: Target) -> list[encoding.TargetOutcome]:
        """Every recorded result of the target with its timings, oldest first."""
        [row] = self.rows_of(target.cell, [target])
        timings = self._arrays("timings", "cell = ?", self._cell_numbers.get(target.cell))
        outcomes = []
        for batch, timed in zip(self.outcomes_of_cell(target.cell), timings, strict=True):
            if outcome := encoding.decode_outcome(row, batch, timed.rows, self.texts):
                outcomes.append(outcome)
        return outcomes

    def last_pass(self, target: Target) -> encoding.TargetOutcome | None:
        """Its last pass in a night of committed code, wherever that ran."""
        for outcome in reversed(self.outcomes(target)):
            if outcome.status in encoding.PASSES and not outcome.run.is_provisional:
                return outcome
        return None

    def open_failure(self, target: Target) -> FailureRow | None:
        """Its oldest open failure, whose `since` is the first bad run."""
        [row] = self.rows_of(target.cell, [target])
        failures = self._failures("ended_by IS NULL AND cell = ?", self._cell_numbers.get(target.cell))
        return next((failure for failure in failures if failure.row == row), None)

    # Failures. `history.failures` has the rules by which they open and end.

    def _failures(self, where: str, *values: object) -> list[FailureRow]:
        sql = (
            "SELECT failure.id, cell, target, place, signature, first_run FROM failure CROSS JOIN run "
            f"ON run.id = first_run WHERE backend = ? AND {where} ORDER BY position, failure.id"
        )
        failures = []
        rows = self._select(tuple[int, int, int, str, int, int], sql, self.backend, *values)
        for key, cell, row, place, word, run in rows:
            failures.append(FailureRow(key, self._cells[cell], row, place, self.texts[word], self._runs[run]))
        return failures

    def open_failures(self) -> list[FailureRow]:
        """Oldest first."""
        return self._failures("ended_by IS NULL")

    def failures_fixed_by(self, run: RecordedRun) -> list[FailureRow]:
        return self._failures("ended_by = ? AND ended_as = 'mended'", run.number)

    def add_failure(self, batch: BatchRows, row: int, signature: int) -> FailureRow:
        values = [self._cell_numbers[batch.cell], row, batch.place, signature, batch.run.number]
        key = self._insert("failure", None, *values, None, None)
        return FailureRow(key, batch.cell, row, batch.place, self.texts[signature], batch.run)

    def end_failure(self, failure: FailureRow, run: RecordedRun, ending: str) -> None:
        sql = "UPDATE failure SET ended_by = ?, ended_as = ? WHERE id = ?"
        self.connection.execute(sql, [run.number, ending, failure.key])

    def rewind_failures(self, position: int) -> None:
        """Undo what the runs from `position` on did to the failures."""
        runs, values = "SELECT id FROM run WHERE backend = ? AND position >= ?", [self.backend, position]
        self.connection.execute(f"DELETE FROM failure WHERE first_run IN ({runs})", values)
        sql = f"UPDATE failure SET ended_by = NULL, ended_as = NULL WHERE ended_by IN ({runs})"
        self.connection.execute(sql, values)

    # Sentinels, speed and coverage.

    def add_sentinel(self, target: Target) -> None:
        [row] = self.add_targets(target.cell, [target])
        self._insert("sentinel", None, self._cell_numbers[target.cell], row, or_else="IGNORE")

    def sentinels(self) -> list[tuple[Cell, int]]:
        """Cells and rows, oldest first."""
        rows = self._select(tuple[int, int], "SELECT cell, target FROM sentinel ORDER BY id")
        return [(self._cells[cell], row) for cell, row in rows if cell in self._cells]

    def add_speed_finding(self, run: RecordedRun, finding: encoding.Slowdown | encoding.UnjudgedOp) -> None:
        table = "slowdown" if isinstance(finding, encoding.Slowdown) else "unjudged"
        self._insert(table, run.number, *dataclasses.astuple(finding))

    def slowdowns(self, run: RecordedRun) -> list[encoding.Slowdown]:
        sql = "SELECT op, subject, place, timings, change, noise FROM slowdown WHERE run = ? ORDER BY rowid"
        rows = self._select(tuple[str, str, str, int, float, float], sql, run.number)
        return [encoding.Slowdown(*row) for row in rows]

    def unjudged_ops(self, run: RecordedRun) -> list[encoding.UnjudgedOp]:
        sql = "SELECT op, place, earlier_runs FROM unjudged WHERE run = ? ORDER BY op, place"
        return [encoding.UnjudgedOp(*row) for row in self._select(tuple[str, str, int], sql, run.number)]

    def set_coverage(self, date: str, targets: float, pairs: float) -> None:
        self._insert("coverage", self.backend, date, targets, pairs, or_else="REPLACE")

    def coverage_by_date(self) -> list[tuple[str, float, float]]:
        """The date, and the shares of targets and of pairs that the days up to it had covered."""
        sql = "SELECT date, targets, pairs FROM coverage WHERE backend = ? ORDER BY date"
        return self._select(tuple[str, float, float], sql, self.backend)


def _span(nights: Sequence[RecordedRun]) -> tuple[int, int]:
    return (nights[0].position, nights[-1].position) if nights else (0, -1)
