"""`export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, emit, filters, pass_project

if TYPE_CHECKING:
    from ck_matrix.api.project import Project

__all__ = ["export"]


@click.command()
@click.argument("plan_file", metavar="[PLAN]", type=PATH, required=False)
@click.option("--format", "format_", required=True, metavar="FORMAT", help="One of the formats above.")
@click.option("--out", type=PATH, help="The file, or the folder for several; else stdout.")
@click.option("--backend", help="With no plan: the back end, if several drive CK.")
@click.option("--commit", default="unknown", metavar="SHA", help="For manifests: CK's commit.")
@click.option("--per-job", type=click.IntRange(1), default=200, help="For github: targets in a job.")
@filters
@pass_project
def export(
    project: Project,
    plan_file: Path | None,
    format_: str,
    out: Path | None,
    backend: str | None,
    commit: str,
    per_job: int,
    where: dict[str, list[str]],
) -> None:
    """Write the matrix or a plan in a form that another tool reads.

    \b
    cmake      CK's configure command for each gfx, with what the notes need. PLAN is optional.
    ninja      Covering configs, target lists, and a script that has CK's CMake build them.
    manifests  CK's chosen_instances files.
    budgets    CK's budget files.
    github     A job matrix for GitHub Actions.
    c-header   The axes' numeric codes as a C header. It needs no PLAN.
    """
    from ck_matrix import export as formats
    from ck_matrix.files import write_atomically
    from ck_matrix.model.plan import Plan

    plan = Plan.load(plan_file) if plan_file else None
    request = formats.Request(project.matrix, plan, project.matrix.selector(where), backend, commit, per_job)
    output = formats.export(format_.lower(), request)
    if isinstance(output, str):
        emit(output, out)
        return
    if out is None or str(out) == "-":
        raise click.UsageError(f"{format_} writes several files; name a folder with --out")
    for name, text in output.items():
        write_atomically(out / name, text)
    click.echo(f"Wrote {len(output)} {'file' if len(output) == 1 else 'files'} to {out}", err=True)
