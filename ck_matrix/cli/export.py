"""`export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, emit, filters, pass_project
from ck_matrix.export.formats import export_formats

if TYPE_CHECKING:
    from ck_matrix.api.project import Project

__all__ = ["export"]


def _help() -> str:
    # The line with \b stops click from wrapping the list.
    lines = ["Write the matrix or a plan in a form that another tool reads.", "", "\b"]
    for name, export_format in export_formats().items():
        lines.append(f"{name:<10} {export_format.summary}")
    return "\n".join(lines)


@click.command(help=_help())
@click.argument("plan_file", metavar="[PLAN]", type=PATH, required=False)
@click.option("--format", "format_", required=True, metavar="FORMAT", help="One of the formats above.")
@click.option("--out", type=PATH, help="The file, or the folder for several; else stdout.")
@click.option("--force", is_flag=True, help="In that folder, also replace files that no export wrote.")
@click.option("--backend", help="With no plan: the back end, if several suit the format.")
@click.option("--commit", default="unknown", metavar="SHA", help="The commit, for formats that record it.")
@click.option("--per-job", type=click.IntRange(1), default=200, help="For github: targets in a job.")
@filters
@pass_project
def export(
    project: Project,
    plan_file: Path | None,
    format_: str,
    out: Path | None,
    force: bool,
    backend: str | None,
    commit: str,
    per_job: int,
    where: dict[str, list[str]],
) -> None:
    if str(out) == "-":
        out = None
    output = project.export(
        format_,
        plan_file,
        out=out,
        force=force,
        where=where,
        backend=backend,
        commit=commit,
        per_job=per_job,
    )
    if isinstance(output, str):
        if out is None:
            emit(output, None)
    elif out is None:
        raise click.UsageError(f"{format_} writes several files; name a folder with --out")
    else:
        click.echo(f"Wrote {len(output)} {'file' if len(output) == 1 else 'files'} to {out}", err=True)
