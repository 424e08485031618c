"""`import`."""

from __future__ import annotations

from pathlib import Path

import click

from ck_matrix.cli.options import PATH, pairs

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
    """Turn a table in Markdown, CSV or tab-separated text into a root."""
    from ck_matrix.api.starting import import_table
    from ck_matrix.render.text import count
    from ck_matrix.resolve.cells import supported_cells

    axes: dict[str, list[str]] = {}
    for name, headings in pairs(axis, "--axis"):
        axes.setdefault(name, []).extend(headings.split(","))
    imported = import_table(file, out, axes=axes, marks=dict(pairs(mark, "--mark")), force=force)
    matrix = imported.matrix
    for fault in imported.unplaced:
        click.echo(f"warning: {fault}", err=True)
    amounts = {
        "op": matrix.ops,
        "supported cell": supported_cells(matrix),
        "footnote": matrix.notes,
        "weight": matrix.weights,
    }
    lines = [f"Imported {', '.join(count(len(own), noun) for noun, own in amounts.items())} into {out}"]
    for own in matrix.axes.values():
        values = list(own.values)[:_MOST_VALUES_LISTED] + ["..."] * (len(own.values) > _MOST_VALUES_LISTED)
        lines.append(f"  axis {own.name}{' (the device)' * own.is_device}: {', '.join(values)}")
    lines += [
        f"  state {state.name} ({state.mark}): counts as {'' if state.supported else 'not '}supported"
        for state in matrix.states.values()
    ]
    if texts := [key for table in matrix.page.tables.values() for key in table.detail_columns]:
        lines.append(f"  columns of text, kept as the ops' details: {', '.join(dict.fromkeys(texts))}")
    click.echo("\n".join(lines), err=True)
