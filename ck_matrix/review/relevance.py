"""Which files cannot change what a build or a test does. All others are taken to be able to."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from pathspec import GitIgnoreSpec

from ck_matrix.files import is_generated_folder
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.records import JOURNAL, RUN_FILES, holds_run, starts_like

__all__ = ["Relevance"]

_PROSE = ("*.md", "*.rst", "*.adoc", "README*", "LICENSE*", "LICENCE*", "COPYING*", "NOTICE*", "CODEOWNERS")
_PICTURES = ("**/docs/**/*.png", "**/docs/**/*.svg", "**/docs/**/*.jpg")
_LOGS = ("*.log", "nohup.out", "slurm-*.out")
_OUR_OUTPUTS = ("**/reports/runs/", "history.sqlite*")
_HISTORY_MARK = slice(68, 72), b"ckmx"
"""SQLite's application id."""


class Relevance:
    """A space that lists a file under `sources` overrules all of this."""

    def __init__(self, matrix: Matrix, root: Path) -> None:
        self._root = root.resolve()
        page = f"/{matrix.page.output}"
        self._globs = GitIgnoreSpec.from_lines([*_PROSE, *_PICTURES, *_OUR_OUTPUTS, page, *matrix.irrelevant])
        self._logs = GitIgnoreSpec.from_lines(_LOGS)
        self._is_generated = functools.cache(is_generated_folder)

    def matters(self, top: Path, name: str, *, is_tracked: bool) -> bool:
        """`name` is relative to `top`. Globs are relative to the root, or for a file outside it, to `top`."""
        path = top / name
        inside = path.relative_to(self._root).as_posix() if path.is_relative_to(self._root) else name
        if self._globs.match_file(inside):
            return False
        if is_tracked:  # even a log, which may be the output that a test expects
            return True
        if self._logs.match_file(inside):
            return False
        folders = [top / folder for folder in Path(name).parents[:-1]]
        return not (any(map(self._is_generated, folders)) or _is_our_output(path))


def _is_our_output(path: Path) -> bool:
    """A plan, a run's file, a history, or the file to which this very command's output goes."""
    if not path.is_file():
        return False
    if starts_like(path, "id") or (path.name in RUN_FILES and holds_run(path.parent)):
        return True
    if path.name == JOURNAL and not path.stat().st_size:  # its run is just starting
        return True
    try:
        with path.open("rb") as file:
            place, mark = _HISTORY_MARK
            is_history = file.read(place.stop)[place] == mark
            return is_history or any(os.path.sameopenfile(file.fileno(), stream) for stream in (1, 2))
    except OSError:
        return False
