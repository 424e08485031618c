"""`schema`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, emit, pass_project

if TYPE_CHECKING:
    from ck_matrix.api.project import Project

__all__ = ["schema"]


@click.command()
@click.argument("kind", type=click.Choice(["matrix", "tiers", "weights"]), default="matrix")
@click.option("--out", type=PATH, help="Where to write; stdout unless given.")
@pass_project
def schema(project: Project, kind: str, out: Path | None) -> None:
    """Print a JSON Schema for completion in an editor. That of the matrix knows this root's axes."""
    emit(json.dumps(project.schema(kind), ensure_ascii=False), out)
