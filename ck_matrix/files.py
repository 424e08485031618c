"""Reading users' files, and writing ours so that a crash loses nothing."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ck_matrix.errors import InputError, Location

__all__ = [
    "CACHE_TAG",
    "LINKS_NEVER_END",
    "MAX_FILE_BYTES",
    "MAX_LINKED_FOLDERS",
    "Folder",
    "MemoryTree",
    "Tree",
    "cache_folder",
    "decode",
    "file_digest",
    "is_generated_folder",
    "read_bytes",
    "read_json",
    "read_text",
    "walk_files",
    "write_atomically",
]

MAX_FILE_BYTES = 8 << 20
"""The limit for a file that people write. Plans and results pass their own."""
CACHE_TAG = "CACHEDIR.TAG"
"""The file by which a folder says that it is a cache."""
MAX_LINKED_FOLDERS = 1000
LINKS_NEVER_END = f"links to folders lead in a circle here, or there are over {MAX_LINKED_FOLDERS:,}"


class Tree(Protocol):
    """The files of a root, on disk or in a commit. Names are relative, with forward slashes."""

    def names(self, folder: str, enters: Callable[[str], bool] | None = None) -> list[str]:
        """The files at any depth below `folder`, sorted.

        With `enters`, a tree on disk stays out of the folders that this rejects, and out of generated ones.
        """

    def has(self, name: str) -> bool: ...

    def read(self, name: str) -> bytes: ...

    def label(self, name: str) -> str:
        """What a message calls the file."""


@dataclass(frozen=True, slots=True)
class Folder:
    """A tree on disk. No name and no symbolic link leads out of it."""

    path: Path

    def inside(self, name: str) -> Path:
        path = Path(os.path.realpath(self.path / name.replace("\0", "")))
        if not path.is_relative_to(os.path.realpath(self.path)):
            raise InputError("lies outside the root", Location(self.label(name)))
        return path

    def names(self, folder: str, enters: Callable[[str], bool] | None = None) -> list[str]:
        """A linked folder is read like any other, and its files are named through the link."""
        names = []
        links = 0
        # Each folder still to list, with the real paths of the folders on the way to it.
        pending: list[tuple[str, tuple[Path, ...]]] = [(folder, ())]
        while pending:
            name, above = pending.pop()
            path = self.inside(name)
            if path in above or links > MAX_LINKED_FOLDERS:
                raise InputError(LINKS_NEVER_END, Location(self.label(name)))
            for child in path.iterdir() if os.path.isdir(path) else ():  # noqa: PTH112  (as in `has`)
                child_name = f"{name}/{child.name}"
                if not child.is_dir():
                    names.append(child_name)
                elif enters is None or (enters(child_name) and not is_generated_folder(child)):
                    links += child.is_symlink()
                    pending.append((child_name, (*above, path)))
        return sorted(names)

    def has(self, name: str) -> bool:
        return os.path.isfile(self.inside(name))  # noqa: PTH113  (Path.is_file raises on a name too long)

    def read(self, name: str) -> bytes:
        return read_bytes(self.inside(name), self.label(name))

    def label(self, name: str) -> str:
        path = self.path.absolute() / name
        return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


@dataclass(frozen=True, slots=True)
class MemoryTree:
    """Files that are not written yet, so that a root can be loaded before it is on disk."""

    files: Mapping[str, str]
    below: Tree | None = None
    """The tree that they would be written into. Its other files show through."""
    source: str = ""
    """What they were made from, for messages."""

    def names(self, folder: str, enters: Callable[[str], bool] | None = None) -> list[str]:
        names = {name for name in self.files if folder == "." or name.startswith(f"{folder}/")}
        return sorted(names.union(self.below.names(folder, enters) if self.below else ()))

    def has(self, name: str) -> bool:
        return name in self.files or (self.below is not None and self.below.has(name))

    def read(self, name: str) -> bytes:
        if self.below and name not in self.files:
            return self.below.read(name)
        return self.files[name].encode()

    def label(self, name: str) -> str:
        if self.below:
            return self.below.label(name)
        return f"{self.source} (as {name})" if self.source else name


def read_bytes(path: Path, name: str | None = None, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read a file of at most `limit` bytes. Errors call it `name`."""
    location = Location(name or str(path))
    try:
        if path.stat().st_size > limit:
            raise InputError(f"larger than the limit of {limit >> 20} MiB", location)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", location) from None


def decode(content: bytes, name: str) -> str:
    """Turn UTF-8, with or without a BOM, into text with Unix line ends."""
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 text; save the file as UTF-8", Location(name, line)) from None


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit=limit), str(path))


def read_json(path: Path, limit: int = MAX_FILE_BYTES) -> Any:
    try:
        return json.loads(read_text(path, limit))
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", Location(str(path), error.lineno)) from None
    except (RecursionError, ValueError):
        raise InputError(
            "not valid JSON: nested too deeply or a number too long", Location(str(path))
        ) from None


def cache_folder() -> Path:
    import platformdirs  # slow to import

    return Path(os.environ.get("CK_MATRIX_CACHE") or platformdirs.user_cache_path("ck-matrix"))


def file_digest(path: Path) -> str:
    """Of the content, and of whether the file may be executed. Empty for what cannot be read as a file."""
    digest = hashlib.sha256()
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            digest.update(b"x" if os.fstat(file.fileno()).st_mode & 0o100 else b"-")
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError:
        return ""
    return digest.hexdigest()[:32]


def is_generated_folder(path: Path) -> bool:
    """Whether a folder is git's own, a cache or a virtual environment, none of which holds sources."""
    if path.name in (".git", "__pycache__", "node_modules"):
        return True
    return os.path.exists(path / CACHE_TAG) or os.path.exists(path / "pyvenv.cfg")  # noqa: PTH110  (never raises)


def walk_files(folder: Path, *, with_folder_links: bool = False) -> Iterator[Path]:
    """Every file below a folder, outside generated folders. Links to folders are never followed."""
    for top, folders, names in os.walk(folder):
        if with_folder_links:
            names += [name for name in folders if Path(top, name).is_symlink()]
        folders[:] = sorted(name for name in folders if not is_generated_folder(Path(top, name)))
        for name in sorted(names):
            yield Path(top, name)


def write_atomically(path: Path, content: str | bytes | Iterable[bytes]) -> None:
    """Replace `path` in one step, so that a reader sees the old content or the new, never a part."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    pieces = [data] if isinstance(data, bytes) else data
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(b"".join(pieces))
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
