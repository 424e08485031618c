"""`explain`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import config_option, filters, pass_project

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.api.workspace import Where

__all__ = ["explain"]


@click.command()
@click.argument("subject", metavar="OP_OR_TARGET_ID", required=False)
@filters
@click.option("--backend", help="Only this back end's rules.")
@config_option
@pass_project
def explain(
    project: Project, subject: str | None, where: Where, backend: str | None, config: Path | None
) -> None:
    """Say why cells are supported or not, or why a target is not valid."""
    subjects = [subject] if subject else list(where.get("op", ()))
    if not subjects:
        raise click.UsageError("name an op or a target id")
    click.echo("\n\n".join(project.explain(name, where, backend, config) for name in subjects))
