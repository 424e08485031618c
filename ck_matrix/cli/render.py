"""`render`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, emit, pass_project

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
@pass_project
def render(project: Project, check: bool, format_: str | None, out: Path | None, force: bool) -> None:
    """Write the support matrix as a page.

    In a Markdown file with the lines <!-- ck-matrix: begin table --> and <!-- ck-matrix: end -->, only what
    lies between them is replaced. Any other file is replaced only if ck-matrix wrote it.
    """
    if str(out) == "-" or (out is None and format_ not in (None, "markdown")):
        if check:
            raise click.UsageError("--check needs a file to compare with; give --out FILE")
        emit(project.render(format_ or "markdown"), None)
    elif not check:
        click.echo(f"Rendered {project.write_page(out, format_, force=force)}", err=True)
    elif difference := project.stale_lines(out, format_):
        click.echo(difference)
        click.echo("The page is stale; run `ck-matrix render`, with the same options but --check.", err=True)
        raise SystemExit(1)
