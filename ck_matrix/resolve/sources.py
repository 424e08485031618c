"""Which of a root's files lead to which others. Files are only read, never run."""

from __future__ import annotations

import ast
import fnmatch
import functools
import os
import posixpath
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ck_matrix.errors import InputError
from ck_matrix.files import Tree, walk_files

__all__ = ["Imports", "Mentions", "words_of"]

_FILE_NAME = re.compile(rb"[\w+-][\w.+-]*")
_ANY_WITH_SUFFIX = re.compile(rb"(?:[*%]|\$\(\w+\)|\$\{?\w+\}?)(\.\w+)")
"""As in `*.c`, `%.c`, `$(OP).c` and `$1.c`."""
_READ_UNASKED = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "cmake": ("CMakeLists.txt",),
    "ninja": ("build.ninja",),
    "meson": ("meson.build",),
}
_BUILD_TOOL = re.compile(rb"""(?:^[ \t]*|[;&|] *|["']|bin/|exec )(make|cmake|ninja|meson)\b""", re.MULTILINE)
"""Where a command may start, since "make" is also a word of many comments."""
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")


class Imports:
    """Python's imports, as far as they can be read off the text. These are certain to be read."""

    def __init__(self, files: Tree) -> None:
        self._files = files
        self._has = functools.cache(files.has)
        self._direct: dict[str, list[str]] = {}
        self._closures: dict[tuple[str, ...], tuple[str, ...]] = {}

    def of(self, name: str) -> list[str]:
        """The root's files that `name` imports."""
        if name not in self._direct:
            folder = name.split("/")[:-1]
            found: set[str] = set()
            for level, parts in _imported_modules(self._files, name):
                # An absolute import may be found in the root, beside a script, or in the `src` layout.
                for base in [folder[: len(folder) - level + 1]] if level else [[], folder, ["src"]]:
                    found.update(_files_of_module(base, parts))
            self._direct[name] = sorted(path for path in found - {name} if self._has(path))
        return self._direct[name]

    def closure(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """`names`, then all that they import."""
        if names not in self._closures:
            found, seen = list(names), set(names)
            for name in found:  # the list grows as it is walked
                fresh = [imported for imported in self.of(name) if imported not in seen]
                found += fresh
                seen.update(fresh)
            self._closures[names] = tuple(found)
        return self._closures[names]


class Mentions:
    """Which files might be read, because something that is read holds their name.

    That finds `#include`, `source`, a Makefile's prerequisites and much else, in any language. It also finds
    names in comments, so it serves only to test more, and never to excuse anything.
    """

    def __init__(self, files: Tree, root: Path, deleted: Iterable[str] = ()) -> None:
        """`files` are those of `root`. Files that are `deleted` can still be mentioned."""
        self._files, self._root = files, root.resolve()
        self._by_last_part: defaultdict[str, list[str]] = defaultdict(list)
        present = (path.relative_to(root).as_posix() for path in walk_files(root))
        for name in {*present, *deleted}:
            # Where this tool lies in the root, `import triton` would lead through its driver to everything.
            if not name.startswith("ck_matrix/"):
                self._by_last_part[posixpath.basename(name)].append(name)
        self._direct: dict[str, set[str]] = {}

    def reach(self, sources: Iterable[str], words: Iterable[str]) -> set[str]:
        """All that these files and these words of a command lead to. A placeholder may stand for anything."""
        pending = list(sources)
        for word in words:
            for last_part in re.findall(r"[\w.+*-]+(?![\w.+*/-])", _PLACEHOLDER.sub("*", word)):
                for match in fnmatch.filter(self._by_last_part, last_part) if last_part.strip("*") else ():
                    pending += self._by_last_part[match]
            pending += self._named_by(os.fsencode(word))
        named, reached = set(pending), set[str]()
        while pending:
            if (name := pending.pop()) not in reached:
                reached.add(name)
                # A comment may point to the docs, which name every file and read none.
                if name in named or not name.endswith((".md", ".rst")):
                    pending += self._of(name)
        return reached

    def _of(self, name: str) -> set[str]:
        if name not in self._direct:
            found = self._direct[name] = self._named_by(_content(self._files, name))
            # Git reports a change under the real file's name, and not under that of a link to it.
            real = Path(os.path.realpath(self._root / name))
            if real.is_relative_to(self._root):
                found.add(real.relative_to(self._root).as_posix())
            # Whatever is put on `sys.path`, a module's file ends in its dotted name.
            for _, parts in _imported_modules(self._files, name):
                for ending in _files_of_module([], parts):
                    namesakes = self._by_last_part.get(posixpath.basename(ending), ())
                    found.update(path for path in namesakes if f"/{path}".endswith(f"/{ending}"))
        return self._direct[name]

    def _named_by(self, text: bytes) -> set[str]:
        last_parts = set(map(bytes.decode, set(_FILE_NAME.findall(text))))
        for tool in set(_BUILD_TOOL.findall(text)):
            last_parts.update(_READ_UNASKED[tool.decode()])
        for suffix in set(_ANY_WITH_SUFFIX.findall(text)):
            last_parts.update(fnmatch.filter(self._by_last_part, f"*{suffix.decode()}"))
        found: set[str] = set()
        for last_part in last_parts:
            for name in self._by_last_part.get(last_part, ()):
                # The word "run" is everywhere, so a script such as `.ci/run` must be named with its folder.
                top = name.partition("/")[0]
                if "." in last_part or not re.fullmatch(r"\.\w+", top) or os.fsencode(top) in text:
                    found.add(name)
        return found


def words_of(settings: Any) -> Iterator[str]:
    """Every text in a driver's settings, at any depth."""
    if isinstance(settings, dict | list | tuple):
        for item in settings.values() if isinstance(settings, dict) else settings:
            yield from words_of(item)
    elif isinstance(settings, str):
        yield settings


def _content(files: Tree, name: str) -> bytes:
    try:
        return files.read(name)
    except InputError:  # deleted, or too large to be a source that names others
        return b""


def _imported_modules(files: Tree, name: str) -> Iterator[tuple[int, list[str]]]:
    """The number of leading dots and the parts of each dotted name that a Python file imports."""
    if not name.endswith(".py"):
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(_content(files, name))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # the build reports it, with the compiler's own message
    for node in _statements(tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = (node.level, node.module or "") if isinstance(node, ast.ImportFrom) else (0, "")
            for alias in node.names:
                parts = f"{module}.{alias.name}".strip(".").split(".")
                # This package is the tool, not the code under test, even where it lies inside the root.
                if parts[0] != "ck_matrix":
                    yield level, parts


def _statements(body: list[Any]) -> Iterator[ast.AST]:
    """At any depth. To walk the expressions too would take several times as long."""
    for node in body:
        yield node
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            yield from _statements(getattr(node, block, []))


def _files_of_module(base: list[str], parts: list[str]) -> Iterator[str]:
    """Importing `a.b` runs `a` as well, and each may be a file or a package."""
    for length in range(1, len(parts) + 1):
        stem = "/".join([*base, *parts[:length]])
        yield f"{stem}.py"
        yield f"{stem}/__init__.py"
