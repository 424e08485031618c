"""`cells` and `targets`."""

from __future__ import annotations

import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import backend_option, config_option, filters, format_option, pass_project

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.api.workspace import Where

__all__ = ["cells", "targets"]


@click.command()
@filters
@format_option("text", "json")
@click.option("--count", is_flag=True, help="Print only how many there are.")
@pass_project
def cells(project: Project, where: Where, format_: str, count: bool) -> None:
    """List the supported cells."""
    found = project.cells(where)
    records = [cell.record(project.matrix.axes) for cell in found]
    if count:
        click.echo(len(found))
    elif format_ == "json":
        click.echo("[\n" + ",\n".join(map(json.dumps, records)) + "\n]")
    else:
        click.echo("\n".join(" ".join(filter(None, record.values())) for record in records))


@click.command()
@backend_option
@config_option
@filters
@format_option("text", "jsonl")
@click.option("--count", is_flag=True, help="Print only how many there are.")
@pass_project
def targets(
    project: Project, backend: str | None, config: Path | None, where: Where, format_: str, count: bool
) -> None:
    """List the valid targets. Exits 1 where there is none."""
    resolver, selected = project.select(backend, where, config)
    counts = {cell: resolver.count(cell) for cell in selected}
    if empty := [cell for cell, number in counts.items() if not number]:
        listed = "; ".join(map(str, empty[:6])) + ("; ..." if len(empty) > 6 else "")
        click.echo(
            f"No valid target in {len(empty)} of {len(counts)} cells (`explain` says why): {listed}", err=True
        )
    if count:
        click.echo(sum(counts.values()))
    else:
        found = itertools.chain.from_iterable(map(resolver.all_targets, selected))
        lines = (
            json.dumps(one.record(project.matrix.axes)) if format_ == "jsonl" else one.id for one in found
        )
        while batch := list(itertools.islice(lines, 4096)):
            click.echo("\n".join(batch))
    if len(empty) == len(counts):
        raise SystemExit(1)
