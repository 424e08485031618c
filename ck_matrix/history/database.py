"""Open the history. Each use is one transaction, so a killed writer leaves all of a run or none of it."""

from __future__ import annotations

import contextlib
import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.errors import InputError, Location
from ck_matrix.history.schema import APPLICATION_ID, TABLES, VERSION

__all__ = ["WAIT_SECONDS", "Database", "Stamp", "reading", "stamps", "writing"]

Database = sqlite3.Connection

WAIT_SECONDS = 60.0
"""For other writers to finish."""


@dataclass(frozen=True, slots=True, order=True)
class Stamp:
    """A recorded run. Stamps sort by time."""

    started: str
    run_id: str
    date: str
    commit: str | None

    def __str__(self) -> str:
        return f"{self.date} ({self.commit[:10]})" if self.commit else self.date


def stamps(database: Database) -> dict[int, Stamp]:
    rows = database.execute("SELECT id, started, run_id, date, revision FROM run")
    return {number: Stamp(*fields) for number, *fields in rows}


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Database]:
    """A file that does not exist reads as an empty history, and is not made. Raises `InputError`."""
    with _explained(path), contextlib.ExitStack() as stack:
        database = stack.enter_context(_connect(path if path.exists() else ":memory:"))
        database.execute("BEGIN")
        if _is_empty(database, path):
            database = stack.enter_context(_connect(":memory:"))
            _create(database)
        yield database


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Database]:
    """Other writers wait their turn. Raises `InputError`, and then nothing has changed."""
    with _explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        # The default rollback journal, unlike WAL, works on network drives and leaves one file to copy.
        with _connect(path) as database:
            database.execute("PRAGMA page_size = 16384")
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("BEGIN IMMEDIATE")
            if _is_empty(database, path):
                _create(database)
            yield database
            database.execute("COMMIT")


def _connect(path: Path | str) -> contextlib.closing[Database]:
    name = path.absolute() if isinstance(path, Path) else path
    return contextlib.closing(sqlite3.connect(name, timeout=WAIT_SECONDS, isolation_level=None))


def _is_empty(database: Database, path: Path) -> bool:
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        return True
    if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise InputError("this database is not a ck-matrix history", Location(str(path)))
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) != VERSION:
        raise InputError(
            f"the history has format {version}, and this release reads format {VERSION}", Location(str(path))
        )
    return False


def _create(database: Database) -> None:
    for statement in TABLES.split(";"):  # `executescript` would end the transaction
        database.execute(statement)
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {VERSION}")


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise InputError(f"the history cannot be used: {error}", Location(str(path))) from None
    except (sqlite3.DatabaseError, zlib.error) as error:
        message = f"the history is damaged ({error}); move it away to start a new one"
        raise InputError(message, Location(str(path))) from None
