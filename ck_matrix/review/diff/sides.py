"""Work out what the user means by each side, and load it."""

from __future__ import annotations

from pathlib import Path

from ck_matrix.errors import InputError
from ck_matrix.git import CommitTree, find_commit, merge_base, unknown_ref
from ck_matrix.load.matrix import load_matrix, matrix_files
from ck_matrix.review.diff.difference import Side

__all__ = ["load_sides"]


def load_sides(root: Path, base: str | None, head: str | None) -> tuple[Side, Side]:
    """Each is a git ref, a root or a page. With no `head`, the working tree is compared with a merge base."""
    old = _on_disk(root, base) if base else None
    if old is None:
        old = _in_commit(root, *(_exactly(root, base) if base and head else merge_base(root, base)))
    if head is None:
        new: Side | Path = Side("the working tree", load_matrix(root))
    else:
        new = _on_disk(root, head) or _in_commit(root, *_exactly(root, head))

    # A page does not name its axes, so it is read last and takes them from the other side.
    after = _page(new, old) if isinstance(new, Path) else new
    before = _page(old, after) if isinstance(old, Path) else old
    if before.matrix is None and after.matrix is None:
        raise InputError(f"neither side has a matrix in {root}; name its folder with --root")
    return before, after


def _on_disk(root: Path, name: str) -> Side | Path | None:
    """A root, loaded; the path of a page; or None, where `name` can only be a git ref."""
    path = Path(name)
    is_page_or_root = path.is_file() or (path / "matrix").is_dir()
    # A pull request could add a folder called `main`, and so choose what it is compared with.
    if is_page_or_root and name == str(path) and not path.is_absolute() and find_commit(root, name):
        raise InputError(f"{name} is both a git ref and a path; write ./{name} or {name}~0")
    if path.is_file():
        return path
    # Any other folder is loaded too, for the error that says what a root lacks.
    if is_page_or_root or (path.is_dir() and not find_commit(root, name)):
        return Side(name, load_matrix(path))
    return None


def _page(path: Path, other: Side | Path) -> Side:
    from ck_matrix.importing import matrix_of_page  # it brings a Markdown parser

    return Side(
        str(path), matrix_of_page(path, other.matrix if isinstance(other, Side) else None), is_page=True
    )


def _exactly(root: Path, ref: str) -> tuple[str, str]:
    if commit := find_commit(root, ref):
        return commit, ref
    raise unknown_ref(root, f"{ref!r} is not a git ref, a root or a page")


def _in_commit(root: Path, commit: str, name: str) -> Side:
    files = CommitTree(root, commit)
    label = commit[:8] if commit.startswith(name) else f"{name} ({commit[:8]})"
    return Side(label, load_matrix(files) if matrix_files(files) else None)
