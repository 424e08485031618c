"""Name the files that a build read so that the names hold in any clone of the code under test."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from pathlib import Path

from ck_matrix import git
from ck_matrix.backends.protocol import Backend
from ck_matrix.model.file_sets import GENERATED, FileSet

__all__ = ["SourceNames"]


class SourceNames:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._names: dict[str, str | None] = {}

    @functools.cached_property
    def _folders(self) -> tuple[Path, Path]:
        """Where names start, and the repository. A root in a subfolder reads headers that lie above it."""
        start = self._backend.code_under_test().resolve()
        return start, git.top_of(start) if git.head_of(start) else start

    def file_set(self, paths: Iterable[str], with_generated: bool = False) -> FileSet | None:
        """Files outside the repository, such as the compiler's headers, are left out: no change has them."""
        names = [GENERATED] if with_generated else []
        for path in paths:
            if path not in self._names:
                self._names[path] = self._name(path)
            if name := self._names[path]:
                names.append(name)
        return FileSet.of(names) if names else None

    def _name(self, path: str) -> str | None:
        start, top = self._folders
        real = Path(path).resolve()  # git reports an edit under this name, and not under that of a link
        return Path(os.path.relpath(real, start)).as_posix() if real.is_relative_to(top) else None
