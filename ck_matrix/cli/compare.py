"""`compare`."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import (
    DURATION,
    PATH,
    backend_option,
    emit,
    filters,
    format_option,
    pass_project,
)
from ck_matrix.cli.run import building_options

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.run.options import RunOptions

__all__ = ["compare"]


@click.command()
@click.argument("base")
@click.argument("head")
@click.option("--tier", help="The tier to sample; pr unless given.")
@click.option("--budget", type=click.IntRange(1), help="Targets for each device, in place of the tier's.")
@click.option("--plan", type=PATH, help="A saved plan, in place of a sample.")
@click.option("--target", "ids", multiple=True, metavar="ID", help="Compare only this target.")
@backend_option
@filters
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1000, min_open=True, max_open=True),
    metavar="PERCENT",
    help="The smallest change of speed that counts; 2 for commits and 10 for runs unless given.",
)
@click.option("--max-time", "seconds", type=DURATION, help="Stop timing after this long, such as 10m.")
@format_option("text", "markdown", "json")
@click.option("--out", type=PATH, help="Where to write; stdout unless given.")
@building_options
@pass_project
def compare(
    project: Project,
    base: str,
    head: str,
    tier: str | None,
    budget: int | None,
    plan: Path | None,
    ids: tuple[str, ...],
    backend: str | None,
    where: dict[str, list[str]],
    threshold: float | None,
    seconds: float | None,
    format_: str,
    out: Path | None,
    options: RunOptions,
) -> None:
    """Compare the statuses and the speed of two git refs, or of two run folders.

    Refs are built in private copies, and timed in turns on one device. Nothing is recorded. The exit status
    is 1 for a new failure or a slowdown, and where nothing could be compared.
    """
    from ck_matrix.reports.comparison import comparison_json, comparison_text

    comparison = project.compare(
        base,
        head,
        tier=tier,
        budget=budget,
        plan=plan,
        targets=ids,
        backend=backend,
        where=where,
        threshold=threshold and threshold / 100,
        options=dataclasses.replace(options, max_seconds=seconds),
    )
    if format_ == "json":
        emit(comparison_json(comparison), out)
    else:
        emit(comparison_text(comparison, markdown=format_ == "markdown"), out)
    if not comparison.ok:
        raise SystemExit(1)
