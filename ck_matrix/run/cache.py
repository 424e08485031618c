"""Finished builds, found by the content of all that went into them.

An entry is the folder `KEY/INPUTS-SIZE`.

- KEY covers what is known before the build: the jobs, their sources and the driver's fingerprint.
- INPUTS covers the files that the build turned out to read, and every file of the same name in the folders
  that it searched, since a new one could shadow a header. These are absolute paths, which mean nothing to
  another checkout, so an entry that has any serves only the root that made it.
- The entry's record holds a digest of the entry's own files, which is checked before each use.

An entry appears in one rename, so runs can share a cache. Nothing is deleted that lacks this layout.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import shutil
import tempfile
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ck_matrix.backends.protocol import Built
from ck_matrix.errors import InputError
from ck_matrix.files import CACHE_TAG, file_digest, walk_files
from ck_matrix.model.targets import Job

__all__ = ["BuildCache"]

_FORMAT = 2
_RECORD = ".ck-matrix-build.json"
_KEY = re.compile(r"[0-9a-f]{32}")
_ENTRY = re.compile(r"[0-9a-f]{32}-(\d+)")
_SCRATCH = "ck-matrix-run-"
_DEFAULT_GIB = 20
_SPARED_SECONDS = 3600
"""Another run may still be using an entry that is younger."""
_ABANDONED_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True, slots=True)
class _Record:
    built: Built
    content: str


class BuildCache:
    """Its methods may be called from several threads. Making one raises `OSError` if it cannot be written."""

    def __init__(self, folder: Path, root: Path, sources: Iterable[str]) -> None:
        self._entries = folder.absolute() / f"builds-{_FORMAT}"
        self._root, self._limit = root, _size_limit()
        self._entries.mkdir(parents=True, exist_ok=True)
        (self._entries / CACHE_TAG).write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
        for left_behind in self._entries.glob(f"{_SCRATCH}*"):  # by a run that was killed
            if _modified(left_behind) < time.time_ns() - _ABANDONED_SECONDS * 10**9:
                shutil.rmtree(left_behind, ignore_errors=True)
        self.scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=self._entries))
        """Builds are made here, beside the entries, so that a finished one moves in with a rename."""
        self.in_use: set[Path] = set()
        self._digests: dict[tuple[object, ...], str] = {}
        self._listings: dict[str, dict[str, list[str]]] = {}
        self._sources = {name: self._digest_of(str(root / name)) for name in sources}
        self._lock = threading.Lock()
        self._added = 0

    def key(self, jobs: Sequence[Job], fingerprints: Sequence[Any]) -> str:
        parts = []
        for job, fingerprint in zip(jobs, fingerprints, strict=True):
            sources = {name: self._sources[name] for name in job.sources}
            described = [
                job.target.id,
                job.target.params,
                job.attributes,
                job.settings,
                job.derived,
                job.needs,
                job.spellings,
            ]
            parts.append([*described, sources, fingerprint])
        return _digest(parts)

    def key_without_targets(self, job: Job, fingerprints: Sequence[Any]) -> str:
        """For a build that any target with the same fingerprints, settings and sources can use."""
        return _digest([job.settings, {name: self._sources[name] for name in job.sources}, fingerprints])

    def find(self, key: str, accepts: Callable[[Path], bool]) -> tuple[Path, Built] | None:
        for entry in _children(self._entries / key):
            try:
                record = msgspec.json.decode((entry / _RECORD).read_bytes(), type=_Record)
                is_current = entry.name.startswith(self._digest_of_inputs(record.built) or "never")
                if is_current and record.content == _content(entry)[0] and accepts(entry):
                    os.utime(entry)
                    self.in_use.add(entry)
                    return entry, record.built
            except (OSError, msgspec.DecodeError):
                continue  # a damaged entry is a miss
        return None

    def store(
        self,
        key: str,
        jobs: Sequence[Job],
        folder: Path,
        built: Built,
        started_ns: int,
        accepts: Callable[[Path], bool],
    ) -> Path:
        """Move a finished build in, if all that it read is known and unchanged. Returns where it now is."""
        for name in {name for job in jobs for name in job.sources}:
            if self._digest_of(str(self._root / name)) != self._sources[name]:
                return folder
        was_edited = any(started_ns <= _modified(name) <= time.time_ns() for name in built.inputs)
        if was_edited or not (of_inputs := self._digest_of_inputs(built)):
            return folder
        content, size = _content(folder)
        record = json.dumps(dataclasses.asdict(_Record(built, content)))
        (folder / _RECORD).write_text(record)
        entry = self._entries / key / f"{of_inputs}-{size + len(record)}"
        entry.parent.mkdir(exist_ok=True)
        try:
            folder.rename(entry)
        except OSError:  # another run was quicker, or a damaged or outdated entry is in the way
            if self.find(key, accepts) is None:
                self._discard(entry)
            return folder
        self.in_use.add(entry)
        with self._lock:
            self._added += size + len(record)
            if self._added > self._limit / 10:
                self.prune()
        return entry

    def prune(self) -> None:
        """Drop the entries that were used longest ago, until the rest fit the limit."""
        if not self._added:
            return
        self._added = 0
        sizes = {}
        for key in _children(self._entries):
            for entry in _children(key) if _KEY.fullmatch(key.name) else ():
                if match := _ENTRY.fullmatch(entry.name):
                    sizes[entry] = int(match[1])
        excess, spared_from = sum(sizes.values()) - self._limit, time.time_ns() - _SPARED_SECONDS * 10**9
        for entry in sorted(sizes, key=_modified) if excess > 0 else ():
            if excess > 0 and entry not in self.in_use and _modified(entry) < spared_from:
                excess -= sizes[entry]
                self._discard(entry)

    def _discard(self, entry: Path) -> None:
        with contextlib.suppress(OSError):  # moved away first, so that no run sees half of it
            shutil.rmtree(entry.rename(self.scratch / uuid.uuid4().hex))
            entry.parent.rmdir()

    def _digest_of_inputs(self, built: Built) -> str | None:
        """None if an input cannot be found, for then nobody knows what was read."""
        digests = {name: self._digest_of(name) for name in built.inputs}
        if not all(digests.values()):
            return None
        base_names = {name.rpartition("/")[2] for name in built.inputs}
        for folder in built.searched:
            listing = self._listing(folder)
            for base_name in base_names & listing.keys():
                for namesake in listing[base_name]:
                    digests[namesake] = self._digest_of(namesake)
        return _digest([str(self._root), digests] if digests else [])

    def _listing(self, folder: str) -> dict[str, list[str]]:
        """The paths below a folder by their last part. It is read once in a run."""
        if folder not in self._listings:
            listing = defaultdict(list)
            for path in walk_files(Path(folder), with_folder_links=True):
                # A link that is turned to another of these folders gives old files new paths.
                is_alias = path.is_dir() and path.resolve().is_relative_to(Path(folder).resolve())
                for file in walk_files(path) if is_alias else [path]:
                    listing[file.name].append(str(file))
            self._listings[folder] = dict(listing)
        return self._listings[folder]

    def _digest_of(self, name: str) -> str:
        """Empty for a file that is missing. One that has not been touched is read once in a run."""
        try:
            status = os.stat(name)  # noqa: PTH116  (this runs for every header of every target)
        except OSError:
            return ""
        identity = name, status.st_ino, status.st_ctime_ns, status.st_size
        if identity not in self._digests:
            self._digests[identity] = file_digest(Path(name))
        return self._digests[identity]


def _content(folder: Path) -> tuple[str, int]:
    """A digest of a build's files, and their size."""
    digests, size = {}, 0
    for top, _, names in os.walk(folder):
        for path in (Path(top, name) for name in names if name != _RECORD):
            digests[str(path.relative_to(folder))] = file_digest(path)
            size += path.lstat().st_size
    return _digest(digests), size


def _size_limit() -> float:
    try:
        return float(os.environ.get("CK_MATRIX_CACHE_GIB") or _DEFAULT_GIB) * 2**30
    except ValueError:
        raise InputError("CK_MATRIX_CACHE_GIB must be a number") from None


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _modified(path: Path | str) -> int:
    try:
        return os.stat(path).st_mtime_ns  # noqa: PTH116  (as above)
    except OSError:
        return 0


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
