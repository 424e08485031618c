"""Trace a changed C or C++ file to the cells that read it, by what the last nights' builds read.

A record that names the file puts an op in. To leave a cell out takes more than a record that does not, since
a night builds only some targets, at an earlier commit, and sees nothing of what a test opens as it runs:

- No file that the op read, lists or names may mention the changed file today, at any depth. That covers an
  `#include` behind an `#if`, one that was added since, and a file that a test opens by name.
- Where a macro or a generator chooses what to include, the name is in no file. Then the night must speak for
  the whole cell, and nothing that it read may have changed.
- No script, build file or declaration may have changed since the night.
- The op's runs must be accounted for: by its `sources`, or by running what the build made.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ck_matrix import git
from ck_matrix.expressions import Node
from ck_matrix.files import Folder
from ck_matrix.model.file_sets import GENERATED
from ck_matrix.model.spaces import Space
from ck_matrix.model.targets import Cell, Scalar
from ck_matrix.resolve.sources import Mentions, words_of
from ck_matrix.resolve.targets import Resolver

__all__ = ["BuildEvidence", "LearnedCondition", "OpBuilds", "Tracer", "is_compiled", "relative"]

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tpp", ".def")
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip")
_COMPUTED_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include(?:_next)?[ \t]+[A-Za-z_\\]", re.MULTILINE)


def is_compiled(name: str) -> bool:
    """Whether it is the kind of file that a compiler's dependency file would list."""
    return name.endswith((*_HEADERS, *_SOURCES))


@dataclass(frozen=True, slots=True)
class OpBuilds:
    """Here and below, files are named from the code under test: the root, or the back end's checkout."""

    commit: str | None
    """Of the last night that built the op; None unless that tested committed code."""
    files: frozenset[str]
    """All that any of its builds read."""
    well_known_cells: frozenset[Cell]
    """Those in which that night built enough targets to speak for the others."""


@dataclass(frozen=True, slots=True)
class LearnedCondition:
    """The targets that a file matters to."""

    ops: frozenset[str]
    """The ops that it says something about."""
    text: str
    alternatives: tuple[Mapping[str, tuple[Scalar, ...]], ...]
    """Each gives the allowed values of `op`, of some axes and of some parameters."""


@dataclass(frozen=True, slots=True)
class BuildEvidence:
    ops: Mapping[str, OpBuilds] = field(default_factory=dict)
    conditions: Mapping[str, LearnedCondition] = field(default_factory=dict)
    """By file."""


class Tracer:
    def __init__(
        self,
        root: Path,
        code: Path,
        resolver: Resolver,
        evidence: BuildEvidence,
        changed: Iterable[str],
        files_that_matter: Callable[[git.Changes], Iterable[Path]],
    ) -> None:
        """`code` is the code under test, in a git repository, and `changed` its files that changed."""
        self._root, self._code, self._top = root, code, git.top_of(code)
        self._resolver, self._ops = resolver, evidence.ops
        self._files_that_matter = files_that_matter
        self._all_read = frozenset[str]().union(*(builds.files for builds in self._ops.values()))
        self._from_top = functools.cache(lambda name: relative(code / name, self._top))
        self._mentions = Mentions(Folder(self._top), self._top, map(self._from_top, changed))
        self._tree_of = functools.cache(lambda commit: git.CommitTree(self._top, commit))
        # Each of these is asked once for every cell and file.
        self._changed_since = functools.cache(self._find_changed_since)
        self._reach = functools.cache(self._find_reach)
        self._computes_includes = functools.cache(self._find_computed_includes)
        self._has_computed_include = functools.cache(self._find_computed_include)

    def is_read(self, name: str, op: str | None = None) -> bool:
        """Whether a recorded build read the file: one of this op, or of any."""
        if op is None:
            return name in self._all_read
        return op in self._ops and name in self._ops[op].files

    def doubt(self, name: str, cell: Cell) -> str | None:
        """Why the cell may read a file that its op's builds did not. None if it can be left out."""
        builds, space = self._ops.get(cell.op), self._resolver.matrix.spaces[self._resolver.backend, cell.op]
        if builds is None:
            return "no recent night recorded its builds"
        if builds.commit is None or (since := self._changed_since(builds.commit)) is None:
            return "its builds were recorded from code that is no commit of this clone"
        changed, build_changes = since
        if culprit := next((other for other in build_changes if other != name), None):
            return f"{culprit} changed since its builds were recorded"
        if self._from_top(name) in self._reach(cell.op):
            return "its files or commands lead there"
        if not self._accounts_for_runs(space, name):
            return "its runs may read anything"
        if self._computes_includes(cell.op) and (
            cell not in builds.well_known_cells or not changed.isdisjoint(builds.files)
        ):
            return "a macro or a generator chooses what it includes"
        return None

    def _find_changed_since(self, commit: str) -> tuple[frozenset[str], list[str]] | None:
        """All files that changed since the commit, and those of them that may change what gets compiled."""
        if not git.find_commit(self._code, commit):
            return None
        paths = self._files_that_matter(git.changes_since(self._code, commit))
        changed = frozenset(relative(path, self._code) for path in paths)
        build_changes = []
        for name in sorted(changed):
            # A source that no build read may since have been picked up by a wildcard.
            if not name.endswith(_HEADERS) and not (is_compiled(name) and name in self._all_read):
                build_changes.append(name)
        return changed, build_changes

    def _find_reach(self, op: str) -> set[str]:
        """All that the op's files and commands lead to, named from the repository's top."""
        matrix = self._resolver.matrix
        space = matrix.spaces[self._resolver.backend, op]
        start = [self._from_top(name) for name in self._ops[op].files - {GENERATED}]
        start += [relative(self._root / name, self._top) for name in space.sources]
        words = [word.replace("{op}", op) for word in words_of(space.settings)]
        # Whatever can fill a placeholder may be a file's name too.
        words += words_of([param.values for param in space.params.values()])
        words += [word for formula in space.derive.values() for word in _texts_in(formula.node)]
        for axis, values in matrix.ops[op].values.items():
            for value in values:
                attributes = matrix.attributes(Cell.of(op, {axis: value}), space.backend)
                words += words_of([value, attributes])
        return self._mentions.reach(start, set(words))

    def _accounts_for_runs(self, space: Space, name: str) -> bool:
        run = space.settings.get("run", [])
        commands = run if all(isinstance(command, list) for command in run) else [run]
        for command in commands:
            words = list(words_of(command))
            if not space.sources and not any("{out}" in word for word in words):
                return False
            for word in words:
                # A run that is handed a folder may open any file in it.
                folder = word.rpartition("=")[2].removeprefix("-I").replace("{root}", str(self._root))
                if folder and (self._code / name).is_relative_to(os.path.normpath(self._root / folder)):
                    return False
        return True

    def _find_computed_includes(self, op: str) -> bool:
        builds = self._ops[op]
        # A file that was read and is in no commit was generated: in the build's folder, or an ignored one.
        committed = self._tree_of(builds.commit)
        if GENERATED in builds.files or not all(committed.has(self._from_top(name)) for name in builds.files):
            return True
        return any(map(self._has_computed_include, filter(is_compiled, self._reach(op))))

    def _find_computed_include(self, name_from_top: str) -> bool:
        with contextlib.suppress(OSError):  # it has been deleted
            return bool(_COMPUTED_INCLUDE.search((self._top / name_from_top).read_bytes()))
        return False


def _texts_in(node: Node) -> Iterator[str]:
    yield from words_of(node.value)
    for operand in node.operands:
        yield from _texts_in(operand)


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()
