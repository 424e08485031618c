"""The contract between the scheduler and a back end's driver.

A driver is a subclass of `Backend`. It is made once in the process that runs the plan, then pickled
into workers, so it holds plain data. The scheduler owns time-outs, crashes, the cache and parallelism:
a driver may block, and an exception that it raises costs one target. What a worker writes to file
descriptors 1 and 2 becomes the target's log.

The simplest driver has four methods, and handles one job at a time: `prepare`, `fingerprint`, `build` and
`run`. One that can share work among jobs also says how. `units` groups the jobs that one build serves, and
`sessions` those that one call runs; `build_unit` and `run_session` then take the place of `build` and `run`.
"""

from __future__ import annotations

import abc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ck_matrix.errors import InputError
from ck_matrix.model.axes import Axis
from ck_matrix.model.cases import Case
from ck_matrix.model.results import Status
from ck_matrix.model.targets import Job, Problem

__all__ = [
    "Backend",
    "Built",
    "BuiltPart",
    "Context",
    "Device",
    "Ended",
    "Listing",
    "Started",
    "Unit",
    "Verdict",
]


@dataclass(frozen=True, slots=True)
class Context:
    """The surroundings of a run."""

    root: Path
    """Where each job's `sources` lie."""
    options: Mapping[str, str] = field(default_factory=dict)
    """From `--set NAME=VALUE`, and from the flags that the driver declares."""
    config: str | None = None
    """The text of the `--config` file that the plan was made with."""
    build_only: bool = False
    device_axis: Axis | None = None
    """Its `find` turns any accepted spelling of a device into the name that jobs carry."""
    cases: Sequence[Case] = ()
    """The saved list, if the back end has a `suite`."""


@dataclass(frozen=True, slots=True)
class Device:
    """Somewhere to run."""

    name: str
    """What results record as `ran_on`."""
    arch: str | None
    """A pass counts as verified when this equals the cell's value on the device axis."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Set in the workers that run on it, before they import anything."""
    exclusive: bool = True
    """A GPU runs one target at a time. A CPU is not exclusive: it shares the build slots."""


@dataclass(frozen=True, slots=True)
class BuiltPart:
    """What a build made for one part of its unit."""

    assembly: str | None = None
    """In place of the build's: a listing with this part's machine code alone."""
    code_files: tuple[str, ...] = ()
    """Absolute paths of the files that its machine code came from, according to the line tables."""


@dataclass(frozen=True, slots=True)
class Built:
    """The outcome of a build. Only one with no `error` is cached."""

    error: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """JSON data for the result. `spills` is held against `max_spills`."""
    inputs: tuple[str, ...] = ()
    """Absolute paths of files that the build turned out to read. A change to one rebuilds."""
    assembly: str | None = None
    """The name of a text file in the build folder, against which expectations are checked."""
    searched: tuple[str, ...] = ()
    """Folders in which the build looked for its inputs. A new file there with an input's name rebuilds."""
    signal: int | None = None
    """The signal that ended the step which failed."""
    parts: tuple[BuiltPart, ...] = ()
    """One for each part of the unit, or none."""
    reads_generated: bool = False
    """Whether it compiled a source that it wrote itself. An input in the build's folder says so too."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """The outcome of one problem: `passed`, `wrong`, `refused`, `crashed` or `skipped`."""

    status: Status
    error: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    differences: tuple[str, ...] = ()
    signal: int | None = None
    """The signal that ended the program."""
    warnings: tuple[str, ...] = ()
    """What was amiss without changing the verdict."""
    objections: tuple[str, ...] = ()
    """Faults that came to light on the way and are not this target's. They fail the run."""
    spares_worker: bool = False
    """Otherwise the worker is replaced after `crashed`, so that a device fault reaches no other target."""
    log: str | None = None
    """In place of what the worker wrote."""
    seconds: float | None = None
    """In place of the time between `Started` and `Ended`."""


@dataclass(frozen=True, slots=True)
class Unit:
    """Jobs for one device that one build serves.

    The jobs of a part need the very same code. If the build fails, its parts are built again in two halves,
    and so on until the failure is pinned on single parts.
    """

    parts: tuple[tuple[Job, ...], ...]

    @property
    def jobs(self) -> list[Job]:
        return [job for part in self.parts for job in part]


@dataclass(frozen=True, slots=True)
class Started:
    """A session begins a problem. Until it has `Ended`, a crash or a hang is this problem's."""

    job: int
    """The job's place in the session."""
    problem: int = 0
    """The problem's place in the job."""


@dataclass(frozen=True, slots=True)
class Ended:
    job: int
    problem: int
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Listing:
    """The cases that a suite has here and now."""

    cases: Sequence[Case]
    errors: Mapping[str, str] = field(default_factory=dict)
    """By file."""
    unread: tuple[str, ...] = ()
    """Files and folders that failed or skipped as a whole, so that their cases are not known."""
    sources: tuple[str, ...] = ()
    """The root's files that define the cases, where the cases themselves do not say."""

    def leaves_out(self, case: Case) -> bool:
        return any(map(case.lies_in, self.unread))


class Backend(abc.ABC):
    """Builds and runs targets. Others register a subclass under the entry point `ck_matrix.backends`."""

    memory_per_build: int = 0
    """Bytes; with the free memory it limits the number of parallel builds."""
    failures_taint_builder: bool = False
    """Whether to replace a worker after a failed build, as is wise where the compiler runs inside it."""
    placement_options: frozenset[str] = frozenset({"device"})
    """The options that say where to work and not what to test. The parts of one run may differ in these."""
    build_environment: Mapping[str, str] = {}
    """Set in the workers that build, before they import anything."""
    builds_ignore_target: bool = False
    """Whether fingerprint, settings and sources alone decide a build, so that it can serve other targets."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abc.abstractmethod
    def prepare(self, jobs: Sequence[Job]) -> Sequence[Device]:
        """Check that the jobs can be built here, else raise `InputError`; return the devices at hand.

        It is called once on each machine, before any work. Under `build_only` it looks for no device.
        """

    def fingerprint(self, job: Job) -> Any:
        """JSON data on whatever else decides the build, such as the compiler's version and flags.

        The cache key already holds the target, its attributes, settings, derived values, needs and the
        content of its sources.
        """
        raise NotImplementedError

    def build(self, job: Job, folder: Path) -> Built:
        """Build into the empty `folder`, which is moved afterwards, perhaps to another machine."""
        raise NotImplementedError

    def run(self, job: Job, problem: Problem, folder: Path, device: Device) -> Verdict:
        """Run what `build` left in `folder`, without changing it. Build and run never share a process."""
        raise NotImplementedError

    def has_build(self, job: Job) -> bool:
        """Without a build, `run` gets an empty folder."""
        return True

    def has_run(self, job: Job) -> bool:
        """Without a run, building is all that is meant, and a plan of such jobs passes."""
        return True

    def can_reuse(self, job: Job) -> bool:
        """Whether the job, its fingerprint and `Built.inputs` are all that goes into its build."""
        return True

    def run_may_write(self, job: Job) -> bool:
        """Whether its run may change the build's folder. It then gets a copy, if others share the build."""
        return False

    def is_current(self, job: Job, folder: Path) -> bool:
        """A last check of a cached build, for inputs that are not files, such as variables that it read."""
        return True

    def units(self, jobs: Sequence[Job], builders: int, machines: int) -> Iterable[Unit]:
        """Group the jobs of one device.

        A unit runs on one machine. On a cluster, `prepare` is not called first.
        """
        return [Unit(((job,),)) for job in jobs]

    def build_unit(self, unit: Unit, folder: Path) -> Built:
        return self.build(unit.parts[0][0], folder)

    def sessions(self, jobs: Sequence[Job], runners: int) -> Iterable[Sequence[Job]]:
        """Group jobs of one unit that the same devices can run. `runners` sessions run at a time."""
        return [[job] for job in jobs]

    def run_session(self, jobs: Sequence[Job], folder: Path, device: Device) -> Iterator[Started | Ended]:
        """Report on each problem of each job, in any order.

        After a crash, a new worker gets the problems that have not ended. `Started` to `Ended` may take the
        job's `run_timeout`; any other wait, such as for the session to start, its `build_timeout`.
        """
        for job_place, job in enumerate(jobs):
            for problem_place, problem in enumerate(job.problems):
                yield Started(job_place, problem_place)
                yield Ended(job_place, problem_place, self.run(job, problem, folder, device))

    def choose_devices(self, job: Job, devices: Sequence[Device]) -> Sequence[Device]:
        """The devices that may run `job`. With none, it ends as `built`."""
        return [device for device in devices if device.arch == job.device]

    def warm_up(self, device: Device) -> None:  # noqa: B027  (optional)
        """Called in a GPU's worker while the first builds run, to get slow imports out of the way.

        An `InputError` says that the device cannot be used, and ends the run.
        """

    def list_cases(self, settings: Mapping[str, Any]) -> Listing:
        """For `collect`, in a driver of test suites. `settings` are the back end's."""
        raise InputError("its driver cannot list test cases")

    def further_sources(self, jobs: Sequence[Job]) -> Iterable[str]:
        """Files of the root that a cluster's workers need, beside the jobs' `sources`."""
        return ()

    def tool_versions(self) -> Mapping[str, str]:
        """The compilers and libraries that results record, by name. It is called after `prepare`."""
        return {}

    def code_under_test(self) -> Path:
        """The folder whose git commit the results record."""
        return self.context.root
