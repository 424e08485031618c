"""Build and run single targets on this machine. The local pool and each Dask worker hold one `Machine`."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import os
import queue
import shutil
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.backends.protocol import Backend, Built, Verdict
from ck_matrix.model.results import Attempt, Result, Status, worst
from ck_matrix.model.targets import Job
from ck_matrix.run.cache import BuildCache, default_cache_folder
from ck_matrix.run.evidence import unmet
from ck_matrix.run.slot import Answer, Slot, StoppedError

__all__ = ["Build", "Machine"]

_ABANDONED_SECONDS = 7 * 24 * 3600
_WARM_UP_SECONDS = 120
_NEARLY_FULL_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Build:
    result: Result
    """The target's result if nothing more happens to it."""
    folder: Path


class Machine:
    """Its methods may be called from several threads."""

    def __init__(self, backend: Backend, jobs: Sequence[Job], cache: Path | None, use_cache: bool) -> None:
        self.backend = backend
        self.devices = backend.prepare(jobs)
        folder = (cache or default_cache_folder()).absolute()
        self.scratch = _new_scratch(folder / "scratch")
        sources = {name for job in jobs for name in job.sources}
        self._cache = BuildCache(folder if use_cache else self.scratch, backend.context.root, sources)
        self._idle: defaultdict[int | None, queue.LifoQueue[Slot]] = defaultdict(queue.LifoQueue)
        self._turns = {
            place: threading.Lock() for place, device in enumerate(self.devices) if device.exclusive
        }
        self._waiting: Counter[int | None] = Counter()
        self._slots: list[Slot] = []
        self._lock = threading.Lock()
        self._closed = False

    def build(self, job: Job) -> Build:
        key = self._cache.key(job, self.backend.fingerprint(job))
        result = Result(job.target, "built", build_id=key)
        if found := self._cache.find(key):
            folder, built = found
            result = dataclasses.replace(result, cached=True)
        else:
            folder, started_ns = Path(tempfile.mkdtemp(prefix="build-", dir=self.scratch)), time.time_ns()
            with self._slot(None) as slot:
                answer = slot.call(job.build_timeout, "build", job, folder)
                built = answer.value or Built(answer.error)
                if built.error and self.backend.failures_taint_builder:
                    slot.replace_worker()
            result = dataclasses.replace(result, build_seconds=answer.seconds)
            if built.error:
                self._stop_if_disk_is_full(built.error + answer.log)
                status: Status = "timed-out" if answer.timed_out else "build-failed"
                error = f"the build gave {built.error}" if answer.timed_out else built.error
                failed = dataclasses.replace(
                    result, status=status, error=error, log=answer.log, facts=built.facts
                )
                return Build(failed, folder)
            folder = self._cache.store(key, job, folder, built, started_ns)
        inputs = "" if folder.parent == self.scratch else folder.name[:8]
        result = dataclasses.replace(result, facts=built.facts, build_id=key + inputs)
        if error := unmet(job.expectations, built, folder):
            result = dataclasses.replace(result, status="build-failed", error=error)
        return Build(result, folder)

    def warm_up(self, place: int) -> None:
        with self._turns[place], self._slot(place) as slot:
            slot.call(_WARM_UP_SECONDS, "warm_up", self.devices[place])

    def reserve(self, job: Job, build: Build) -> int | None:
        """The place in `devices` of the least busy one that may run the build. `finish` must follow."""
        if build.result.status != "built" or self.backend.context.build_only:
            return None
        chosen = self.backend.choose_devices(job, self.devices)
        places = [place for place, device in enumerate(self.devices) if device in chosen]
        with self._lock:
            place = min(places, key=self._waiting.__getitem__, default=None)
            self._waiting[place] += 1
        return place

    def finish(self, job: Job, build: Build, place: int | None) -> Result:
        """Run the build on the reserved device, if there is one, and let go of both."""
        try:
            if place is not None:
                return self._run(job, build, place)
            why = (
                "--build-only was given" if self.backend.context.build_only else "nothing here could run them"
            )
            return (
                dataclasses.replace(build.result, not_run=why)
                if build.result.status == "built"
                else build.result
            )
        finally:
            with self._lock:
                self._waiting[place] -= place is not None
            self.release(build)

    def _run(self, job: Job, build: Build, place: int) -> Result:
        device = self.devices[place]
        runs, logs = [], []
        differences: dict[str, None] = {}
        with self._turns.get(place, contextlib.nullcontext()), self._slot(place) as slot:
            for problem in job.problems:
                answer = slot.call(job.run_timeout, "run", job, problem, build.folder, device)
                verdict = _verdict(answer)
                runs.append(
                    Attempt(problem.name, verdict.status, 1, verdict.error, answer.seconds, verdict.metrics)
                )
                differences |= dict.fromkeys(verdict.differences)
                if verdict.status != "passed":
                    self._stop_if_disk_is_full(verdict.error + answer.log)
                    logs.append((verdict.status, answer.log))
                if verdict.status in ("crashed", "timed-out"):
                    slot.replace_worker()
                    break
        status = worst(run.status for run in runs)
        return dataclasses.replace(
            build.result,
            status=status,
            ran_on=device.name,
            verified=status == "passed" and device.arch == job.device,
            error=next(run.error for run in runs if run.status == status),
            log=next((log for own, log in logs if own == status), ""),
            runs=tuple(runs),
            differences=tuple(differences),
        )

    def release(self, build: Build) -> None:
        self._cache.in_use.discard(build.folder)
        if build.folder.is_relative_to(self.scratch):
            shutil.rmtree(build.folder, ignore_errors=True)

    def stop(self) -> None:
        """Kill every worker. Calls under way raise `StoppedError`."""
        with self._lock:
            self._closed = True
        for slot in self._slots:
            slot.close()

    def close(self) -> None:
        self.stop()
        self._cache.prune()
        shutil.rmtree(self.scratch, ignore_errors=True)

    @contextlib.contextmanager
    def _slot(self, place: int | None) -> Iterator[Slot]:
        """A worker for the device at `place`, or with None one that builds."""
        with self._lock:
            if self._closed:
                raise StoppedError
            idle = self._idle[place]
            if idle.empty():
                environment = (
                    self.backend.build_environment if place is None else self.devices[place].environment
                )
                self._slots.append(Slot(self.backend, environment, self.scratch))
                idle.put(self._slots[-1])
            slot = idle.get()
        try:
            yield slot
        finally:
            idle.put(slot)

    def _stop_if_disk_is_full(self, output: str) -> None:
        """A full disk is no verdict on the target, and `--resume` must try it again."""
        message = os.strerror(errno.ENOSPC)
        folders = [self.scratch, *([Path(tempfile.gettempdir())] if message in output else [])]
        for folder in folders:
            if shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES * (256 if message in output else 1):
                raise OSError(errno.ENOSPC, message, str(folder))


def _verdict(answer: Answer) -> Verdict:
    verdict: Verdict = answer.value or Verdict("timed-out" if answer.timed_out else "crashed", answer.error)
    return verdict


def _new_scratch(parent: Path) -> Path:
    """It lies beside the cache, so that a finished build moves in with one rename."""
    parent.mkdir(parents=True, exist_ok=True)
    for folder in parent.iterdir():
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(folder)
    return Path(tempfile.mkdtemp(prefix="run-", dir=parent))
