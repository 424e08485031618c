"""Record a run, and say how it differs from those before it."""

from __future__ import annotations

import contextlib
import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.errors import InputError
from ck_matrix.history.batches import batches_of
from ck_matrix.history.coverage import DAYS, coverage_of_days
from ck_matrix.history.database import Stamp, reading, stamps, writing
from ck_matrix.history.failures import Failure, mended, open_failures
from ck_matrix.history.names import Names
from ck_matrix.history.record import record
from ck_matrix.history.sentinels import SENTINEL, remember_sentinels
from ck_matrix.history.speed import Slowdown, find_slowdowns, recent_nights
from ck_matrix.history.trends import trends
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.model.targets import Cell, Target
from ck_matrix.model.trends import Trend
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.targets import Resolver

__all__ = ["News", "add_run", "news_of"]


@dataclass(frozen=True, slots=True)
class News:
    """What the history knows of a night."""

    previous: Stamp | None
    older: Mapping[str, Sequence[tuple[Stamp, Target]]]
    """By signature, the failures that were open before this run and still are, oldest first."""
    mended: Sequence[tuple[str, int, Stamp]]
    slowdowns: Sequence[Slowdown]
    trends: Sequence[Trend]


def add_run(
    path: Path,
    resolver: Resolver,
    plan: Plan,
    results: Results,
    seconds: float | None = None,
    parts: Sequence[str] = (),
) -> None:
    """Named targets and a change under review are evidence for their cells, but they are not nights."""
    tier = resolver.matrix.tiers.get(plan.tier)
    is_night = tier is not None and tier.method != "changed"
    with writing(path) as database:
        names = Names(database, results.backend)
        batches = batches_of(names, results.results)
        run = record(names, results, batches, is_night=is_night, seconds=seconds, parts=parts)
        if is_night:
            remember_sentinels(names, [own for own in plan.targets if plan.reasons.get(own.id) == SENTINEL])
            find_slowdowns(names, run, results.started, batches)
        # A config makes another space. An edited date, or a fault in some other op's rules, costs one point.
        if is_night and not plan.config:
            with contextlib.suppress(InputError, ValueError):
                _note_coverage(names, resolver, results.date)


def _note_coverage(names: Names, resolver: Resolver, date: str) -> None:
    day = datetime.date.fromisoformat(date)
    total, _ = coverage_of_days(names, resolver, supported_cells(resolver.matrix), day, DAYS)
    row = [names.backend, date, total.targets.fraction, total.pairs.fraction]
    names.database.execute("INSERT OR REPLACE INTO coverage VALUES (?, ?, ?, ?)", row)


def news_of(path: Path, resolver: Resolver, results: Results) -> News | None:
    """None unless the run is a recorded night."""
    with reading(path) as database:
        found = database.execute(
            "SELECT id FROM run WHERE run_id = ? AND is_night", [results.run_id]
        ).fetchone()
        if not found:
            return None
        names, runs, [run] = Names(database, results.backend), stamps(database), found
        # The other shards of tonight's plan are not an earlier night.
        earlier = [
            own
            for own in recent_nights(database, results.backend, results.started, 2)
            if own != run and not ((results.shard or results.only) and runs[own].date == results.date)
        ]
        previous = runs[earlier[-1]] if earlier else None
        failures = open_failures(names, resolver, supported_cells(resolver.matrix))
        slowdowns = database.execute("SELECT * FROM slowdown WHERE run = ? ORDER BY rowid", [run])
        return News(
            previous=previous,
            older=_by_signature(resolver, [own for own in failures if previous and own.since <= previous]),
            mended=mended(names, run),
            slowdowns=[Slowdown(*row[1:]) for row in slowdowns],
            trends=trends(names, results.started),
        )


def _by_signature(resolver: Resolver, failures: Sequence[Failure]) -> dict[str, list[tuple[Stamp, Target]]]:
    points: defaultdict[Cell, list[int]] = defaultdict(list)
    for failure in failures:
        points[failure.cell].append(failure.point)
    targets = {cell: iter(resolver.targets(cell, own)) for cell, own in points.items()}
    found: defaultdict[str, list[tuple[Stamp, Target]]] = defaultdict(list)
    for failure in failures:
        found[failure.signature].append((failure.since, next(targets[failure.cell])))
    return dict(found)
