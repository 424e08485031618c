"""`import`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, pairs

if TYPE_CHECKING:
    from ck_matrix.model.matrix import Matrix

__all__ = ["import_"]

_MOST_VALUES_LISTED = 20


@click.command("import")
@click.argument("file", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="ROOT", help="The folder of the new root.")
@click.option(
    "--axis",
    multiple=True,
    metavar="NAME=COLUMNS",
    help="Group these columns into an axis: headings with commas between them, or FIRST..LAST.",
)
@click.option(
    "--mark",
    multiple=True,
    metavar="TEXT=MEANING",
    help="What a cell's text means: supported, unsupported, blank, or the name of a further state.",
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
def import_(file: Path, out: Path, axis: tuple[str, ...], mark: tuple[str, ...], force: bool) -> None:
    """Turn a table in Markdown, HTML, reStructuredText or CSV into a root.

    Exits 1 if the root was written but lacks something that the table says.
    """
    from ck_matrix.api.starting import import_table

    axes: dict[str, list[str]] = {}
    for name, headings in pairs(axis, "--axis"):
        axes.setdefault(name, []).extend(headings.split(","))
    imported = import_table(file, out, axes=axes, marks=dict(pairs(mark, "--mark")), force=force)
    for fault in imported.warnings:
        click.echo(f"warning: {fault}", err=True)
    click.echo("\n".join(_summary(imported.matrix, out)), err=True)
    for fault in imported.unplaced:
        click.echo(f"not carried over: {fault}", err=True)
    if imported.unplaced:
        raise SystemExit(1)


def _summary(matrix: Matrix, out: Path) -> list[str]:
    from ck_matrix.render.text import count
    from ck_matrix.resolve.cells import supported_cells

    amounts = [
        count(len(matrix.ops), "op"),
        count(len(supported_cells(matrix)), "supported cell"),
        count(len(matrix.notes), "footnote"),
        count(len(matrix.weights), "weight"),
    ]
    lines = [f"Imported {', '.join(amounts)} into {out}"]
    for axis in matrix.axes.values():
        values = list(axis.values)
        if len(values) > _MOST_VALUES_LISTED:
            values[_MOST_VALUES_LISTED:] = ["..."]
        lines.append(f"  axis {axis.name}{' (the device)' if axis.is_device else ''}: {', '.join(values)}")
    for state in matrix.states.values():
        standing = "supported" if state.supported else "not supported"
        lines.append(f"  state {state.name} ({state.mark}): counts as {standing}")
    detail_keys: list[str] = []
    for table in matrix.page.tables.values():
        detail_keys += table.detail_columns
    if detail_keys:
        lines.append(f"  columns of text, kept as the ops' details: {', '.join(dict.fromkeys(detail_keys))}")
    return lines
