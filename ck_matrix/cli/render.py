"""`render`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.history import history_file_option
from ck_matrix.cli.options import PATH, backend_option, emit, pass_project

if TYPE_CHECKING:
    from ck_matrix.api.project import Project

__all__ = ["render"]


@click.command()
@click.option(
    "--check", is_flag=True, help="Write nothing; print the difference and exit 1 if the page is stale."
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["markdown", "html", "csv", "json"], case_sensitive=False),
    help="That of the file's suffix unless given, and otherwise markdown.",
)
@click.option(
    "--out",
    type=PATH,
    help="Where to write; - is stdout. Unless given, Markdown goes to the page's place, the rest to stdout.",
)
@click.option("--force", is_flag=True, help="Replace the file even if ck-matrix did not write it.")
@click.option(
    "--history", is_flag=True, help="Write the status page, with each cell's evidence, to reports/status.md."
)
@backend_option
@history_file_option
@pass_project
def render(
    project: Project,
    check: bool,
    format_: str | None,
    out: Path | None,
    force: bool,
    history: bool,
    backend: str | None,
    history_file: Path | None,
) -> None:
    """Write the support matrix as a page.

    In a Markdown file with the lines <!-- ck-matrix: begin table --> and <!-- ck-matrix: end -->, only what
    lies between them is replaced. Any other file is replaced only if ck-matrix wrote it.
    """
    to_stdout = str(out) == "-" or (out is None and format_ not in (None, "markdown"))
    if history:
        from ck_matrix.api.history import status_page, write_status_page

        if check:
            raise click.UsageError("the status page changes every day, so --check does not go with --history")
        if to_stdout:
            emit(
                status_page(project, format_ or "markdown", backend=backend, history_file=history_file), None
            )
        else:
            path = write_status_page(
                project, out, format_, backend=backend, history_file=history_file, force=force
            )
            click.echo(f"Rendered {path}", err=True)
    elif backend or history_file:
        raise click.UsageError("--backend and --history-file go with --history")
    elif to_stdout:
        if check:
            raise click.UsageError("--check needs a file to compare with; give --out FILE")
        emit(project.render(format_ or "markdown"), None)
    elif not check:
        click.echo(f"Rendered {project.write_page(out, format_, force=force)}", err=True)
    elif difference := project.stale_lines(out, format_):
        click.echo(difference)
        click.echo("The page is stale; run `ck-matrix render`, with the same options but --check.", err=True)
        raise SystemExit(1)
