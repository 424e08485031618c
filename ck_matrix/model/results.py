"""What happened to each target of a plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ck_matrix.model.targets import Target

__all__ = ["FAILURES", "STATUSES", "Result", "Results", "Run", "Status", "worst"]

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
class Run:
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
    runs: tuple[Run, ...] = ()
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
    shard: tuple[int, int] | None = None
    stopped: str | None = None
    """Why the run is partial. The targets that it did not reach are `skipped`."""
    arguments: tuple[str, ...] = ()
    """The options of `ck-matrix run` that a command needs to repeat one of these targets."""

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
