"""`init`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from ck_matrix.cli.options import PATH, given_root

__all__ = ["init"]


@click.command()
@click.argument("folder", type=PATH, required=False)
@click.option("--force", is_flag=True, help="Replace files that exist.")
def init(folder: Path | None, force: bool) -> None:
    """Write a small starter root, with a noxfile, into FOLDER or else the current one."""
    from ck_matrix.api.starting import init_root

    folder = folder or given_root(None) or Path()
    for name in init_root(folder, force=force):
        click.echo(f"Wrote {folder / name}", err=True)
    where = [] if folder == Path() else ["--root", str(folder)]
    click.echo(f"Try it: {shlex.join(['ck-matrix', *where, 'daily'])}", err=True)
