"""What happens on a Dask worker. Sources and builds travel in messages, so no file system is shared."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import os
import pickle
import shutil
import tarfile
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from ck_matrix.backends.protocol import Backend, Context, Unit
from ck_matrix.errors import InputError
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Job
from ck_matrix.run.machine import Build, Machine
from ck_matrix.run.options import RunOptions
from ck_matrix.run.provenance import Checkout, checkout_at

__all__ = ["Host", "HostWatcher", "Parcel", "build_and_run", "build_to_send", "check", "run_parcels"]


@dataclass(frozen=True, slots=True)
class Parcel:
    """A build on its way to another worker."""

    build: Build
    archive: bytes


@dataclass
class Host(WorkerPlugin):
    """Gives every worker, late ones too, a `Machine` with its own copy of the sources."""

    driver: type[Backend]
    context: Context
    jobs: Sequence[Job]
    """One of each cell, for the driver's `prepare`."""
    sources: Mapping[str, tuple[bytes, int]]
    """The content and the mode of each file."""
    options: RunOptions
    checkout: Checkout | None
    """The state of the client's code under test, where that lies outside the root and so does not travel."""

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._machine: Machine | None = None
        self._busy: Counter[int] = Counter()
        self._root = Path(tempfile.mkdtemp(prefix="ck-matrix-", dir=worker.local_directory)).absolute()
        for name, (content, mode) in self.sources.items():
            (self._root / name).parent.mkdir(parents=True, exist_ok=True)
            (self._root / name).write_bytes(content)
            (self._root / name).chmod(mode)
            os.utime(self._root / name, (0, 0))  # so that none seems newer than another

    def machine(self) -> Machine:
        """Made in a task's thread: looking for GPUs would hold up the worker's event loop."""
        with self._lock:
            if self._machine is None:
                backend = self.driver(dataclasses.replace(self.context, root=self._root))
                if self.checkout and checkout_at(backend.code_under_test()) != self.checkout:
                    raise InputError(
                        f"a worker has other code in {backend.code_under_test()} than this machine"
                    )
                self._machine = Machine(backend, self.jobs, self.options.cache, self.options.use_cache)
            return self._machine

    @contextlib.contextmanager
    def least_busy(self, places: Sequence[int]) -> Iterator[int]:
        with self._lock:
            place = min(places, key=self._busy.__getitem__)
            self._busy[place] += 1
        try:
            yield place
        finally:
            with self._lock:
                self._busy[place] -= 1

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


def check(host: str) -> Mapping[str, str]:
    """Raise what is wrong with this worker, or else give its tools' versions."""
    return _machine(host).backend.tool_versions()


def build_and_run(host: str, unit: Unit) -> list[Result]:
    machine, results = _machine(host), []
    for build in machine.build(unit):
        results += _run(host, build)
    return results


def build_to_send(host: str, unit: Unit) -> list[Parcel]:
    machine, parcels = _machine(host), []
    for build in machine.build(unit):
        archive = io.BytesIO()
        if any(result.status == "built" for result in build.results.values()):
            with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
                tar.add(build.folder, ".")
        machine.release(build)
        parcels.append(Parcel(build, archive.getvalue()))
    return parcels


def run_parcels(host: str, parcels: Sequence[Parcel]) -> list[Result]:
    results = []
    for parcel in parcels:
        folder = _machine(host).new_folder()
        if parcel.archive:
            with tarfile.open(fileobj=io.BytesIO(parcel.archive)) as tar:
                tar.extractall(folder, filter="data")
        results += _run(host, dataclasses.replace(parcel.build, folder=folder))
    return results


def _run(host: str, build: Build) -> list[Result]:
    plugin: Host = get_worker().plugins[host]  # type: ignore[assignment]
    machine = plugin.machine()
    try:
        results, sessions = machine.dispatch(build, cpu_slots=1)
        for session in sessions:
            with plugin.least_busy(session.places) as place:
                for result in machine.run(build, session.jobs, place):
                    results.append(result)
                    if len(build.jobs) > 1:  # the task has far to go, and the journal should not wait for it
                        get_worker().log_event(host, pickle.dumps(result))
        return results
    finally:
        machine.release(build)
