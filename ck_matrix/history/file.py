"""Open the history's file, and add a run to it.

Each use is one transaction, so a killed writer leaves all of a run or none of it.
"""

from __future__ import annotations

import contextlib
import datetime
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from ck_matrix.errors import InputError, Location
from ck_matrix.history.build_files import remember_build_files
from ck_matrix.history.encoding import Batch, RecordedRun, encode_batch
from ck_matrix.history.failures import replay_failures
from ck_matrix.history.planning import remember_sentinels
from ck_matrix.history.regressions import judge_speed
from ck_matrix.history.report import note_coverage
from ck_matrix.history.store import FORMAT, HistoryStore
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import Resolver

__all__ = ["WAIT_SECONDS", "HistoryError", "add_run", "batches_of", "reading", "record", "writing"]

WAIT_SECONDS = 60.0
"""For other writers to finish."""

# SQLite checks the shape of its pages but not their contents. A flipped bit may therefore show only
# later: as text that is not UTF-8, a row of the wrong type, a key that nothing has, or a count of zero.
_SIGNS_OF_DAMAGE = (
    sqlite3.DatabaseError,
    zlib.error,
    msgspec.MsgspecError,
    ValueError,
    LookupError,
    ArithmeticError,
    MemoryError,
)


class HistoryError(InputError):
    """The file is locked, damaged, not writable, or not a history that this release reads."""


@contextlib.contextmanager
def reading(path: Path, backend: str) -> Iterator[HistoryStore]:
    """Needs no right to write. A file that does not exist reads as an empty history, and is not made."""
    with _explaining_errors(path), contextlib.ExitStack() as stack:
        store = stack.enter_context(_connected(path if path.exists() else None, backend))
        store.begin(to_write=False)
        stored_format = _checked_format(store, path)
        if stored_format < FORMAT:
            # An older release may still use the file, so only a copy in memory is upgraded.
            copy = stack.enter_context(_connected(None, backend))
            store.connection.backup(copy.connection)
            _upgrade(copy, stored_format)
            store = copy
        yield store


@contextlib.contextmanager
def writing(path: Path, backend: str) -> Iterator[HistoryStore]:
    """Other writers wait their turn. After any error, the file is as it was."""
    with _explaining_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _connected(path, backend) as store:
            store.begin(to_write=True)
            stored_format = _checked_format(store, path)
            if stored_format < FORMAT:
                _upgrade(store, stored_format)
            yield store
            store.connection.commit()


@contextlib.contextmanager
def _connected(path: Path | None, backend: str) -> Iterator[HistoryStore]:
    name = path.absolute() if path else ":memory:"
    with contextlib.closing(sqlite3.connect(name, timeout=WAIT_SECONDS, isolation_level=None)) as connection:
        yield HistoryStore(connection, backend)


@contextlib.contextmanager
def _explaining_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise HistoryError(f"the history cannot be used: {error}", Location(str(path))) from error
    except _SIGNS_OF_DAMAGE as error:
        message = f"the history is damaged ({error}); move it away to start a new one"
        raise HistoryError(message, Location(str(path))) from error


def _checked_format(store: HistoryStore, path: Path) -> int:
    stored_format = store.stored_format()
    if stored_format is None:
        raise HistoryError("this database is not a ck-matrix history", Location(str(path)))
    if not 0 <= stored_format <= FORMAT:
        message = f"the history has format {stored_format}, and this release reads formats 1 to {FORMAT}"
        raise HistoryError(message, Location(str(path)))
    return stored_format


def _upgrade(store: HistoryStore, stored_format: int) -> None:
    store.upgrade(stored_format)
    # Format 1 ordered runs by `started` alone, so a run from a wrong clock may be hiding failures.
    # Placing each run anew, in the order in which they were recorded, brings those back.
    now = _now()
    for backend in store.backends():
        backend_store = HistoryStore(store.connection, backend)
        ordered: list[RecordedRun] = []
        for run in sorted(backend_store.runs(), key=lambda run: run.number):
            ordered.insert(_position_for(ordered, run.moment, run.run_id, now), run)
        moved = [position for position, run in enumerate(ordered) if position != run.position]
        if moved:
            backend_store.rewind_failures(moved[0])
            backend_store.keep_runs(ordered)
            replay_failures(backend_store, moved[0])


def add_run(
    path: Path,
    resolver: Resolver,
    plan: Plan,
    results: Results,
    seconds: float | None = None,
    parts: Sequence[str] = (),
) -> None:
    """Record a run that took `seconds` by the clock, or was merged from the runs whose ids are `parts`."""
    if all(result.status == "skipped" for result in results.results):
        return  # it shows nothing, and as a night it would make testing look alive
    tier = resolver.matrix.tiers.get(plan.tier)
    is_night = tier is not None and tier.method != "changed"
    with writing(path, results.backend) as store:
        batches = batches_of(store, results.results)
        run = record(store, results, batches, is_night=is_night, seconds=seconds, parts=parts)
        if not is_night:
            return
        remember_sentinels(store, plan)
        remember_build_files(store, run, results.results)
        judge_speed(store, run, batches)
        if not plan.config:  # a config makes another space, whose coverage does not belong in the same plot
            note_coverage(store, resolver, results.date)


def batches_of(store: HistoryStore, results: Sequence[Result]) -> list[Batch]:
    """A skipped target leaves no trace: it ends no failure, and counts for no coverage."""
    groups: defaultdict[tuple[Cell, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.status != "skipped":
            groups[result.target.cell, result.ran_on or ""].append(result)
    batches = []
    for (cell, _), members in groups.items():
        rows = store.add_targets(cell, [result.target for result in members])
        batches.append(encode_batch(dict(zip(rows, members, strict=True)), store.word))
    return batches


def record(
    store: HistoryStore,
    results: Results,
    batches: Sequence[Batch],
    *,
    is_night: bool,
    seconds: float | None = None,
    parts: Sequence[str] = (),
) -> RecordedRun:
    """Store a run in its place among the others, and bring the failures up to date."""
    if store.is_merged(results.run_id):
        raise InputError("the history has this shard as part of a merged run; merge the shards again")

    # A run replaces its own earlier record. A merged one also replaces its shards and earlier merges of them.
    replaced_ids = {results.run_id, *parts, *store.note_merge(results.run_id, parts)}
    kept: list[RecordedRun] = []
    replaced: list[RecordedRun] = []
    for run in store.runs():
        (replaced if run.run_id in replaced_ids else kept).append(run)

    # No run starts after it is recorded, whatever the clock of the machine that ran it said.
    now = _now()
    moment = min([results.started, now, *(run.moment for run in replaced)])
    # Recording an old run again must not make it the newest, so it stays where it was.
    position = replaced[0].position if replaced else _position_for(kept, moment, results.run_id, now)

    store.rewind_failures(position)
    store.keep_runs(kept)
    added = store.add_run(results, batches, is_night, moment, _pace(results, batches, seconds, replaced))
    store.keep_runs([*kept[:position], added, *kept[position:]])
    replay_failures(store, position)
    return store.runs()[position]


def _position_for(runs: Sequence[RecordedRun], moment: str, run_id: str, now: str) -> int:
    """Where a new run belongs among `runs`, which are in order.

    It goes last, unless it arrives late: then it moves back past the runs that started after it. It never
    passes a run whose moment is still to come. One of two clocks is wrong then, and all that is certain is
    that the other run was recorded first.
    """
    position = len(runs)
    for run in reversed(runs):
        if run.moment > now or (run.moment, run.run_id) < (moment, run_id):
            break
        position -= 1
    return position


def _pace(
    results: Results, batches: Sequence[Batch], seconds: float | None, replaced: Sequence[RecordedRun]
) -> float | None:
    """Seconds of work done in a second of the clock, by all the shards together."""
    if not seconds:  # resumed or merged, so the clock saw only a part of the work
        return min((run.pace for run in replaced if run.pace), default=None)
    work = sum(batch.build_seconds + batch.run_seconds for batch in batches)
    shards = results.shard[1] if results.shard else 1
    return work * shards / seconds


def _now() -> str:
    """Written as `Results.started` is, so that the two compare as text."""
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")
