"""The file that makes each result durable as it arrives: a header line, then a line for each result."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ck_matrix.errors import InputError, Location
from ck_matrix.model.file_sets import FileSet
from ck_matrix.model.provenance import CodeState, RunSettings
from ck_matrix.model.records import JOURNAL, decode_record
from ck_matrix.model.results import Result, ResultReader, Results
from ck_matrix.run.folder import RunFolder

__all__ = ["ChangedCodeError", "Journal", "JournalHeader", "is_unfinished", "read_header"]

_FORMAT = 1
_END = b'{"ended": true}\n'
_FILE_SET = b'{"file_set": '
"""Starts a line that lists files, before the first result that refers to them."""
_DAMAGED = "this line is damaged; delete it and resume again"


class ChangedCodeError(InputError):
    """The run in a folder tested other code than is here now, so it cannot be gone on with."""


@dataclass(frozen=True, slots=True)
class JournalHeader:
    format: int
    plan_id: str
    only: str
    shard: tuple[int, int] | None
    run_id: str
    started: str
    commit: str | None
    filter: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """`only` as it was given."""
    uncommitted: bool = False
    settings: RunSettings | None = None
    code: CodeState | None = None


def is_unfinished(folder: Path) -> bool:
    path = folder / JOURNAL
    return path.is_file() and not path.read_bytes().endswith(_END)


def read_header(folder: Path) -> JournalHeader | None:
    """None where the folder has no journal, or an empty one."""
    path = folder / JOURNAL
    if not path.is_file():
        return None
    with path.open("rb") as file:
        line = file.readline()
    if not line.endswith(b"\n"):
        return None
    location = Location(str(path), 1)
    try:
        version = decode_record(msgspec.json.Decoder(dict[str, object]), line).get("format")
        if version != _FORMAT:
            raise InputError(f"format {version!r} is unknown; this release reads {_FORMAT}", location)
        header: JournalHeader = decode_record(msgspec.json.Decoder(JournalHeader), line)
    except (ValueError, RecursionError):
        raise InputError("this line is damaged, so the run cannot be resumed; start anew", location) from None
    return header


class Journal:
    """A target's last line is its result."""

    def __init__(self, folder: RunFolder, run: Results, results: dict[str, Result]) -> None:
        self._folder = folder
        self.run = run
        """All that is known of the run but its results."""
        self.results = results
        self._file_sets: set[FileSet] = set()

    @classmethod
    def begin(cls, folder: RunFolder, run: Results, only: Mapping[str, Sequence[str]]) -> Journal:
        folder.set_aside()
        folder.journal.truncate(0)
        shared = (
            "plan_id",
            "only",
            "shard",
            "run_id",
            "started",
            "commit",
            "uncommitted",
            "settings",
            "code",
        )
        header = JournalHeader(_FORMAT, filter=only, **{name: getattr(run, name) for name in shared})
        journal = cls(folder, run, {})
        journal._write(f"{json.dumps(msgspec.to_builtins(header))}\n".encode())
        return journal

    @classmethod
    def resume(cls, folder: RunFolder, run: Results) -> Journal | None:
        """Go on with the folder's run, which must be `run` but for its start. None if it has no result."""
        if (header := read_header(folder.path)) is None:
            return None
        path = str(folder.path / JOURNAL)
        _check_same_part(header, run, Location(path, 1))
        content = folder.read_journal()
        content = content[: content.rfind(b"\n") + 1]  # a crash can leave half a line
        reader, results = ResultReader(run.backend, run.axes), {}
        for number, line in enumerate(content.split(b"\n")[1:-1], 2):
            try:
                if line.startswith(_FILE_SET):
                    names = decode_record(msgspec.json.Decoder(dict[str, list[str]]), line)["file_set"]
                    file_set = FileSet.of(names)
                    reader.file_sets[file_set.id] = file_set
                elif line != _END.strip():
                    result = reader.read(line)
                    results[result.target.id] = result
            except (ValueError, RecursionError):
                raise InputError(_DAMAGED, Location(path, number)) from None
        if not results:
            return None
        _check_same_code(header, run)
        folder.journal.truncate(len(content))
        return cls(folder, dataclasses.replace(run, run_id=header.run_id, started=header.started), results)

    def add(self, results: Iterable[Result]) -> None:
        batch = {result.target.id: result for result in results}
        lines = []
        for result in batch.values():
            for file_set in result.file_sets:
                if file_set not in self._file_sets:
                    self._file_sets.add(file_set)
                    lines.append(json.dumps({"file_set": file_set.names}).encode())
            lines.append(result.to_json(self.run.axes))
        if lines:
            self._write(b"\n".join(lines) + b"\n")
            self.results |= batch

    def mark_ended(self) -> None:
        self._write(_END)

    def _write(self, data: bytes) -> None:
        file = self._folder.journal
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._folder.path / JOURNAL)) from None


def _check_same_part(header: JournalHeader, run: Results, location: Location) -> None:
    if header.plan_id != run.plan_id:
        raise InputError("this folder holds a run of another plan, so it cannot be resumed", location)
    if (header.only, header.shard) != (run.only, run.shard):
        shard = "shard {}/{}".format(*header.shard) if header.shard else "no shard"
        was = f"{header.only or 'no filter'} and {shard}"
        raise InputError(f"the run in this folder had {was}; give the same to resume it", location)


def _check_same_code(header: JournalHeader, run: Results) -> None:
    """Old passes beside new ones would be green for code that never passed as a whole."""
    if header.commit != run.commit:
        was, now = (commit and commit[:12] for commit in (header.commit, run.commit))
        raise ChangedCodeError(
            f"this run began on commit {was}, and the code is now at {now}; go back or start anew"
        )
    if header.code is None and run.uncommitted:  # the first release recorded nothing but the commit
        raise ChangedCodeError(
            "this run's journal cannot vouch for uncommitted changes; stash them or start anew"
        )
    if header.code and run.code and (difference := header.code.difference(run.code)):
        raise ChangedCodeError(f"since this run began, {difference}; go back or start anew")
