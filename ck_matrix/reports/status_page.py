"""The status page: each cell that the matrix claims, beside the evidence that the history has for it.

The matrix's page says "supported" with marks that users choose. This page uses words alone, so that no
mark can ever stand for both "supported" and "verified".
"""

from __future__ import annotations

import datetime
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ck_matrix.history.encoding import RecordedRun
from ck_matrix.history.failures import OpenFailure, OpenFailures, by_signature
from ck_matrix.history.report import CellHistory, HistoryOverview
from ck_matrix.model.matrix import Matrix
from ck_matrix.render.ownership import GENERATED_MARKDOWN
from ck_matrix.render.problems import known_problems
from ck_matrix.render.text import code, count, escape
from ck_matrix.text import printable

__all__ = ["render_status"]

_FRESH_DAYS = 7
_AGEING_DAYS = 30
_QUIET_DAYS = 2
"""After this long without a night, the page warns that testing has stopped."""
_MOST_GROUPS = 50

_MEANINGS = {
    "verified": f"A target passed on the cell's own device in the last {_FRESH_DAYS} days.",
    "ageing": f"The last such pass is {_FRESH_DAYS + 1} to {_AGEING_DAYS} days old.",
    "stale": f"The last such pass is over {_AGEING_DAYS} days old, or its clock was wrong.",
    "failing": "A target failed, and has not passed since.",
    "unverified": "No nightly run of committed code has passed on the cell's own device.",
}


@dataclass(frozen=True, slots=True)
class _CellRow:
    """One supported cell, as plain text."""

    op: str
    name: str
    device: str
    status: str
    """A key of `_MEANINGS`."""
    verified: str
    """When and where it was last verified. Empty if never."""
    commit: str
    unbacked: str
    """Why nothing backs the claim. Empty if it was ever verified."""
    ran: str
    ran_fraction: float
    problems: Sequence[str]


def render_status(matrix: Matrix, overview: HistoryOverview, format: str) -> str:
    """The page as `markdown` or `html`. Ages are counted up to the overview's last day."""
    today = datetime.date.fromisoformat(overview.last_day)
    days = _days_of_nights(overview.nights)
    declared = [problem for problem in known_problems(matrix) if problem.backend in (None, overview.backend)]
    rows: list[_CellRow] = []
    failures: list[OpenFailure] = []
    for entry in overview.cells:
        known = [
            f"known: {problem.name}, {problem.effect}" for problem in declared if problem.affects(entry.cell)
        ]
        verified_on = days.get(entry.verified.run) if entry.verified else None
        rows.append(_cell_row(matrix, entry, verified_on, today, known))
        failures += entry.failures
    failures.sort(key=lambda failure: failure.first_bad.position)
    groups = by_signature(failures)

    rows_by_op: defaultdict[str, list[_CellRow]] = defaultdict(list)
    tallies: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in rows:
        rows_by_op[row.op].append(row)
        tallies[row.op, row.device][row.status] += 1

    listed = matrix.axes[matrix.device_axis].values if matrix.device_axis else ()
    in_use = {row.device for row in rows}
    devices = [device for device in [*listed, ""] if device in in_use]

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=format == "html",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(md=escape, code=code, counted=count)
    page = environment.get_template("status.html" if format == "html" else "status.md").render(
        signature=GENERATED_MARKDOWN,
        overview=overview,
        warning=_warning(overview.nights, days, today),
        meanings=_MEANINGS,
        totals=Counter(row.status for row in rows),
        devices=devices,
        tallies=dict(tallies),
        groups=groups[:_MOST_GROUPS],
        more_groups=len(groups[_MOST_GROUPS:]),
        unbacked=_unbacked_claims(rows),
        rows_by_op=rows_by_op,
    )
    return printable(page)


def _days_of_nights(nights: Sequence[RecordedRun]) -> dict[RecordedRun, datetime.date]:
    """The day on which each really ran, which a plan's date need not be.

    No night ran later than one that followed it. So evidence from a clock that was ahead starts to age
    with the next night, rather than staying fresh until that clock's date has come.
    """
    days, latest = {}, datetime.date.max
    for night in reversed(nights):
        try:
            latest = days[night] = min(latest, datetime.date.fromisoformat(night.moment[:10]))
        except ValueError:
            continue  # its evidence is then of unknown age, which counts as stale
    return days


def _age(day: datetime.date | None, today: datetime.date) -> int | None:
    return (today - day).days if day and day <= today else None


def _when(day: datetime.date | None, today: datetime.date) -> str:
    age = _age(day, today)
    if age is None:
        return "at an unknown time"
    return f"{count(age, 'day')} ago ({day})" if age else f"today ({day})"


def _warning(
    nights: Sequence[RecordedRun], days: dict[RecordedRun, datetime.date], today: datetime.date
) -> str:
    if not nights:
        return "No nightly run is recorded, so nothing here is verified."
    age = _age(days.get(nights[-1]), today)
    if age is None or age > _QUIET_DAYS:
        return f"The last nightly run was {_when(days.get(nights[-1]), today)}."
    return ""


def _cell_row(
    matrix: Matrix,
    entry: CellHistory,
    verified_on: datetime.date | None,
    today: datetime.date,
    known: Sequence[str],
) -> _CellRow:
    verified = commit = ""
    if entry.verified:
        verified = f"{_when(verified_on, today)} on {entry.verified.place}"
        commit = (entry.verified.run.commit or "")[:10]

    groups = by_signature(entry.failures)
    problems = list(map(_failure_text, groups[:3]))
    if len(groups) > 3:
        problems.append(f"and {count(len(groups) - 3, 'more kind')} of failure")

    return _CellRow(
        op=entry.cell.op,
        name=" ".join(entry.cell.values.values()) or entry.cell.op,
        device=entry.cell.get(matrix.device_axis) or "",
        status=_status(entry, _age(verified_on, today)),
        verified=verified,
        commit=commit,
        unbacked="" if entry.verified else _why_unbacked(entry),
        ran=f"{entry.ran.covered:,} of {entry.ran.valid:,}",
        # An empty share counts as whole elsewhere, but a cell without targets has run nothing.
        ran_fraction=entry.ran.fraction if entry.ran.valid else 0,
        problems=[*problems, *known],
    )


def _status(entry: CellHistory, age: int | None) -> str:
    # An open failure outranks a fresh pass, which may only have missed the failing target.
    if entry.failures:
        return "failing"
    if not entry.verified:
        return "unverified"
    if age is None or age > _AGEING_DAYS:
        return "stale"
    return "ageing" if age > _FRESH_DAYS else "verified"


def _failure_text(group: OpenFailures) -> str:
    return f"{count(group.targets, 'target')} since {group.first_bad}: {group.signature}"


def _why_unbacked(entry: CellHistory) -> str:
    if not entry.ran.valid:
        return "the back end has no valid target"
    if entry.provisional:
        return "passed only with uncommitted changes, or outside the nightly runs"
    if entry.passed:
        return f"passed only elsewhere, last on {entry.passed.place}"
    if entry.failures:
        return "failed, and never passed"
    return "tried, but never passed" if entry.tried else "never tried"


def _unbacked_claims(rows: Sequence[_CellRow]) -> list[tuple[str, str, int, str]]:
    """The op, the devices, the number of cells and the reason. One line stands for cells that are alike."""
    alike: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for row in rows:
        if row.unbacked:
            alike[row.op, row.unbacked].append(row.device)
    claims = []
    for (op, reason), devices in alike.items():
        claims.append((op, ", ".join(sorted(set(devices) - {""})), len(devices), reason))
    return claims
