"""Work out what state the code is in: its commit, what differs from that, the tools and the environment."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ck_matrix import git
from ck_matrix.backends.environment import rocm_version, variables_named_in, variables_of_toolchain
from ck_matrix.backends.protocol import Backend
from ck_matrix.files import file_digest, walk_files
from ck_matrix.load.matrix import matrix_files
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.provenance import CodeState
from ck_matrix.resolve.sources import words_of
from ck_matrix.review.relevance import Relevance
from ck_matrix.run.surroundings import is_text, surroundings_of

__all__ = ["Checkout", "Provenance", "checkout_at", "is_still_at", "provenance_of"]

_MOST_FILES_LISTED = 200
_BUILD_FILES = ("Makefile", "makefile", "GNUmakefile", "BUILD", "SConstruct")
_BY_PRODUCTS = (".d", ".s", ".out", ".xml", ".tmp")


@dataclass(frozen=True, slots=True)
class Checkout:
    """A commit, and the tracked files that differ from it."""

    commit: str
    edits: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Provenance:
    commit: str | None
    uncommitted: bool
    code: CodeState


def checkout_at(folder: Path) -> Checkout | None:
    if (commit := git.head_of(folder)) is None:
        return None
    changes = git.changes_since(folder, commit)
    return Checkout(commit, {name: file_digest(changes.top / name) for name in changes.tracked})


def provenance_of(matrix: Matrix, name: str, backend: Backend, tools: Mapping[str, str]) -> Provenance:
    """For the back end `name`. It does not depend on which targets run, so that shards agree on it."""
    root, tested = backend.context.root.resolve(), backend.code_under_test().resolve()
    spaces = {space.name: space for space in matrix.spaces.values() if space.backend == name}.values()
    words = {word for space in spaces for word in words_of(space.settings)}
    # What the matrix names counts even where git ignores it.
    declared = {source for space in spaces for source in space.sources}
    named = {path for path in _files_named_by(words, root) if is_text(root / path)}

    relevance = Relevance(matrix, root)
    commit, files = _state_of(tested, relevance)
    uncommitted = bool(commit and files)
    if tested != root:  # the matrix, which holds the flags, has a state of its own
        root_commit, of_root = _state_of(root, relevance)
        files |= {f"root:{path}": digest for path, digest in of_root.items()}
        files["root:commit"] = root_commit or ""
    digests = {path: file_digest(root / path) for path in {*declared, *named, *matrix_files(matrix.files)}}

    around = surroundings_of(matrix.files, root, declared | named, words, relevance)
    files |= around.shadows
    variables = variables_of_toolchain() | variables_named_in(around.texts)
    options = {
        key: value for key, value in backend.context.options.items() if key not in backend.placement_options
    }

    def portable(text: str) -> str:
        """Two machines may well keep the same code in different folders."""
        return text.replace(str(tested), "{code}").replace(str(root), "{root}")

    code = CodeState(
        digest=_digest([files, digests]),
        files={path: files[path][:8] for path in sorted(files)[:_MOST_FILES_LISTED]},
        tools={**({"ROCm": rocm} if (rocm := rocm_version()) else {}), **tools},
        variables={key: _digest(portable(os.environ[key]))[:8] for key in sorted(variables)},
        options={key: portable(value) for key, value in sorted(options.items())},
        unversioned={key: _digest(value)[:8] for key, value in sorted(around.unversioned.items())},
    )
    return Provenance(commit, uncommitted, code)


def is_still_at(commit: str, matrix: Matrix, backend: Backend) -> bool:
    """Whether the code under test is that commit and nothing else."""
    return _state_of(backend.code_under_test().resolve(), Relevance(matrix, backend.context.root)) == (
        commit,
        {},
    )


def _state_of(folder: Path, relevance: Relevance) -> tuple[str | None, dict[str, str]]:
    """The commit, and a digest of each file that it does not account for. Outside git, that is all."""
    if commit := git.head_of(folder):
        changes = git.changes_since(folder, commit)
        top, tracked, untracked = changes.top, changes.tracked, changes.untracked
    else:
        top, tracked = folder, ()
        paths = walk_files(folder, with_folder_links=True)
        untracked = tuple(path.relative_to(folder).as_posix() for path in paths)
    names = [name for name in tracked if relevance.matters(top, name, is_tracked=True)]
    for name in untracked:
        if relevance.matters(top, name, is_tracked=False) and _looks_like_source(top / name, top):
            names.append(name)
    return commit, {name: _digest_of_change(top / name, top, relevance) for name in names}


def _digest_of_change(path: Path, top: Path, relevance: Relevance) -> str:
    """Git also lists folders: a link to one, a submodule, or another repository that lies in this one."""
    if not path.is_dir():
        return file_digest(path)
    if path.is_symlink():
        return _digest(os.path.relpath(path.resolve(), top))
    return _digest(_state_of(path, relevance)) if (path / ".git").exists() else ""


def _looks_like_source(path: Path, top: Path) -> bool:
    """Builds and tests leave files of their own, which must not make a run differ from itself."""
    if path.is_dir():  # a link that leads out is often to scratch space, which each machine has elsewhere
        return path.resolve().is_relative_to(top)
    has_name_of_source = path.name in _BUILD_FILES or path.suffix not in ("", *_BY_PRODUCTS)
    return (has_name_of_source or os.access(path, os.X_OK)) and is_text(path)


def _files_named_by(words: Iterable[str], root: Path) -> set[str]:
    """As in `kernel.c`, `@flags` and `--config=file`. `make` reads its file without naming it."""
    names = set(_BUILD_FILES)
    for word in words:
        names.update([word, word.removeprefix("@"), word.partition("=")[2]])
    relative = {name.removeprefix("{root}/") for name in names if not name.startswith("/")}
    return {name for name in relative if os.path.isfile(root / name)}  # noqa: PTH113  (a word may be too long)


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]
