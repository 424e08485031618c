"""`history`."""

from __future__ import annotations

import datetime
import json
from pathlib import Path
from typing import TYPE_CHECKING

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

__all__ = ["history", "history_file_option"]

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
    from ck_matrix.history.describe import overview_record, overview_text

    day = date.date() if date else None
    overview = project.history(backend, where, days=days, date=day, config=config, history_file=history_file)
    shown = [
        own for own in overview.cells if (own.failing or not failing) and not (own.verified and unverified)
    ]
    if format_ == "json":
        click.echo(json.dumps(overview_record(overview, shown, list(project.matrix.axes)), indent=1))
    else:
        click.echo(overview_text(overview, shown))
