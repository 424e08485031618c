"""What happened to each target of a plan."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ck_matrix.errors import unknown
from ck_matrix.files import write_atomically
from ck_matrix.model.records import dump_document, read_document
from ck_matrix.model.targets import Target

__all__ = ["FAILURES", "STATUSES", "Attempt", "Result", "Results", "Status", "worst"]

FORMAT = 1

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
STATUSES: tuple[Status, ...] = Status.__args__  # type: ignore[attr-defined]
"""From best to worst."""
FAILURES: frozenset[Status] = frozenset({"refused", "timed-out", "crashed", "build-failed", "wrong"})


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
    """Why a target that is `built` went no further."""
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
    """A digest of all that went into the build."""

    def record(self, axes: Iterable[str]) -> dict[str, Any]:
        runs = [{name: getattr(run, name) for name in Attempt.__match_args__} for run in self.runs]
        own: dict[str, Any] = {name: getattr(self, name) for name in Result.__match_args__[1:]}
        return {**self.target.record(axes), **own, "runs": runs}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], backend: str, axes: Iterable[str]) -> Result:
        own = {name: record[name] for name in Result.__match_args__[1:] if name in record}
        own["runs"] = tuple(Attempt(**run) for run in record.get("runs", ()))
        own["differences"] = tuple(record.get("differences", ()))
        if record["status"] not in STATUSES:
            raise ValueError(unknown("status", record["status"], STATUSES))
        return cls(Target.from_record(record, backend, axes), **own)

    @property
    def failed(self) -> bool:
        return self.status in FAILURES

    @property
    def seconds(self) -> float:
        return self.build_seconds + sum(run.seconds for run in self.runs)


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
    """Why the run is partial. The targets that it did not reach are `skipped`."""
    arguments: tuple[str, ...] = ()
    """The command that repeats one of these targets, up to `--target ID`."""

    def repeat_command(self, target: Target) -> str:
        return shlex.join([*self.arguments, "--target", target.id])

    @property
    def partial(self) -> bool:
        return self.stopped is not None

    @property
    def counts(self) -> dict[Status, int]:
        counts = Counter(result.status for result in self.results)
        return {status: counts[status] for status in STATUSES if counts[status]}

    @property
    def ok(self) -> bool:
        """Whether something was built, nothing failed and no known failure has started to pass."""
        statuses = set(self.counts)
        return bool(statuses - {"skipped"}) and not statuses & {*FAILURES, "unexpected-pass"}

    def save(self, path: Path) -> None:
        header: dict[str, Any] = {
            name: getattr(self, name) for name in Results.__match_args__ if name != "results"
        }
        header = {"format": FORMAT, **header, "partial": self.partial, "counts": self.counts}
        write_atomically(
            path, dump_document(header, "results", (one.record(self.axes) for one in self.results))
        )

    @classmethod
    def load(cls, path: Path) -> Results:
        """Read `results.json`, given the file or the run's folder."""
        return read_document(
            path / "results.json" if path.is_dir() else path, "results", FORMAT, cls._from_document
        )

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Results:
        own = {name: document[name] for name in Results.__match_args__ if name in document}
        own |= {name: tuple(own[name]) for name in ("axes", "arguments", "shard") if own[name] is not None}
        own["results"] = tuple(Result.from_record(one, own["backend"], own["axes"]) for one in own["results"])
        return cls(**own)
