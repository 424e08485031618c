"""Export the matrix or a plan for other tools, and compare the matrix with a CK checkout."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ck_matrix.api.workspace import Where, Workspace
from ck_matrix.errors import Fault, InputError, Location, unknown
from ck_matrix.files import write_atomically
from ck_matrix.model.plan import Plan

if TYPE_CHECKING:
    from ck_matrix.ck.drift import DriftReport
    from ck_matrix.drivers import ExportFormat

__all__ = ["drift", "export"]


def export(
    project: Workspace,
    format: str,
    plan: Plan | Path | str | None = None,
    *,
    out: Path | str | None = None,
    force: bool = False,
    where: Where | None = None,
    backend: str | None = None,
    commit: str = "unknown",
    per_job: int = 200,
) -> str | Mapping[str, str]:
    """Return one text, or for a format of several files their texts by relative path.

    With `out` it is also written: to that file, or into that folder. In a folder, only files of an earlier
    export are replaced, unless `force` is set.
    """
    from ck_matrix.export.formats import export_formats
    from ck_matrix.export.request import ExportRequest

    formats = export_formats()
    if format.lower() not in formats:
        raise InputError(unknown("format", format.lower(), formats))
    if per_job < 1:
        raise InputError("a job has at least 1 target")
    export_format = formats[format.lower()]
    if isinstance(plan, Path | str):
        plan = Plan.load(Path(plan))
    selector = project.matrix.cell_selector(where or {})
    request = ExportRequest(project.matrix, plan, selector, backend, commit, per_job)
    output: str | Mapping[str, str] = pkgutil.resolve_name(export_format.writer)(request)

    if out is None:
        return output
    if isinstance(output, str):
        write_atomically(Path(out), output)
        return output
    # All files are checked before the first is written, so that a refusal leaves the folder as it was.
    if not force:
        _refuse_foreign_files(export_format, Path(out), output)
    for name, text in output.items():
        write_atomically(Path(out, name), text)
    return output


def _refuse_foreign_files(export_format: ExportFormat, folder: Path, files: Mapping[str, str]) -> None:
    faults = []
    for name, text in files.items():
        path = folder / name
        if os.path.lexists(path) and not _is_earlier_export(export_format, path, text):
            message = "is not from an earlier export; choose another --out, or replace it with --force"
            faults.append(Fault(message, Location(str(path))))
    if faults:
        raise InputError(faults)


def _is_earlier_export(export_format: ExportFormat, path: Path, new_text: str) -> bool:
    if not path.is_file():
        return False
    if path.read_bytes() == new_text.encode():
        return True
    return bool(export_format.recogniser and pkgutil.resolve_name(export_format.recogniser)(path))


def drift(
    project: Workspace,
    ck_root: Path | str | None = None,
    *,
    where: Where | None = None,
    backend: str | None = None,
    against_builder: bool = False,
    config: Path | str | None = None,
) -> DriftReport:
    """Compare the matrix with the CK checkout at `ck_root`, else at `CK_ROOT`. Its files are only read.

    `against_builder` also runs the checkout's instance builders, on their default configs or on `config`.
    """
    from ck_matrix.ck.drift import find_drift

    if config and not against_builder:
        raise InputError("a config counts only with against_builder")
    return find_drift(
        project.matrix,
        ck_root,
        backend=backend,
        selector=project.matrix.cell_selector(where or {}),
        against_builder=against_builder,
        config=Path(config) if config else None,
    )
