"""What people are shown: what the history knows of one run, and where each cell stands."""

from __future__ import annotations

import datetime
import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ck_matrix.errors import InputError
from ck_matrix.history import encoding
from ck_matrix.history.encoding import RecordedRun, Rows, Sighting, Slowdown, UnjudgedOp
from ck_matrix.history.failures import FixedFailures, OpenFailure, fixed_by, last_good_runs, open_failures
from ck_matrix.history.store import HistoryStore
from ck_matrix.model.plan import Coverage, Share
from ck_matrix.model.results import Results
from ck_matrix.model.targets import Cell
from ck_matrix.model.trends import Trend
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.points import Codes, Points
from ck_matrix.resolve.targets import Resolver
from ck_matrix.sample.tuples import count_tuples

__all__ = [
    "STATES",
    "CellHistory",
    "HistoryOverview",
    "RunHistory",
    "note_coverage",
    "overview",
    "run_history",
]

STATES = ("failing", "verified", "provisional", "passed elsewhere", "never passed", "never tried")

_COVERAGE_DAYS = 30
_TREND_DATES = 90
_FIRST_LOOK = 256

Lines = dict[str, list[tuple[str, float]]]


@dataclass(frozen=True, slots=True)
class RunHistory:
    """What the history adds to a run's reports."""

    is_night: bool
    """Whether it is recorded as a night. No other run fixes failures, is judged for speed or has trends."""
    previous: RecordedRun | None
    """The night before it."""
    open_failures: Sequence[OpenFailure]
    """All of the back end's, whether or not this run tried their targets. Oldest first."""
    last_good: Mapping[OpenFailure, RecordedRun]
    """For the open failures whose targets failed in this run, where an earlier night was good."""
    fixed: Sequence[FixedFailures] = ()
    slowdowns: Sequence[Slowdown] = ()
    unjudged: Sequence[UnjudgedOp] = ()
    trends: Sequence[Trend] = ()


@dataclass(frozen=True, slots=True)
class CellHistory:
    cell: Cell
    tried: Sighting | None
    """The last run that built or ran one of its targets."""
    passed: Sighting | None
    """The last pass, in any run and any place."""
    verified: Sighting | None
    """The last pass on the cell's own device, in a night of committed code."""
    provisional: Sighting | None
    """The last pass on the cell's own device in any other run."""
    failures: Sequence[OpenFailure]
    """Oldest first."""
    ran: Share
    """Of its targets, those that ran anywhere in the days that the overview covers."""

    @property
    def failing(self) -> int:
        """Targets that failed and have done no better since."""
        return len({failure.target for failure in self.failures})

    @property
    def first_bad(self) -> RecordedRun | None:
        return self.failures[0].first_bad if self.failures else None

    @property
    def state(self) -> str:
        """The first of `STATES` that is true of the cell."""
        facts = [self.failures, self.verified, self.provisional, self.passed, self.tried, True]
        return next(state for state, fact in zip(STATES, facts, strict=True) if fact)


@dataclass(frozen=True, slots=True)
class HistoryOverview:
    backend: str
    nights: Sequence[RecordedRun]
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
    slowdowns: Sequence[tuple[RecordedRun, Slowdown]]
    """Those found in the same days, newest first."""


def run_history(store: HistoryStore, resolver: Resolver, results: Results) -> RunHistory:
    """A run that could not be recorded is taken to be the newest."""
    previous = night = None
    for run in store.runs():
        if run.run_id == results.run_id:
            night = run if run.is_night else None
            break
        # The other shards of tonight's plan are not an earlier night.
        is_sibling = (results.shard or results.only) and run.date == results.date
        if run.is_night and not is_sibling:
            previous = run

    cells = supported_cells(resolver.matrix)
    failures = open_failures(store, resolver, cells)
    if resolver.config:  # it replaces the spaces' values for this run, but their failures are still open
        usual = open_failures(store, Resolver(resolver.matrix, store.backend), cells)
        failures = sorted(dict.fromkeys(usual + failures), key=lambda failure: failure.first_bad.position)
    failed_now = {result.target for result in results.results if result.failed}
    last_good = last_good_runs(store, [failure for failure in failures if failure.target in failed_now])

    if night is None:
        return RunHistory(False, previous, failures, last_good)
    return RunHistory(
        is_night=True,
        previous=previous,
        open_failures=failures,
        last_good=last_good,
        fixed=fixed_by(store, night),
        slowdowns=store.slowdowns(night),
        unjudged=store.unjudged_ops(night),
        trends=_trends(store, night),
    )


def overview(
    store: HistoryStore, resolver: Resolver, cells: Sequence[Cell], last: datetime.date, days: int
) -> HistoryOverview:
    """Where the cells stand now, and what the `days` up to `last` covered and found."""
    first_day, last_day = _first_day(last, days), last.isoformat()
    failures: defaultdict[Cell, list[OpenFailure]] = defaultdict(list)
    for failure in open_failures(store, resolver, cells):
        failures[failure.target.cell].append(failure)

    tried, passed = store.last_seen("tried"), store.last_seen("passed")
    verified, provisional = store.last_seen("verified"), store.last_seen("provisional")
    histories, all_tried, all_ran = [], Coverage(), Coverage()
    for cell, (cell_tried, cell_ran) in _coverage(store, resolver, cells, first_day, last_day).items():
        all_tried += cell_tried
        all_ran += cell_ran
        sightings = tried.get(cell), passed.get(cell), verified.get(cell), provisional.get(cell)
        histories.append(CellHistory(cell, *sightings, failures[cell], cell_ran.targets))

    nights = [run for run in store.runs() if run.is_night]
    ops, slowdowns = {cell.op for cell in cells}, []
    for night in reversed(nights):
        if first_day <= night.date <= last_day:
            slowdowns += [(night, slowdown) for slowdown in store.slowdowns(night) if slowdown.op in ops]

    return HistoryOverview(
        backend=store.backend,
        nights=nights,
        other_runs=len(store.runs()) - len(nights),
        other_backends=sorted(set(store.backends()) - {store.backend}),
        cells=histories,
        first_day=first_day,
        last_day=last_day,
        tried=all_tried,
        ran=all_ran,
        slowdowns=slowdowns,
    )


def note_coverage(store: HistoryStore, resolver: Resolver, date: str) -> None:
    """Store a night's point of the coverage plot. It cannot be worked out later, when the spaces differ."""
    if (day := _as_date(date)) is None:
        return
    cells, total = supported_cells(resolver.matrix), Coverage()
    try:
        for tried, _ in _coverage(store, resolver, cells, _first_day(day, _COVERAGE_DAYS), date).values():
            total += tried
    except InputError:
        return  # a fault in the rules of an op that this run left out costs one point, not the record
    store.set_coverage(date, total.targets.fraction, total.pairs.fraction)


def _as_date(text: str) -> datetime.date | None:
    """A plan's date is text, which someone may have edited."""
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        return None


def _first_day(last: datetime.date, days: int) -> str:
    return datetime.date.fromordinal(max(1, last.toordinal() - days + 1)).isoformat()


def _coverage(
    store: HistoryStore, resolver: Resolver, cells: Sequence[Cell], first_day: str, last_day: str
) -> dict[Cell, tuple[Coverage, Coverage]]:
    """Of each cell's targets and pairs that are valid today: those tried in these days, and those run."""
    rows_tried: defaultdict[Cell, list[Rows]] = defaultdict(list)
    rows_ran: defaultdict[Cell, list[Rows]] = defaultdict(list)
    for batch in store.outcomes_of_days(first_day, last_day):
        rows_tried[batch.cell].append(batch.rows[:, 0])
        if batch.place:
            rows_ran[batch.cell].append(batch.rows[:, 0])

    coverage = {}
    for cell in cells:
        tried = _cell_coverage(store, resolver, cell, rows_tried[cell])
        all_ran = len(rows_ran[cell]) == len(rows_tried[cell])
        coverage[cell] = tried, tried if all_ran else _cell_coverage(store, resolver, cell, rows_ran[cell])
    return coverage


def _cell_coverage(store: HistoryStore, resolver: Resolver, cell: Cell, rows: Sequence[Rows]) -> Coverage:
    points = resolver.points(cell)
    if not points.count:
        return Coverage()
    valid_pairs = points.count_combinations(2)
    if not rows:
        return Coverage(Share(0, 1), Share(0, points.count), Share(0, valid_pairs))

    table = store.target_table(cell).take(np.flatnonzero(np.bincount(np.concatenate(rows))), axis=0)
    defaults = resolver.matrix.spaces[store.backend, cell.op].defaults
    _, codes = encoding.decode_targets(table, store.texts, points, defaults)
    # Two rows are one target only if a value that the older id spells out has since become the default.
    targets = len(set(encoding.row_keys(codes))) if defaults else len(codes)

    # After a few days a small part of the targets has every pair, and then the rest need no look.
    pairs = _count_pairs(points, codes[:: len(codes) // _FIRST_LOOK + 1])
    if pairs < valid_pairs and len(codes) >= _FIRST_LOOK:
        pairs = _count_pairs(points, codes)
    return Coverage(Share(min(targets, 1), 1), Share(targets, points.count), Share(pairs, valid_pairs))


def _count_pairs(points: Points, codes: Codes) -> int:
    return count_tuples(points, codes, 2)


def _trends(store: HistoryStore, last_night: RecordedRun) -> list[Trend]:
    """The plots of the report page. One with nothing to show is left out."""
    nights = store.recent_nights(_TREND_DATES, up_to=last_night)
    dates = {night.date for night in nights if _as_date(night.date)}

    rates: Lines = {"passed": [], "verified": [], "failed": []}
    for date, tried, *counts in store.counts_by_date(nights):
        if date in dates:
            for line, count in zip(rates.values(), counts, strict=True):
                line.append((date, _percentage(count / tried)))

    coverage: Lines = {"targets": [], "pairs": []}
    for date, *shares in store.coverage_by_date():
        if date in dates:
            for line, share in zip(coverage.values(), shares, strict=True):
                line.append((date, _percentage(share)))

    plots = [
        Trend("Pass rate", "%", rates),
        Trend(f"Coverage of the last {_COVERAGE_DAYS} days", "%", coverage),
    ]
    for place, lines in sorted(_sentinel_speeds(store, nights, dates).items()):
        # A plot holds few lines, so those that moved most lead.
        by_movement = sorted(lines.items(), key=lambda line: -abs(line[1][-1][1] - 100))
        title = f"Speed of the sentinels on {place}, against their first night here"
        plots.append(Trend(title, "%", dict(by_movement)))
    return [plot for plot in plots if any(plot.lines.values())]


def _percentage(share: float) -> float:
    if not 0 <= share <= 1:
        raise ValueError(f"a share of {share:g} is stored")
    return 100 * share


def _sentinel_speeds(store: HistoryStore, nights: Sequence[RecordedRun], dates: set[str]) -> dict[str, Lines]:
    """By place and op, the geometric mean of each series' speed as a percentage of its first."""
    changes: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
    for cell, row in store.sentinels():
        first_slowness: dict[tuple[str, int], int] = {}
        for batch in store.timings_of_cell(cell, nights):
            for _, problem, slowness in batch.rows.compress(batch.rows[:, 0] == row, axis=0).tolist():
                first = first_slowness.setdefault((batch.place, problem), slowness)
                changes[batch.place, cell.op, batch.run.date].append(slowness - first)

    speeds: defaultdict[str, Lines] = defaultdict(dict)
    for (place, op, date), ticks in sorted(changes.items()):
        if date in dates:
            # Slowness is a logarithm, so its plain mean is the geometric mean of the times.
            speed = 100 * math.exp(-statistics.fmean(ticks) / encoding.TICKS)
            speeds[place].setdefault(op, []).append((date, speed))
    return speeds
