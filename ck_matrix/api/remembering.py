"""Ask the history."""

from __future__ import annotations

import datetime
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ck_matrix.api.listing import cells
from ck_matrix.api.workspace import Where, Workspace
from ck_matrix.errors import InputError, Location

if TYPE_CHECKING:
    from ck_matrix.history.overview import Overview

__all__ = ["history", "history_path"]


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
) -> Overview:
    """Where each supported cell stands, and what the `days` up to `date` (today in UTC) covered."""
    from ck_matrix.history.database import reading
    from ck_matrix.history.overview import overview
    from ck_matrix.sample.request import today

    path = history_path(project, history_file)
    if history_file and not path.exists():
        raise InputError("there is no such file", Location(str(path)))
    if days < 1:
        raise InputError("the number of days is at least 1")
    with reading(path) as database:
        return overview(
            database, project.resolver(backend, config), cells(project, where), date or today(), days
        )
