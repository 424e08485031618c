"""Ask the history."""

from __future__ import annotations

import datetime
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ck_matrix.api.rendering import format_of, write_generated
from ck_matrix.api.workspace import Where, Workspace
from ck_matrix.errors import InputError, Location

if TYPE_CHECKING:
    from ck_matrix.history.report import HistoryOverview
    from ck_matrix.resolve.targets import Resolver
    from ck_matrix.review.tracing import BuildEvidence
    from ck_matrix.sample.request import PlanRequest

__all__ = [
    "history",
    "history_path",
    "recorded_builds",
    "request_with_history",
    "status_page",
    "write_status_page",
]

_log = logging.getLogger(__name__)


def history_path(project: Workspace, given: Path | str | None = None) -> Path:
    """`given`, else `$CK_MATRIX_HISTORY`, else `reports/history.sqlite`."""
    return Path(given or os.environ.get("CK_MATRIX_HISTORY") or project.home / "reports" / "history.sqlite")


def history(
    project: Workspace,
    backend: str | None = None,
    where: Where | None = None,
    *,
    days: int = 30,
    date: datetime.date | None = None,
    config: Path | str | None = None,
    history_file: Path | str | None = None,
) -> HistoryOverview:
    """Where each supported cell stands, and what the `days` up to `date` (today in UTC) covered."""
    from ck_matrix.history.file import reading
    from ck_matrix.history.report import overview
    from ck_matrix.sample.request import today

    path = history_path(project, history_file)
    if history_file and not path.exists():
        raise InputError("there is no such file", Location(str(path)))
    if days < 1:
        raise InputError("the number of days is at least 1")
    resolver, selected = project.resolver(backend, config), project.cells(where)
    with reading(path, resolver.backend) as store:
        return overview(store, resolver, selected, date or today(), days)


def status_page(
    project: Workspace,
    format: str = "markdown",
    *,
    backend: str | None = None,
    date: datetime.date | None = None,
    history_file: Path | str | None = None,
) -> str:
    """Each supported cell with its evidence as of `date` (today in UTC), as `markdown` or `html`."""
    from ck_matrix.reports.status_page import render_status

    if format not in ("markdown", "html"):
        raise InputError("the status page is Markdown or HTML; `history --format json` gives its data")
    overview = history(project, backend, date=date, history_file=history_file)
    return render_status(project.matrix, overview, format)


def write_status_page(
    project: Workspace,
    out: Path | str | None = None,
    format: str | None = None,
    *,
    backend: str | None = None,
    history_file: Path | str | None = None,
    force: bool = False,
) -> Path:
    """Write it to `out` or to `reports/status.md`, in the format that the suffix names unless given."""
    path = Path(out) if out else project.home / "reports" / "status.md"
    text = status_page(project, format_of(path, format), backend=backend, history_file=history_file)
    write_generated(path, text, force=force)
    return path


def recorded_builds(path: Path, resolver: Resolver, changed: Iterable[str]) -> BuildEvidence:
    """What the last nights know of these files. Without a history that can be read, more gets tested."""
    from ck_matrix.history.build_files import build_evidence
    from ck_matrix.history.file import HistoryError, reading
    from ck_matrix.review.tracing import BuildEvidence, is_compiled

    if names := sorted(filter(is_compiled, changed)):
        try:
            with reading(path, resolver.backend) as store:
                return build_evidence(store, resolver, names)
        except HistoryError as error:
            _log.warning("warning: the plan is made without the history: %s", error)
    return BuildEvidence()


def request_with_history(
    path: Path, resolver: Resolver, request: PlanRequest, with_priorities: bool, seconds: float | None
) -> PlanRequest:
    """The request, with the history's priorities and a budget that fits `seconds`.

    A history that cannot be read must not cost a night its tests, so it merely gives no priorities.
    Only a time budget cannot do without it.
    """
    from ck_matrix.history.file import HistoryError, reading
    from ck_matrix.history.planning import with_history

    try:
        with reading(path, resolver.backend) as store:
            return with_history(store, resolver, request, with_priorities, seconds)
    except HistoryError as error:
        if seconds is not None:
            raise
        _log.warning("warning: the plan is made without the history: %s", error)
        return request
