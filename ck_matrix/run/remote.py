"""What happens on a Dask worker. Sources and builds travel in messages, so no file system is shared."""

from __future__ import annotations

import dataclasses
import io
import multiprocessing
import shutil
import tarfile
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from ck_matrix.backends.protocol import Backend, Context
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Job
from ck_matrix.run.machine import Build, Machine
from ck_matrix.run.options import RunOptions

__all__ = ["Host", "HostWatcher", "Parcel", "build_and_run", "build_to_send", "check", "run_parcel"]


@dataclass(frozen=True, slots=True)
class Parcel:
    result: Result
    archive: bytes


class Host(WorkerPlugin):
    """Gives every worker, late ones too, a `Machine` with its own copy of the sources."""

    def __init__(
        self,
        driver: type[Backend],
        context: Context,
        jobs: Sequence[Job],
        sources: Mapping[str, tuple[bytes, int]],
        options: RunOptions,
    ) -> None:
        self.driver, self.context, self.jobs, self.sources, self.options = (
            driver,
            context,
            jobs,
            sources,
            options,
        )

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._machine: Machine | None = None
        self._root = Path(tempfile.mkdtemp(prefix="ck-matrix-", dir=worker.local_directory)).absolute()
        for name, (content, mode) in self.sources.items():
            (self._root / name).parent.mkdir(parents=True, exist_ok=True)
            (self._root / name).write_bytes(content)
            (self._root / name).chmod(mode)
        # A nanny starts its worker as a daemon, which may have no children. Ours die with it in any case.
        multiprocessing.current_process().daemon = False

    def machine(self) -> Machine:
        """Made in a task's thread: looking for GPUs would hold up the worker's event loop."""
        with self._lock:
            if self._machine is None:
                backend = self.driver(dataclasses.replace(self.context, root=self._root))
                self._machine = Machine(backend, self.jobs, self.options.cache, self.options.use_cache)
            return self._machine

    def teardown(self, worker: Any) -> None:
        if self._machine:
            self._machine.close()
        shutil.rmtree(self._root, ignore_errors=True)


class HostWatcher(SchedulerPlugin):
    """Takes a `Host` off the workers when its client has gone, since a killed client cannot."""

    def __init__(self, client: str, host: str) -> None:
        self.client, self.name = client, host

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


def _machine(host: str) -> Machine:
    machine: Machine = get_worker().plugins[host].machine()  # type: ignore[attr-defined]
    return machine


def check(host: str) -> None:
    _machine(host)


def _finish(machine: Machine, job: Job, build: Build) -> Result:
    return machine.finish(job, build, machine.reserve(job, build))


def build_and_run(host: str, job: Job) -> Result:
    machine = _machine(host)
    return _finish(machine, job, machine.build(job))


def build_to_send(host: str, job: Job) -> Parcel:
    machine = _machine(host)
    build, archive = machine.build(job), io.BytesIO()
    if build.result.status == "built":
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            tar.add(build.folder, ".")
    machine.release(build)
    return Parcel(build.result, archive.getvalue())


def run_parcel(host: str, job: Job, parcel: Parcel) -> Result:
    machine = _machine(host)
    folder = Path(tempfile.mkdtemp(prefix="build-", dir=machine.scratch))
    if parcel.archive:
        with tarfile.open(fileobj=io.BytesIO(parcel.archive)) as tar:
            tar.extractall(folder, filter="data")
    return _finish(machine, job, Build(parcel.result, folder))
