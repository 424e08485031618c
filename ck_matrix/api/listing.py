"""List cells and targets."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ck_matrix.api.workspace import Where, Workspace
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Cell, Target
from ck_matrix.resolve.cells import supported_cells

__all__ = ["cells", "count", "targets"]


def cells(project: Workspace, where: Where | None = None) -> list[Cell]:
    """The supported cells, in the order of the table. Raises `InputError` where there is none."""
    found = supported_cells(project.matrix, project.matrix.selector(where or {}))
    if not found:
        raise InputError("no supported cell matches the selection; `ck-matrix explain OP` says why")
    return found


def count(
    project: Workspace,
    backend: str | None = None,
    where: Where | None = None,
    config: Path | str | None = None,
) -> dict[Cell, int]:
    """The number of valid targets in each supported cell."""
    resolver = project.resolver(backend, config)
    return {cell: resolver.count(cell) for cell in cells(project, where)}


def targets(
    project: Workspace,
    backend: str | None = None,
    where: Where | None = None,
    config: Path | str | None = None,
) -> Iterator[Target]:
    """The valid targets of the supported cells, made as they are asked for."""
    resolver = project.resolver(backend, config)
    return (target for cell in cells(project, where) for target in resolver.all_targets(cell))
