"""Finished builds, found by the content of all that went into them.

An entry is the folder `KEY/INPUTS-SIZE`. KEY covers what is known before the build; INPUTS covers the
files that the build turned out to read. An entry appears in one rename, so runs can share a cache.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import shutil
import threading
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import platformdirs

from ck_matrix.backends.protocol import Built
from ck_matrix.errors import InputError
from ck_matrix.model.targets import Job

__all__ = ["BuildCache", "default_cache_folder"]

_FORMAT = 1
_RECORD = ".ck-matrix-build.json"
_DEFAULT_GIB = 20
_SPARED_SECONDS = 3600
"""Another run may still be using an entry that is younger."""


def default_cache_folder() -> Path:
    return Path(os.environ.get("CK_MATRIX_CACHE") or platformdirs.user_cache_path("ck-matrix"))


def _size_limit() -> float:
    try:
        return float(os.environ.get("CK_MATRIX_CACHE_GIB") or _DEFAULT_GIB) * 2**30
    except ValueError:
        raise InputError("CK_MATRIX_CACHE_GIB must be a number") from None


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:32]


class BuildCache:
    def __init__(self, folder: Path, root: Path, sources: Iterable[str]) -> None:
        self._entries = folder / f"builds-{_FORMAT}"
        self._entries.mkdir(parents=True, exist_ok=True)
        self._root, self._limit = root, _size_limit()
        self._hashes: dict[tuple[str, int, int], str] = {}
        self._sources = {name: self._hash(str(root / name)) for name in sources}
        self._lock = threading.Lock()
        self._added = 0
        self.in_use: set[Path] = set()

    def key(self, job: Job, fingerprint: Any) -> str:
        sources = {name: self._sources[name] for name in job.sources}
        target = job.target
        parts = [target.id, target.params, job.attributes, job.settings, job.derived, job.needs]
        return _digest([*parts, sources, fingerprint])

    def find(self, key: str) -> tuple[Path, Built] | None:
        for entry in _children(self._entries / key):
            with contextlib.suppress(OSError, ValueError, TypeError):  # a damaged entry is a miss
                built = Built(**json.loads((entry / _RECORD).read_bytes()))
                if entry.name == self._name(entry, built):
                    os.utime(entry)
                    self.in_use.add(entry)
                    return entry, built
        return None

    def store(self, key: str, job: Job, folder: Path, built: Built, started_ns: int) -> Path:
        """Move a finished build in, unless an input was edited meanwhile. Returns where it now is."""
        built = dataclasses.replace(
            built, inputs=tuple(n for n in built.inputs if not n.startswith(f"{folder}/"))
        )
        edited = any(self._hash(str(self._root / name)) != self._sources[name] for name in job.sources)
        if edited or any(started_ns <= _stamp(name)[0] <= time.time_ns() for name in built.inputs):
            return folder
        (folder / _RECORD).write_text(json.dumps(dataclasses.asdict(built)))
        entry = self._entries / key / self._name(folder, built)
        entry.parent.mkdir(exist_ok=True)
        try:
            folder.rename(entry)
        except OSError:  # another run was quicker, or a damaged entry is in the way
            if self.find(key) is None:
                self._discard(entry)
            return folder
        self.in_use.add(entry)
        with self._lock:
            self._added += _size_of(entry)
            if self._added > self._limit / 10:
                self.prune()
        return entry

    def prune(self) -> None:
        """Drop the entries that were used longest ago, until the rest fit the limit."""
        if not self._added:
            return
        self._added = 0
        entries = [entry for key in _children(self._entries) for entry in _children(key)]
        excess = sum(map(_size_of, entries)) - self._limit
        for used, entry in (
            sorted((_stamp(str(entry))[0] / 1e9, entry) for entry in entries) if excess > 0 else ()
        ):
            if excess > 0 and entry not in self.in_use and used < time.time() - _SPARED_SECONDS:
                excess -= _size_of(entry)
                self._discard(entry)

    def _discard(self, entry: Path) -> None:
        doomed = self._entries / f".{uuid.uuid4().hex}"
        with contextlib.suppress(OSError):
            shutil.rmtree(entry.rename(doomed))
            entry.parent.rmdir()

    def _name(self, folder: Path, built: Built) -> str:
        # The size also gives away an entry that lost a file or was cut short by a power failure.
        size = sum(_stamp(f"{top}/{name}")[1] for top, _, names in os.walk(folder) for name in names)
        return f"{_digest([self._hash(name) for name in built.inputs])}-{size}"

    def _hash(self, name: str) -> str:
        identity = (name, *_stamp(name))
        if identity not in self._hashes:
            try:
                self._hashes[identity] = hashlib.sha256(Path(name).read_bytes()).hexdigest()
            except OSError:
                return "missing"
        return self._hashes[identity]


def _stamp(name: str) -> tuple[int, int]:
    try:
        status = os.stat(name)  # noqa: PTH116  (this runs for every header of every target)
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _size_of(entry: Path) -> int:
    size = entry.name.rpartition("-")[2]
    return int(size) if size.isdigit() else 0
