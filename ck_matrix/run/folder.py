"""A run's folder. Nothing in it is lost: an earlier run is set aside, and others' files stop a new one."""

from __future__ import annotations

import fcntl
import itertools
import os
from pathlib import Path

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.model.records import JOURNAL, PLAN, RUN_FILES, holds_run, starts_like

__all__ = ["RunFolder", "new_folder", "numbered_folders", "refuse_foreign_files"]

_EARLIER = "earlier"


def numbered_folders(stem: Path) -> list[Path]:
    """Those of `STEM-1`, `STEM-2`, ... that exist."""
    folders = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count(1))
    return list(itertools.takewhile(Path.exists, folders))


def new_folder(stem: Path) -> Path:
    """Make the next of `STEM-1`, `STEM-2`, ... Only one of several runs that start together can make each."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        try:
            (folder := stem.with_name(f"{stem.name}-{number}")).mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError


class RunFolder:
    """While it is open, no other run can use the folder. The lock is on the journal, so that NFS works."""

    def __init__(self, path: Path) -> None:
        self.path = path
        refuse_foreign_files(path)
        path.mkdir(parents=True, exist_ok=True)
        self.journal = (path / JOURNAL).open("a+b", buffering=0)
        try:
            fcntl.flock(self.journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.journal.close()
            raise InputError("another run is using this folder", Location(str(path))) from None

    def read_journal(self) -> bytes:
        self.journal.seek(0)
        return self.journal.readall()

    def set_aside(self) -> None:
        """Move what an earlier run left into `earlier/run-N`."""
        if not holds_run(self.path):
            return
        aside = new_folder(self.path / _EARLIER / "run")
        if content := self.read_journal():  # copied, since the lock must stay where it is
            (aside / JOURNAL).write_bytes(content)
        for name in set(RUN_FILES) - {JOURNAL}:
            if os.path.lexists(self.path / name):
                (self.path / name).rename(aside / name)
        self.journal.truncate(0)

    def remove_reports(self) -> None:
        """Those of a run that now goes on would pass for its final ones if it were killed."""
        for name in set(RUN_FILES) - {JOURNAL, PLAN}:
            (self.path / name).unlink(missing_ok=True)

    def close(self) -> None:
        if not os.fstat(self.journal.fileno()).st_size:  # as after `merge`, which keeps no journal
            (self.path / JOURNAL).unlink(missing_ok=True)
        self.journal.close()


def refuse_foreign_files(folder: Path) -> None:
    if holds_run(folder):
        return
    faults = []
    for path in (folder / name for name in RUN_FILES):
        is_ours = starts_like(path, "id") or (path.is_file() and not path.stat().st_size)
        if os.path.lexists(path) and not is_ours:
            message = "would be replaced, and is not from an earlier run; move it, or choose another --out"
            faults.append(Fault(message, Location(str(path))))
    if faults:
        raise InputError(faults)
