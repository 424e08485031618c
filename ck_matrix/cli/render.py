"""`render`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, pass_project

if TYPE_CHECKING:
    from ck_matrix.api.project import Project

__all__ = ["render"]


@click.command()
@click.option(
    "--check", is_flag=True, help="Write nothing; print the difference and exit 1 if the page is stale."
)
@click.option("--out", type=PATH, help="Where to write; the page's own place unless given.")
@pass_project
def render(project: Project, check: bool, out: Path | None) -> None:
    """Write the support matrix as a page."""
    if not check:
        click.echo(f"Rendered {project.write_page(out)}", err=True)
    elif difference := project.stale_lines(out):
        click.echo(difference)
        click.echo("The page is stale; run `ck-matrix render`.", err=True)
        raise SystemExit(1)
