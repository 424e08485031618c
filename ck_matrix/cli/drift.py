"""`drift`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, emit, filters, format_option, pass_project

if TYPE_CHECKING:
    from ck_matrix.api.project import Project

__all__ = ["drift"]


@click.command()
@click.option("--ck-root", type=PATH, help="The CK checkout; or set CK_ROOT.")
@click.option("--against-builder", is_flag=True, help="Also run its builders, and compare their lists.")
@click.option("--config", type=PATH, help="A CK config for both sides, in place of their own lists.")
@click.option("--backend", help="The back end, if several drive CK.")
@filters
@format_option("text", "json")
@pass_project
def drift(
    project: Project,
    ck_root: Path | None,
    against_builder: bool,
    config: Path | None,
    backend: str | None,
    where: dict[str, list[str]],
    format_: str,
) -> None:
    """Compare the matrix with a CK checkout: claimed but not buildable, and buildable but not claimed."""
    if config and not against_builder:
        raise click.UsageError("--config counts only with --against-builder")
    report = project.drift(
        ck_root, where=where, backend=backend, against_builder=against_builder, config=config
    )
    emit(report.to_json() if format_ == "json" else report.to_text(), None)
    if report.count:
        raise SystemExit(1)
