"""Make a new root, from an existing table or from the starter."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ck_matrix.api.rendering import remember_page
from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.files import Folder, MemoryTree, write_atomically
from ck_matrix.importing import Imported, import_page
from ck_matrix.load.matrix import load_matrix, matrix_files
from ck_matrix.load.schema import matrix_schema
from ck_matrix.model.matrix import Matrix
from ck_matrix.render.markdown import render_markdown

__all__ = ["import_table", "init_root", "write_root"]

_STARTER = Path(__file__).parents[1] / "starter"


def import_table(
    file: Path | str,
    out: Path | str,
    *,
    axes: Mapping[str, Sequence[str]] | None = None,
    marks: Mapping[str, str] | None = None,
    force: bool = False,
) -> Imported:
    """Turn a page into a root, with its page rendered. Nothing is replaced without `force`.

    `axes` lists headings by axis, where `FIRST..LAST` is a run of columns. `marks` says what a cell's text
    means: `supported`, `unsupported`, `blank`, or the name of a further state.

    The root is written even if it lacks something that the page says; the result's `unplaced` lists that.
    """
    imported = import_page(Path(file), axes, marks)
    write_root(Path(out), imported.files, imported.matrix, force)
    return imported


def init_root(out: Path | str, *, force: bool = False) -> list[str]:
    """Write a small root that runs with nothing but Python, and give the names of its files."""
    files = {"reports/.gitignore": "runs/\nhistory.sqlite*\n"}
    for path in _STARTER.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            files[path.relative_to(_STARTER).as_posix()] = path.read_text(encoding="utf-8")
    return write_root(Path(out), files, load_matrix(_STARTER), force)


def write_root(out: Path, files: Mapping[str, str], matrix: Matrix, force: bool) -> list[str]:
    """Write `files` into `out`, with a schema for editors and the page of `matrix`, and give their names.

    `matrix` is what `files` load as. Without `force`, nothing is written if one of the files exists or `out`
    holds a matrix already. With it, nothing is written unless the files that stay fit the new ones.
    """
    schema = matrix_schema({name: list(axis.values) for name, axis in matrix.axes.items()})
    files = {
        **files,
        "matrix/schema.json": json.dumps(schema, ensure_ascii=False) + "\n",
        matrix.page.output: render_markdown(matrix),
    }
    folder = Folder(out)
    paths = {name: folder.inside(name) for name in files}
    others = [name for name in matrix_files(folder) if name not in files]
    present = [name for name in files if os.path.lexists(paths[name])]
    if (present or others) and not force:
        raise InputError(
            Fault("already exists; choose another folder, or pass --force", Location(folder.label(name)))
            for name in present or others[:1]
        )
    if others:  # the files that stay may not fit the new ones
        try:
            load_matrix(MemoryTree(files, below=folder))
        except InputError as error:
            raise InputError(
                [Fault("nothing was written, as it would not fit these files"), *error.faults]
            ) from None
    for name, text in files.items():
        write_atomically(paths[name], text)
    # `render` replaces only a page that it knows as its own, and the template may be edited first.
    remember_page(paths[matrix.page.output], files[matrix.page.output])
    return sorted(files)
