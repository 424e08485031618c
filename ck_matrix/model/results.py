"""What happened to each target of a plan, and whether that makes the run green."""

from __future__ import annotations

import dataclasses
import itertools
import operator
import shlex
import typing
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from ck_matrix.files import write_atomically
from ck_matrix.model.file_sets import FileSet
from ck_matrix.model.provenance import CodeState, RunSettings
from ck_matrix.model.records import Document, decode_record, document_lines, encode_record, record_decoder
from ck_matrix.model.targets import Cell, Scalar, Target
from ck_matrix.text import count

__all__ = [
    "FAILURES",
    "STATUSES",
    "TIME_IS_UP",
    "XFAIL",
    "Attempt",
    "NotRunCause",
    "Result",
    "ResultReader",
    "Results",
    "Status",
    "worst",
]

FORMAT = 1
XFAIL = "xfail"
"""Stands for the known failure where it is the test itself that expects to fail."""
TIME_IS_UP = "the time limit was reached"

Status = Literal[
    "passed",
    "built",
    "skipped",
    "known-failure",
    "unexpected-pass",
    "refused",
    "timed-out",
    "crashed",
    "build-failed",
    "wrong",
]
STATUSES: tuple[Status, ...] = typing.get_args(Status)
"""From best to worst."""
FAILURES: frozenset[Status] = frozenset({"refused", "timed-out", "crashed", "build-failed", "wrong"})

NotRunCause = Literal["build-only", "no-run-step", "no-device", "stopped", "outdated", "test"]
"""The first three leave a target `built`. The others leave it `skipped`: the run stopped first, the matrix no
longer has the target, or the test itself said so."""

_MOST_CELLS_NAMED = 5


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=STATUSES.index)


@dataclass(frozen=True, slots=True)
class Attempt:
    """One attempt at one problem."""

    problem: str
    status: Status
    attempt: int = 1
    error: str = ""
    seconds: float = 0.0
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Such as `latency_ms`, `tflops`, `bandwidth_gbs`, and `error_ratio` (error over tolerance)."""


@dataclass(frozen=True, slots=True)
class Result:
    """What happened to one target, and where it ran."""

    target: Target
    status: Status
    ran_on: str | None = None
    """The real device, `interpreter`, or None where nothing ran."""
    verified: bool = False
    """Whether it passed on the cell's own device."""
    error: str = ""
    log: str = ""
    not_run: str = ""
    """Why a target that is `built` went no further, in words."""
    runs: tuple[Attempt, ...] = ()
    attempts: int = 1
    flaky: bool = False
    """Whether it passed only on a retry."""
    known_failure: str | None = None
    """The name of the `known_failures` entry that covers the target."""
    differences: tuple[str, ...] = ()
    """How the code that ran differs from the code built for the cell's device."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What the build recorded: registers, LDS, spills, the matrix instruction."""
    cached: bool = False
    build_seconds: float = 0.0
    build_id: str = ""
    """A digest of all that went into the build, where that is known."""
    has_build: bool = True
    not_run_cause: NotRunCause | None = None
    ended_by_signal: int | None = None
    run_warnings: tuple[str, ...] = ()
    """What was amiss without changing the verdict, such as a metric that could not be read."""
    run_objections: tuple[str, ...] = ()
    """Faults of the whole suite that came to light while this target ran, such as a stale list of cases."""
    files_read: FileSet | None = None
    """The repository's files that the build read, where the driver knows them."""
    files_in_code: FileSet | None = None
    """Those that the target's machine code came from, where it has line tables."""

    @property
    def file_sets(self) -> Iterator[FileSet]:
        return filter(None, (self.files_read, self.files_in_code))

    def to_json(self, axes: Iterable[str]) -> bytes:
        """File sets are given by id. Whoever stores the record stores them too."""
        record = self.target.record(axes)
        record.update(zip(_RESULT_FIELDS, _values_of_result(self), strict=True))
        for name in _FILE_SET_FIELDS:
            record[name] = record[name] and record[name].id
        return encode_record(record)

    @property
    def failed(self) -> bool:
        return self.status in FAILURES

    @property
    def was_executed(self) -> bool:
        return self.ran_on is not None and self.status != "skipped"

    @property
    def seconds(self) -> float:
        return self.build_seconds + sum(run.seconds for run in self.runs)


_RESULT_FIELDS = tuple(Result.__match_args__[1:])
_FILE_SET_FIELDS = ("files_read", "files_in_code")
_values_of_result = operator.attrgetter(*_RESULT_FIELDS)


class ResultReader:
    """Turns the records of a results file or a journal back into results."""

    _PARAMS = msgspec.json.Decoder(dict[str, Scalar])

    def __init__(self, backend: str, axes: tuple[str, ...], known: Iterable[Target] = ()) -> None:
        """Targets that are `known`, as those of the plan are, need not be made a second time."""
        self._backend, self._axes = backend, axes
        self._targets = {target.id: target for target in known}
        self.file_sets: dict[str, FileSet] = {}
        """By id. The caller adds each before the first record that refers to it."""
        types = typing.get_type_hints(Result) | dict.fromkeys(_FILE_SET_FIELDS, str | None)
        fields: list[tuple[Any, ...]] = [("params", msgspec.Raw), ("status", Status)]
        for spec in dataclasses.fields(Result)[2:]:
            default = msgspec.field(default_factory=dict) if spec.name == "facts" else spec.default
            fields.append((spec.name, types[spec.name], default))
        self._decoder = record_decoder(axes, fields)

    def read(self, data: bytes | msgspec.Raw) -> Result:
        """Raises `ValueError` for a damaged record."""
        record = decode_record(self._decoder, data)
        if (target := self._targets.get(record.id)) is None:
            values = msgspec.structs.astuple(record)[2 : 2 + len(self._axes)]
            cell = Cell.of(record.op, dict(zip(self._axes, values, strict=True)))
            target = Target(record.id, self._backend, cell, decode_record(self._PARAMS, record.params))
        if record.status in ("built", "skipped") and record.not_run_cause is None:
            record.not_run_cause = _cause_in_words(record.status, record.not_run, record.error)
        record.files_read = self.file_sets.get(record.files_read)
        record.files_in_code = self.file_sets.get(record.files_in_code)
        return Result(target, *_values_of_result(record))


@dataclass(frozen=True, slots=True)
class Results:
    """One run of a plan or of a shard of it: exactly one result for each target, in the plan's order."""

    run_id: str
    """Unique to the run; a resumed run keeps it."""
    plan_id: str
    backend: str
    tier: str
    date: str
    """The plan's date."""
    started: str
    """ISO 8601, in UTC."""
    axes: tuple[str, ...]
    device_axis: str | None
    results: tuple[Result, ...]
    commit: str | None = None
    """The commit of the code under test, where it lies in a git repository."""
    uncommitted: bool = False
    """Whether the code differed from that commit."""
    only: str = ""
    """The filter that narrowed the plan, such as `gfx=gfx942`."""
    shard: tuple[int, int] | None = None
    stopped: str | None = None
    """Why the run is partial, in words. The targets that it did not reach are `skipped`."""
    arguments: tuple[str, ...] = ()
    """The command that repeats one of these targets, up to `--target ID`."""
    interrupted: bool = False
    """Whether something other than the time limit stopped it."""
    settings: RunSettings = field(default_factory=RunSettings)
    code: CodeState | None = None
    required_devices: tuple[str, ...] = ()
    """Those on which the tier requires verification."""
    claims_support: bool = True
    """False for a sample of a suite that has no matrix. There a cell whose tests skip belies no claim."""
    commands: Mapping[str, str] = field(default_factory=dict)
    """By id, the commands that repeat targets, where those are not ck-matrix's own."""
    unmatched: Mapping[str, Status] = field(default_factory=dict)
    """The cases of recorded reports that are no target, each with how it ended."""

    def repeat_command(self, target: Target) -> str:
        return self.commands.get(target.id) or shlex.join([*self.arguments, "--target", target.id])

    @property
    def partial(self) -> bool:
        return self.stopped is not None

    @property
    def counts(self) -> dict[Status, int]:
        counts = Counter(result.status for result in self.results)
        return {status: counts[status] for status in STATUSES if counts[status]}

    @property
    def ok(self) -> bool:
        """Whether the run is green. One with no target is: a change may affect none, and a shard be empty."""
        has_failures = not self.counts.keys().isdisjoint({*FAILURES, "unexpected-pass"})
        return not (has_failures or self.interrupted or self.objections)

    @property
    def objections(self) -> list[str]:
        """Why the run is not green even if no target failed."""
        of_suite: dict[str, None] = {}
        for result in self.results:
            if result.run_objections:
                of_suite.update(dict.fromkeys(result.run_objections))
        return [
            *of_suite,
            *self._nothing_ran(),
            *self._outdated(),
            *self._unverified(),
            *self._skipped_cells(),
            *self._unmatched_failures(),
        ]

    def _unmatched_failures(self) -> Iterator[str]:
        if failed := [name for name, status in self.unmatched.items() if status in FAILURES]:
            yield f"{count(len(failed), 'case')} failed that the matrix does not have, such as {failed[0]}."

    def _nothing_ran(self) -> Iterator[str]:
        for result in self.results:
            if result.was_executed or result.failed:
                return
            if result.status != "skipped" and self.settings.build_only:
                return
        causes = {result.not_run_cause for result in self.results}
        if "no-run-step" in causes and causes.isdisjoint({"no-device", "test"}):
            return  # these targets have nothing to run, so building was all that was meant
        if self.results:
            advice = " If building is all that is wanted, pass --build-only." if "no-device" in causes else ""
            yield f"Nothing was executed.{advice}"

    def _outdated(self) -> Iterator[str]:
        if outdated := sum(result.not_run_cause == "outdated" for result in self.results):
            yield f"The matrix no longer has {count(outdated, 'target')} of the plan; sample again."

    def _unverified(self) -> Iterator[str]:
        for device in () if self.settings.build_only else self.required_devices:
            planned = [
                result for result in self.results if result.target.cell.get(self.device_axis) == device
            ]
            unproven = sum(result.status in ("passed", "built") and not result.verified for result in planned)
            if planned and not any(result.was_executed for result in planned):
                unproven = len(planned)
            if unproven:
                share = f"{unproven:,} of its {count(len(planned), 'target')}"
                yield f"The tier {self.tier} must be verified on {device}, and {share} did not run there."

    def _skipped_cells(self) -> Iterator[str]:
        # A shard holds only some of a cell's targets, so it leaves this to `merge`.
        cells = {result.target.cell for result in self.results if result.not_run_cause == "test"}
        if not cells or not self.claims_support or (self.shard and self.shard[1] > 1):
            return
        cells -= {result.target.cell for result in self.results if result.not_run_cause != "test"}
        if cells:
            named = "; ".join(map(str, sorted(cells)[:_MOST_CELLS_NAMED]))
            more = "; ..." if len(cells) > _MOST_CELLS_NAMED else ""
            yield f"Every planned test skipped in {count(len(cells), 'supported cell')}: {named}{more}."

    def save(self, path: Path | str) -> None:
        header: dict[str, Any] = {"format": FORMAT}
        for name in Results.__match_args__:
            if name != "results":
                header[name] = getattr(self, name)
        header |= {"partial": self.partial, "counts": self.counts}
        header["file_sets"] = {files.id: files.names for result in self.results for files in result.file_sets}
        records = (result.to_json(self.axes) for result in self.results)
        write_atomically(Path(path), document_lines(header, "results", records))

    @classmethod
    def load(cls, path: Path | str, known: Iterable[Target] = ()) -> Results:
        """Read `results.json`, given the file or the run's folder. `known` targets are shared, not remade."""
        path = Path(path)
        document = Document(path / "results.json" if path.is_dir() else path, "results", FORMAT)
        header = {}
        types = typing.get_type_hints(cls)
        for spec in dataclasses.fields(cls):
            is_required = spec.default is spec.default_factory  # both are MISSING
            if spec.name != "results" and (is_required or spec.name in document):
                header[spec.name] = document.get(spec.name, types[spec.name])
        if "settings" not in document:
            with document.checking("arguments"):
                header |= _header_in_words(header.get("arguments", ()), header.get("stopped"))
        reader, records = ResultReader(header["backend"], header["axes"], known), document.records("results")
        for set_id, names in document.get("file_sets", dict[str, list[str]], {}).items():
            reader.file_sets[set_id] = FileSet.of(names)
        with document.checking("results"):
            return cls(results=tuple(map(reader.read, records)), **header)


# The first release stored these facts only as words for people. Its files are migrated as they are read.


def _cause_in_words(status: Status, not_run: str, error: str) -> NotRunCause:
    if status == "built":
        return "build-only" if not_run == "--build-only was given" else "no-device"
    return "stopped" if error.startswith("The run stopped first") else "outdated"


def _header_in_words(arguments: tuple[str, ...], stopped: str | None) -> dict[str, Any]:
    options, limits = {}, {}
    for flag, value in itertools.pairwise(arguments):
        if flag == "--set":
            name, _, options[name] = value.partition("=")
        elif flag in ("--build-timeout", "--timeout"):
            limits[flag] = float(value)
    build_only = "--build-only" in arguments
    settings = RunSettings(options, build_only, limits.get("--build-timeout"), limits.get("--timeout"))
    reasons = stopped.split("; ") if stopped else []  # a merged run has one for each shard
    return {"settings": settings, "interrupted": not all(reason.endswith(TIME_IS_UP) for reason in reasons)}
