"""Expand a space's `sources`, which are files, folders and globs, to the files that they stand for."""

from __future__ import annotations

import fnmatch
import posixpath
import re

from ck_matrix.errors import InputError
from ck_matrix.files import Tree
from ck_matrix.load.document import Text

__all__ = ["check_glob", "expand_source"]

_MOST_STARS = 8
"""Matching takes time that grows with the power of their number."""
_NEVER_SOURCES = ("/.", "/__pycache__/", "/reports/runs/", "/history.sqlite")


def check_glob(glob: Text) -> str:
    from pathspec import GitIgnoreSpec  # slow to import, and many matrices have no glob

    if len(re.findall(r"\*+", glob)) > _MOST_STARS:
        raise InputError(f"past the limit of {_MOST_STARS} wildcards", glob.location)
    try:
        GitIgnoreSpec.from_lines([str(glob)])
    except (ValueError, re.error):
        raise InputError(f"{glob!r} is not a glob", glob.location) from None
    return str(glob)


def expand_source(files: Tree, source: Text) -> list[str]:
    """A folder or a glob takes in no hidden file, bytecode, run or history: these come and go unasked."""
    path = posixpath.normpath(source.replace("\\", "/"))
    if path.startswith(("/", "../")) or path == "..":
        raise InputError(f"the source {source!r} lies outside the root", source.location)
    if files.has(path):
        return [path]
    # Only the folder before the first wildcard is listed.
    before_wildcard, *rest = re.split(r"[*?\[]", path, maxsplit=1)
    folder = (posixpath.dirname(before_wildcard) if rest else path) or "."
    if rest:
        check_glob(source)

    def is_wanted(name: str) -> bool:
        below = f"/{posixpath.relpath(name, folder)}/"
        return not any(part in below for part in _NEVER_SOURCES)

    listed = files.names(folder, lambda name: is_wanted(name) and (not rest or _may_hold_match(name, path)))
    names = list(filter(is_wanted, map(posixpath.normpath, listed)))
    if rest:
        from pathspec import GitIgnoreSpec

        names = list(filter(GitIgnoreSpec.from_lines([f"/{path}"]).match_file, names))
    if not names:
        raise InputError(
            f"the source {source!r} {'matches no file' if rest else 'does not exist'}", source.location
        )
    return names


def _may_hold_match(folder: str, glob: str) -> bool:
    """So that `*.c` does not have the whole root listed, with its build trees and its links to elsewhere."""
    for part, pattern in zip(posixpath.normpath(folder).split("/"), glob.split("/"), strict=False):
        if pattern == "**":
            break
        if not fnmatch.fnmatchcase(part, pattern.replace("[^", "[!")):
            return False
    return True
