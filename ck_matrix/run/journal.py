"""The file that makes each result durable as it arrives: a header line, then a line for each result."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import json
import os
from collections.abc import Iterable
from pathlib import Path

from ck_matrix.errors import InputError, Location
from ck_matrix.model.results import Result, Results
from ck_matrix.run.options import RunOptions

__all__ = ["JOURNAL", "Journal", "is_unfinished", "same_part_as"]

JOURNAL = "journal.jsonl"

_FORMAT = 1
_KEPT_ON_RESUME = ("run_id", "started", "commit")
_END = b'{"ended": true}\n'


def is_unfinished(folder: Path) -> bool:
    path = folder / JOURNAL
    return path.is_file() and not path.read_bytes().endswith(_END)


def same_part_as(folder: Path, options: RunOptions) -> RunOptions:
    """With the filter and the shard of the run in `folder`, unless others are given."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError), (folder / JOURNAL).open("rb") as file:
        header = json.loads(file.readline())  # opening the journal reports what is wrong with it
        shard = tuple(header["shard"]) if header["shard"] else None
        return dataclasses.replace(
            options, only=options.only or header["filter"], shard=options.shard or shard
        )
    return options


class Journal:
    """While it is open, no other run can use its folder. A target's last line is its result."""

    def __init__(self, folder: Path, run: Results, options: RunOptions) -> None:
        self._path = folder / JOURNAL
        self.run = run
        self.results: dict[str, Result] = {}
        folder.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("a+b", buffering=0)
        try:
            self._open(options)
        except BaseException:
            self._file.close()
            raise

    def add(self, results: Iterable[Result]) -> None:
        batch = {result.target.id: result for result in results}
        if batch:
            self._write(
                "".join(f"{json.dumps(one.record(self.run.axes))}\n" for one in batch.values()).encode()
            )
            self.results |= batch

    def mark_ended(self) -> None:
        self._write(_END)

    def close(self) -> None:
        self._file.close()

    def _open(self, options: RunOptions) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("another run is using this folder", Location(str(self._path.parent))) from None
        self._file.seek(0)
        content = self._file.readall()
        content = content[: content.rfind(b"\n") + 1]  # a crash can leave half a line
        lines = [line for line in content.splitlines(keepends=True) if line != _END]
        if (options.resume or options.rerun_failed) and lines:
            commit = self.run.commit
            self._read(lines)
            if self.results:
                self._file.truncate(len(content))
                return
            self.run = dataclasses.replace(self.run, commit=commit)  # nothing ran on the earlier one
        if len(lines) > 1 and not content.endswith(_END):
            # An unfinished run has no other record of its results.
            self._path.with_name(f"journal.{self._path.stat().st_mtime_ns}.jsonl").write_bytes(content)
        self._file.truncate(0)
        header = {name: getattr(self.run, name) for name in ("plan_id", "only", "shard", *_KEPT_ON_RESUME)}
        self._write(f"{json.dumps({'format': _FORMAT, **header, 'filter': options.only})}\n".encode())

    def _read(self, lines: list[bytes]) -> None:
        location = Location(str(self._path), 1)
        try:
            header = json.loads(lines[0])
            if header["format"] != _FORMAT:
                raise InputError(
                    f"format {header['format']!r} is unknown; this release reads {_FORMAT}", location
                )
            if header["plan_id"] != self.run.plan_id:
                raise InputError("this folder holds a run of another plan, so it cannot be resumed", location)
            shard = tuple(header["shard"]) if header["shard"] else None
            if (header["only"], shard) != (self.run.only, self.run.shard):
                was = f"{header['only'] or 'no filter'} and " + (
                    "shard {}/{}".format(*shard) if shard else "no shard"
                )
                raise InputError(f"the run in this folder had {was}; give the same to resume it", location)
            self.run = dataclasses.replace(self.run, **{name: header[name] for name in _KEPT_ON_RESUME})
            for number, line in enumerate(lines[1:], 2):
                location = Location(str(self._path), number)
                result = Result.from_record(json.loads(line), self.run.backend, self.run.axes)
                self.results[result.target.id] = result
        except (ValueError, KeyError, TypeError):
            raise InputError("this line is damaged; delete it and resume again", location) from None

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None
