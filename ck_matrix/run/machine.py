"""Build and run units of work on this machine. The local pool and each Dask worker hold one `Machine`."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import itertools
import logging
import os
import shutil
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.backends.protocol import Backend, Built, BuiltPart, Unit
from ck_matrix.errors import InputError
from ck_matrix.files import cache_folder
from ck_matrix.model.results import NotRunCause, Result, Status
from ck_matrix.model.targets import Job
from ck_matrix.run.cache import BuildCache
from ck_matrix.run.judging import result_of_run, unmet_expectations
from ck_matrix.run.session import run_session
from ck_matrix.run.slot import Slot, StoppedError
from ck_matrix.run.source_names import SourceNames

__all__ = ["Build", "Machine", "Session"]

_WARM_UP_SECONDS = 120
_NEARLY_FULL_BYTES = 1 << 20
_NOT_RUN: Mapping[NotRunCause, str] = {
    "build-only": "--build-only was given",
    "no-run-step": "they have nothing to run",
    "no-device": "nothing here could run them",
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Build:
    """One build, good or bad, and the jobs that it serves."""

    jobs: Sequence[Job]
    results: Mapping[str, Result]
    """By id, each target's result if nothing more happens to it."""
    folder: Path


@dataclass(frozen=True, slots=True)
class Session:
    """Built jobs that run in one call of the driver."""

    jobs: Sequence[Job]
    places: tuple[int, ...]
    """Those in `Machine.devices` of the devices that may run them."""


class Machine:
    """Its methods may be called from several threads."""

    def __init__(self, backend: Backend, jobs: Sequence[Job], cache: Path | None, use_cache: bool) -> None:
        self.backend = backend
        self.devices = backend.prepare(jobs)
        self._cache = _open_cache(backend, jobs, cache) if use_cache else None
        self.scratch = self._cache.scratch if self._cache else Path(tempfile.mkdtemp(prefix="ck-matrix-run-"))
        self._no_build = self.scratch / "empty"
        self._no_build.mkdir()
        self._source_names = SourceNames(backend)
        self._numbers = itertools.count()
        self._turns = {
            place: threading.Lock() for place, device in enumerate(self.devices) if device.exclusive
        }
        self._slots: list[Slot] = []
        self._idle: defaultdict[int | None, list[Slot]] = defaultdict(list)
        self._lock = threading.Lock()
        self._is_stopped = False
        self._unusable: InputError | None = None

    def build(self, unit: Unit) -> Iterator[Build]:
        """One build if all goes well. A unit that fails is halved until each failure is pinned on a part."""
        jobs = unit.jobs
        if not self.backend.has_build(jobs[0]):
            results = {job.target.id: Result(job.target, "built", has_build=False) for job in jobs}
            yield Build(jobs, results, self._no_build)
            return
        build, has_failed = self._build(unit)
        if not has_failed or len(unit.parts) == 1:
            yield build
            return
        self.release(build)
        middle = len(unit.parts) // 2
        yield from self.build(Unit(unit.parts[:middle]))
        yield from self.build(Unit(unit.parts[middle:]))

    def dispatch(self, build: Build, cpu_slots: int) -> tuple[list[Result], list[Session]]:
        """The results of the jobs that go no further here, and the sessions in which the others run."""
        finished = []
        runnable: defaultdict[tuple[int, ...], list[Job]] = defaultdict(list)
        for job in build.jobs:
            result = build.results[job.target.id]
            if result.status != "built":
                finished.append(result)
            elif self.backend.context.build_only:
                finished.append(_not_run(result, "build-only"))
            elif not self.backend.has_run(job):
                finished.append(_not_run(result, "no-run-step"))
            elif chosen := self.backend.choose_devices(job, self.devices):
                places = tuple(place for place, device in enumerate(self.devices) if device in chosen)
                runnable[places].append(job)
            else:
                finished.append(_not_run(result, "no-device"))
        sessions = []
        for places, jobs in runnable.items():
            runners = len(places) if places[0] in self._turns else cpu_slots
            sessions += [Session(group, places) for group in self.backend.sessions(jobs, runners)]
        return finished, sessions

    def run(self, build: Build, jobs: Sequence[Job], place: int) -> Iterator[Result]:
        """The results of a session, as they come."""
        if self._unusable:  # a device that did not open is no verdict on a target
            raise self._unusable
        device = self.devices[place]
        turn = self._turns.get(place, contextlib.nullcontext())
        with self._folder_to_run_in(build, jobs[0]) as folder, turn, self._slot(place) as slot:
            for job, verdicts in run_session(slot, jobs, folder, device):
                result = result_of_run(build.results[job.target.id], job, verdicts, device)
                if result.failed:
                    self._stop_if_disk_is_full(result.error + result.log)
                yield result

    def warm_up(self, place: int) -> None:
        with self._turns[place], self._slot(place) as slot:
            reply = slot.call(_WARM_UP_SECONDS, "warm_up", self.devices[place])
        if reply.is_input_error:
            self._unusable = InputError(reply.error)
            raise self._unusable

    def new_folder(self) -> Path:
        folder = self.scratch / f"build-{next(self._numbers)}"
        folder.mkdir()
        return folder

    def release(self, build: Build) -> None:
        """Let go of a build once all its sessions have run."""
        if self._cache:
            self._cache.in_use.discard(build.folder)
        if build.folder.parent == self.scratch and build.folder != self._no_build:
            shutil.rmtree(build.folder, ignore_errors=True)

    def stop(self) -> None:
        """Kill every worker. Calls under way raise `StoppedError`."""
        with self._lock:
            self._is_stopped = True
        for slot in self._slots:
            slot.stop()

    def close(self) -> None:
        self.stop()
        with self._lock:
            for idle in self._idle.values():
                while idle:
                    idle.pop().close()
        if self._cache:
            self._cache.prune()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _build(self, unit: Unit) -> tuple[Build, bool]:
        """The build, and whether it failed as a whole. Only one that the driver fully knows is cached."""
        jobs, key = unit.jobs, ""
        cache = self._cache if all(map(self.backend.can_reuse, jobs)) else None

        def is_current(entry: Path) -> bool:
            return all(self.backend.is_current(job, entry) for job in jobs)

        if cache:
            key = self._key(cache, unit)
            if found := cache.find(key, is_current):
                return self._judged(unit, *found, key + found[0].name[:8], seconds=None), False

        folder, started_ns = self.new_folder(), time.time_ns()
        with self._slot(None) as slot:
            slot.start()
            started = time.monotonic()
            timeout = sum(part[0].build_timeout for part in unit.parts)
            reply = slot.call(timeout, "build_unit", unit, folder)
            seconds = (time.monotonic() - started) / len(jobs)
            built = reply.value or Built(reply.error or "the driver gave no build", signal=reply.signal)
            if built.error and self.backend.failures_taint_builder:
                slot.replace_worker()
        if not built.error:
            inputs = tuple(name for name in built.inputs if not name.startswith(f"{folder}/"))
            if len(inputs) < len(built.inputs):
                built = dataclasses.replace(built, inputs=inputs, reads_generated=True)
            stored = cache.store(key, jobs, folder, built, started_ns, is_current) if cache else folder
            return self._judged(
                unit, stored, built, key if stored == folder else key + stored.name[:8], seconds
            ), False

        self._stop_if_disk_is_full(built.error + reply.log)
        status: Status = "timed-out" if reply.timed_out else "build-failed"
        error = f"the build gave {built.error}" if reply.timed_out else built.error
        results = {}
        for job in jobs:
            results[job.target.id] = Result(
                job.target,
                status,
                error=error,
                log=reply.log,
                facts=built.facts,
                build_seconds=seconds,
                build_id=key,
                ended_by_signal=built.signal,
            )
        return Build(jobs, results, folder), True

    def _key(self, cache: BuildCache, unit: Unit) -> str:
        if self.backend.builds_ignore_target:
            fingerprints = [self.backend.fingerprint(part[0]) for part in unit.parts]
            return cache.key_without_targets(unit.parts[0][0], fingerprints)
        return cache.key(unit.jobs, [self.backend.fingerprint(job) for job in unit.jobs])

    def _judged(self, unit: Unit, folder: Path, built: Built, build_id: str, seconds: float | None) -> Build:
        """A good build, held against each job's expectations. With no `seconds` it came from the cache."""
        results = {}
        files_read = self._source_names.file_set(built.inputs, built.reads_generated)
        built_parts = built.parts or [BuiltPart(built.assembly)] * len(unit.parts)
        for jobs, part in zip(unit.parts, built_parts, strict=True):
            evidence = dataclasses.replace(built, assembly=part.assembly)
            files_in_code = self._source_names.file_set(part.code_files)
            for job in jobs:
                error = unmet_expectations(job.expectations, evidence, folder) if job.expectations else ""
                results[job.target.id] = Result(
                    job.target,
                    "build-failed" if error else "built",
                    error=error,
                    facts=built.facts,
                    cached=seconds is None,
                    build_seconds=seconds or 0.0,
                    build_id=build_id,
                    files_read=files_read,
                    files_in_code=files_in_code,
                )
        return Build(unit.jobs, results, folder)

    @contextlib.contextmanager
    def _folder_to_run_in(self, build: Build, job: Job) -> Iterator[Path]:
        """What one target's run leaves in a shared build must not decide another's verdict."""
        if len(build.jobs) == 1 or not self.backend.run_may_write(job):
            yield build.folder
            return
        folder = self.new_folder()
        try:
            yield shutil.copytree(build.folder, folder, symlinks=True, dirs_exist_ok=True)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextlib.contextmanager
    def _slot(self, place: int | None) -> Iterator[Slot]:
        """A worker for the device at `place`, or with None one that builds."""
        with self._lock:
            if self._is_stopped:
                raise StoppedError
            if not self._idle[place]:
                variables = (
                    self.backend.build_environment if place is None else self.devices[place].environment
                )
                self._slots.append(Slot(self.backend, variables, self.scratch))
                self._idle[place].append(self._slots[-1])
            slot = self._idle[place].pop()  # the one used last, which is the warmest
        try:
            yield slot
        except BaseException:
            slot.replace_worker()  # it may be in the middle of a call
            raise
        finally:
            with self._lock:
                if self._is_stopped:
                    slot.close()
                else:
                    self._idle[place].append(slot)

    def _stop_if_disk_is_full(self, output: str) -> None:
        """A full disk is no verdict on the target, and `--resume` must try it again."""
        message = os.strerror(errno.ENOSPC)
        folders, least = [self.scratch], _NEARLY_FULL_BYTES
        if message in output:  # the tool has since removed what it had written, so more is free again
            folders, least = [self.scratch, Path(tempfile.gettempdir())], 256 * _NEARLY_FULL_BYTES
        for folder in folders:
            if shutil.disk_usage(folder).free < least:
                raise OSError(errno.ENOSPC, message, str(folder))


def _open_cache(backend: Backend, jobs: Sequence[Job], folder: Path | None) -> BuildCache | None:
    """None where no build could be reused, or the cache cannot be written: neither is a reason to stop."""
    reusable = [job for job in jobs if backend.has_build(job) and backend.can_reuse(job)]
    if not reusable:
        return None
    sources = set().union(*{job.sources for job in reusable})
    try:
        return BuildCache(folder or cache_folder(), backend.context.root, sources)
    except OSError as error:
        _log.warning("The build cache is not used: %s: %s", error.filename, error.strerror)
        return None


def _not_run(result: Result, cause: NotRunCause) -> Result:
    return dataclasses.replace(result, not_run=_NOT_RUN[cause], not_run_cause=cause)
