"""All calls of git. They only read the user's repository: its working tree, index and refs stay as they are.

`check_out_copy` writes, but only into a folder of the caller's.
"""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.errors import InputError, Location
from ck_matrix.files import LINKS_NEVER_END, MAX_FILE_BYTES, MAX_LINKED_FOLDERS

__all__ = [
    "Changes",
    "CommitTree",
    "changes_since",
    "check_out_copy",
    "commits_between",
    "find_commit",
    "head_of",
    "is_ancestor",
    "merge_base",
    "subject_of",
    "top_of",
    "unknown_ref",
    "visible_files",
]

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "origin/develop", "main", "master", "develop")
_DEEPEN = "this clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`"
_LINK = "120000"
_SUBMODULE = "160000"
_MOST_LINKS = 40


def _git(folder: Path, *words: str) -> bytes | None:
    try:
        finished = subprocess.run(
            ["git", "--no-optional-locks", "-C", str(folder), *words], capture_output=True, check=False
        )
    except FileNotFoundError:
        raise InputError("comparing with a commit needs git, which is not installed") from None
    if b"dubious ownership" in finished.stderr:
        raise InputError(f"git refuses this repository: {finished.stderr.decode(errors='replace').strip()}")
    return None if finished.returncode else finished.stdout


def _line(folder: Path, *words: str) -> str | None:
    return os.fsdecode(_git(folder, *words) or b"").strip() or None


def find_commit(folder: Path, ref: str) -> str | None:
    return _line(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def head_of(folder: Path) -> str | None:
    """The commit that is checked out.

    None without git, and for a folder that merely lies inside a repository, as an installed package may.
    """
    if not shutil.which("git"):
        return None
    try:
        return find_commit(folder, "HEAD") if _git(folder, "ls-tree", "HEAD", ".") else None
    except InputError:  # the repository is another user's, as in many containers
        return None


@dataclass(frozen=True, slots=True)
class Changes:
    """How a whole repository's working tree differs from a commit. Names are relative to `top`."""

    top: Path
    tracked: tuple[str, ...]
    """Edited, added, deleted, or given another mode."""
    untracked: tuple[str, ...]
    """Without those that git ignores."""


def changes_since(folder: Path, commit: str) -> Changes:
    top = Path(_line(folder, "rev-parse", "--show-toplevel") or folder)
    how = ("--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none")
    tracked = _git(top, "diff", *how, commit, "--")
    untracked = _git(top, "ls-files", "-z", "--others", "--exclude-standard")
    if tracked is None or untracked is None:
        raise InputError(f"git cannot list the changes in {top}")
    return Changes(top, _names(tracked), _names(untracked))


def visible_files(folder: Path) -> set[str]:
    """The files below a folder, by their names from it, that are tracked or at least not ignored."""
    return set(_names(_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard") or b""))


def _names(listing: bytes) -> tuple[str, ...]:
    return tuple(sorted(filter(None, os.fsdecode(listing).split("\0"))))


def _is_shallow(folder: Path) -> bool:
    return _line(folder, "rev-parse", "--is-shallow-repository") == "true"


def unknown_ref(folder: Path, problem: str) -> InputError:
    if _line(folder, "rev-parse", "--git-dir") is None:
        return InputError(f"{problem}; {folder} is not in a git repository")
    return InputError(f"{problem}; {_DEEPEN}" if _is_shallow(folder) else problem)


def merge_base(folder: Path, ref: str | None) -> tuple[str, str]:
    """Where HEAD parted from `ref`, or from the main branch: the commit, and what to call it."""
    pull_request = [f"origin/{branch}" for branch in [os.environ.get("GITHUB_BASE_REF")] if branch]
    for name in [ref] if ref else [*pull_request, *_USUAL_BASES]:
        if commit := find_commit(folder, name):
            base = _line(folder, "merge-base", commit, "HEAD")
            if base is None:
                raise unknown_ref(folder, f"{name} and HEAD have no commit in common")
            return base, name if base == commit else f"the merge base with {name}"
    raise unknown_ref(folder, f"unknown git ref {ref!r}" if ref else "there is no main branch; name the base")


class CommitTree:
    """The files below `folder`, which may be any folder of its repository, as they are in `commit`."""

    def __init__(self, folder: Path, commit: str) -> None:
        self._folder, self._commit = folder, commit
        self._link_targets: dict[str, str] = {}

    @functools.cached_property
    def _entries(self) -> dict[str, tuple[str, str, int]]:
        """Mode, object and size, by name."""
        entries = {}
        listing = _git(self._folder, "ls-tree", "-rzl", self._commit, ".") or b""
        for entry in filter(None, os.fsdecode(listing).split("\0")):
            details, _, name = entry.partition("\t")
            mode, kind, blob, size = details.split()
            if kind == "blob":
                entries[name] = mode, blob, int(size)
        return entries

    def _resolve(self, name: str) -> str:
        """The name with each link in it followed, as the file system would. The root itself is empty."""
        done: list[str] = []
        pending, links = name.split("/")[::-1], 0
        while pending:
            part = pending.pop()
            mode, blob, _ = self._entries.get("/".join([*done, part]), ("", "", 0))
            target = self._link_target(blob) if mode == _LINK else ""
            if target.startswith("/") or (part == ".." and not done):
                raise InputError("is not a file inside the root", Location(self.label(name)))
            if target:
                links += 1
                if links > _MOST_LINKS:
                    raise InputError("is not a file inside the root", Location(self.label(name)))
                pending += target.split("/")[::-1]
            elif part == "..":
                done.pop()
            elif part not in ("", "."):
                done.append(part)
        return "/".join(done)

    def _link_target(self, blob: str) -> str:
        if blob not in self._link_targets:
            self._link_targets[blob] = os.fsdecode(_git(self._folder, "cat-file", "blob", blob) or b"")
        return self._link_targets[blob]

    def names(self, folder: str, enters: Callable[[str], bool] | None = None) -> list[str]:
        """As on disk, the files of a linked folder are named through the link."""
        names = []
        # Each folder to list, with the real names of the folders on the way to it.
        folders: list[tuple[str, tuple[str, ...]]] = [(folder, ())]
        for shown, above in folders:
            real = self._resolve(shown)
            if real in above or len(folders) > MAX_LINKED_FOLDERS:
                raise InputError(LINKS_NEVER_END, Location(self.label(shown)))
            prefix = f"{real}/" if real else ""
            for name, (mode, _, _) in self._entries.items():
                if name.startswith(prefix):
                    below = f"{shown}/{name.removeprefix(prefix)}"
                    if mode == _LINK and self._is_folder(name):
                        folders.append((below, (*above, real)))
                    else:
                        names.append(below)
        return sorted(names)

    def _is_folder(self, link: str) -> bool:
        try:
            real = self._resolve(link)
        except InputError:
            return False  # whoever goes on to ask for this name gets the error
        return not real or any(name.startswith(f"{real}/") for name in self._entries)

    def has(self, name: str) -> bool:
        return self._resolve(name) in self._entries

    def read(self, name: str) -> bytes:
        location = Location(self.label(name))
        if not self.has(name):
            raise InputError("is not a file inside the root", location)
        _, blob, size = self._entries[self._resolve(name)]
        if size > MAX_FILE_BYTES:
            raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB", location)
        if (content := _git(self._folder, "cat-file", "blob", blob)) is None:
            raise InputError("git cannot read it", location)
        return content

    def label(self, name: str) -> str:
        return f"{self._commit[:8]}:{name}"


def top_of(folder: Path) -> Path:
    """The top of the working tree that holds `folder`."""
    return Path(_line(folder, "rev-parse", "--show-toplevel") or folder).resolve()


def is_ancestor(folder: Path, older: str, newer: str) -> bool:
    return _git(folder, "merge-base", "--is-ancestor", older, newer) is not None


def subject_of(folder: Path, commit: str) -> str:
    """The first line of its message."""
    subject = _git(folder, "log", "-1", "--no-show-signature", "--format=%s", commit, "--") or b""
    return subject.decode(errors="replace").strip()


def commits_between(folder: Path, older: str, newer: str) -> dict[str, list[str]]:
    """The commits that `newer` has and `older` lacks, each with its parents. Parents come first."""
    listing = _line(folder, "rev-list", "--topo-order", "--reverse", "--parents", newer, f"^{older}", "--")
    parents = {}
    for line in (listing or "").splitlines():
        commit, *of_commit = line.split()
        parents[commit] = of_commit
    return parents


def check_out_copy(top: Path, commit: str, copy: Path) -> None:
    """Make the folder `copy` hold `commit` of the repository at `top`, and nothing else.

    The copy is a repository of its own that borrows the objects, so nothing is fetched and the original never
    learns of it. A submodule is filled in the same way, if the original has it and its commit.
    """
    if not (copy / ".git").exists():
        copy.mkdir(parents=True, exist_ok=True)
        hashes = _line(top, "rev-parse", "--show-object-format")
        _git_in_copy(copy, "init", "--quiet", "--template=", f"--object-format={hashes}")
        objects = top / (_line(top, "rev-parse", "--git-path", "objects") or "")
        (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        if _is_shallow(top):
            shutil.copy(top / (_line(top, "rev-parse", "--git-path", "shallow") or ""), copy / ".git")
    # What the last commit's builds left behind must not serve this one.
    _git_in_copy(copy, "checkout", "--quiet", "--force", "--detach", commit)
    _git_in_copy(copy, "clean", "--quiet", "-ffdx")

    for entry in os.fsdecode(_git_in_copy(copy, "ls-tree", "-rdz", commit)).split("\0"):
        details, _, name = entry.partition("\t")
        if not details.startswith(_SUBMODULE):
            continue
        pinned = details.split()[2]
        if (top / name / ".git").exists() and find_commit(top / name, pinned):
            check_out_copy(top / name, pinned, copy / name)
        else:  # left empty, so that a build which needs it fails and does not take another commit's
            shutil.rmtree(copy / name)
            (copy / name).mkdir()


def _git_in_copy(copy: Path, *words: str) -> bytes:
    # Inside a hook, git's variables name the user's repository and index, which must not be written.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "-C", str(copy), "-c", f"core.hooksPath={os.devnull}", *words]
    finished = subprocess.run(command, capture_output=True, check=False, env=environment)
    # A checkout can succeed although it could not read a file, as in a partial clone.
    if finished.returncode or b"unable to read" in finished.stderr:
        raise InputError(f"git cannot copy the commit: {finished.stderr.decode(errors='replace').strip()}")
    return finished.stdout
