"""`history`."""

from __future__ import annotations

import dataclasses
import datetime
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ck_matrix.cli.options import (
    DATE,
    PATH,
    backend_option,
    config_option,
    filters,
    format_option,
    pass_project,
)

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.api.workspace import Where
    from ck_matrix.history.encoding import RecordedRun, Sighting
    from ck_matrix.history.report import CellHistory, HistoryOverview

__all__ = ["history", "history_file_option"]

_MOST_SLOWDOWNS = 20

history_file_option = click.option(
    "--history-file", type=PATH, help="The history; CK_MATRIX_HISTORY or reports/history.sqlite unless given."
)


@click.command()
@backend_option
@filters
@click.option("--failing", is_flag=True, help="List only the cells that have open failures.")
@click.option("--unverified", is_flag=True, help="List only the cells that never passed on their own device.")
@click.option(
    "--days", type=click.IntRange(1), default=30, show_default=True, help="For coverage and slowdowns."
)
@click.option(
    "--date", type=DATE, metavar="YYYY-MM-DD", help="The last of those days; today in UTC unless given."
)
@config_option
@history_file_option
@format_option("table", "json")
@pass_project
def history(
    project: Project,
    backend: str | None,
    where: Where,
    failing: bool,
    unverified: bool,
    days: int,
    date: datetime.datetime | None,
    config: Path | None,
    history_file: Path | None,
    format_: str,
) -> None:
    """Show when each cell last passed, and since when it fails."""
    day = date.date() if date else None
    overview = project.history(backend, where, days=days, date=day, config=config, history_file=history_file)
    shown = list(overview.cells)
    if failing:
        shown = [entry for entry in shown if entry.failures]
    if unverified:
        shown = [entry for entry in shown if not entry.verified]
    if format_ == "json":
        click.echo(json.dumps(_document(overview, shown, list(project.matrix.axes)), indent=1))
    else:
        click.echo(_text(overview, shown))


def _text(overview: HistoryOverview, shown: Sequence[CellHistory]) -> str:
    """A table of the cells `shown`, then the totals of all, where a terminal leaves them in view."""
    from ck_matrix.history.report import STATES
    from ck_matrix.render.text import count, table

    rows = []
    for entry in shown:
        passes = _sighting_text(entry.passed), _sighting_text(entry.verified)
        rows.append([entry.cell, entry.state, *passes, entry.failing or "", entry.first_bad or ""])
    headers = ["cell", "state", "last passed", "last verified", "failing", "first bad run"]
    lines = [table(headers, rows, markdown=False), ""] if rows else []

    for run, slowdown in overview.slowdowns[:_MOST_SLOWDOWNS]:
        lines.append(f"{run}: {slowdown}")
    if (more := len(overview.slowdowns) - _MOST_SLOWDOWNS) > 0:
        lines.append(f"--format json has {count(more, 'more slowdown')}.")

    runs = f"{count(len(overview.nights), 'run')} of {overview.backend}"
    if overview.nights:
        runs += f", from {overview.nights[0]} to {overview.nights[-1]}"
    if overview.other_runs:
        runs += f", and {overview.other_runs:,} of named targets or of changes"
    if overview.other_backends:
        runs += f". With --backend, there is also {', '.join(overview.other_backends)}"

    states = Counter(entry.state for entry in overview.cells)
    listed = ", ".join(f"{states[state]:,} {state}" for state in STATES if states[state])
    unverified = sum(not entry.verified for entry in overview.cells)
    cells = count(len(overview.cells), "supported cell")
    tried, ran = overview.tried, overview.ran
    lines += [
        f"{runs}.",
        f"{cells}: {listed}. {unverified:,} claimed but never verified.",
        f"From {overview.first_day} to {overview.last_day}: "
        f"tried {tried.targets} of {tried.targets.valid:,} targets and {tried.pairs} of pairs; "
        f"ran {ran.targets} of targets and {ran.pairs} of pairs.",
    ]
    return "\n".join(lines)


def _sighting_text(sighting: Sighting | None) -> str:
    return f"{sighting.run.date} on {sighting.place}" if sighting else "never"


def _document(overview: HistoryOverview, shown: Sequence[CellHistory], axes: Sequence[str]) -> dict[str, Any]:
    coverage: dict[str, Any] = {"from": overview.first_day, "to": overview.last_day}
    for name, shares in [("tried", overview.tried), ("ran", overview.ran)]:
        coverage[name] = dataclasses.asdict(shares)
        del coverage[name]["triples"]  # the history does not count them
    slowdowns = []
    for run, slowdown in overview.slowdowns:
        slowdowns.append({"run": _run_record(run), **dataclasses.asdict(slowdown)})
    return {
        "format": 1,
        "backend": overview.backend,
        "runs": list(map(_run_record, overview.nights)),
        "other_runs": overview.other_runs,
        "coverage": coverage,
        "slowdowns": slowdowns,
        "cells": [_cell_record(entry, axes) for entry in shown],
    }


def _cell_record(entry: CellHistory, axes: Sequence[str]) -> dict[str, Any]:
    record = {**entry.cell.record(axes), "state": entry.state}
    for name in ("tried", "passed", "verified", "provisional"):
        sighting = getattr(entry, name)
        record[name] = sighting and {"run": _run_record(sighting.run), "place": sighting.place}
    record["failing"] = entry.failing
    record["first_bad"] = entry.first_bad and _run_record(entry.first_bad)
    record["ran"] = dataclasses.asdict(entry.ran)
    return record


def _run_record(run: RecordedRun) -> dict[str, Any]:
    return {name: getattr(run, name) for name in ("started", "run_id", "date", "commit", "uncommitted")}
