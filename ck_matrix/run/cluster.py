"""Spread a run over the workers of a Dask scheduler."""

from __future__ import annotations

import asyncio
import contextlib
import pickle
import queue
import sys
import time
import uuid
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import dask.config
from distributed import Client, KilledWorker

from ck_matrix.backends.protocol import Backend, Unit
from ck_matrix.errors import InputError
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Job
from ck_matrix.run import remote
from ck_matrix.run.local import POLL_SECONDS, units_of
from ck_matrix.run.options import RunOptions
from ck_matrix.run.provenance import checkout_at

__all__ = ["ClusterPool"]

_TASKS_A_THREAD = 8
"""Few enough that finished builds do not pile up in the workers' memory."""
_SURVEY_SECONDS = 0.5


class ClusterPool:
    """Any worker builds. A target runs on one that has its device as a resource, else where it was built."""

    def __init__(self, backend: Backend, jobs: Sequence[Job], options: RunOptions) -> None:
        self._backend, self._options = backend, options
        self._arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
        """Futures that are done, and the results that sessions send ahead."""
        self._tools: Mapping[str, str] = {}
        self._patience = float(dask.config.get("ck-matrix.patience", 60))
        self._host = f"ck-matrix-{uuid.uuid4().hex}"
        self._last_seen: dict[str | None, float] = {}
        """When a worker last had each resource; None stands for any worker."""
        self._threads, self._machines, self._surveyed = 0, 0, 0.0
        self._told: set[str] = set()
        try:
            self._client: Any = Client(options.scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach the scheduler {options.scheduler}: {error}") from None
        try:
            self._enrol(backend, jobs)
        except BaseException:
            self.close()
            raise

    def _enrol(self, backend: Backend, jobs: Sequence[Job]) -> None:
        try:
            self._client.wait_for_workers(1, timeout=self._patience)
        except asyncio.TimeoutError:
            raise InputError(f"no worker joined {self._options.scheduler} in {self._patience:g} s") from None
        examples = list({job.target.cell: job for job in jobs}.values())
        sources = {}
        for name in set(backend.further_sources(examples)).union(*{job.sources for job in examples}):
            path = backend.context.root / name
            sources[name] = path.read_bytes(), path.stat().st_mode
        checkout = None
        with contextlib.suppress(InputError):  # only the workers may have one
            if backend.code_under_test() != backend.context.root:
                checkout = checkout_at(backend.code_under_test())
        host = remote.Host(type(backend), backend.context, examples, sources, self._options, checkout)
        self._client.register_plugin(remote.HostWatcher(self._client.id, self._host))
        self._client.register_plugin(host, name=self._host)
        self._client.subscribe_topic(self._host, lambda event: self._arrived.put(pickle.loads(event[1])))
        self._tools = self._client.submit(remote.check, self._host).result()

    def tool_versions(self) -> Mapping[str, str]:
        """Those of one worker."""
        return self._tools

    def results(self, jobs: Sequence[Job]) -> Generator[list[Result], None, None]:
        self._survey()
        waiting = deque(units_of(self._backend, jobs, max(self._threads, 1), max(self._machines, 1)))
        running: dict[Any, tuple[Unit, str | None]] = {}
        # A result may come twice: early from its session, then with its task, or from a task that is redone.
        expected = {job.target.id for job in jobs}
        while waiting or running:
            self._survey()
            for future, (unit, resource) in list(running.items()):
                if resource and not self._is_present(resource):
                    del running[future]
                    future.cancel()
                    waiting.appendleft(unit)
            while waiting and len(running) < self._threads * _TASKS_A_THREAD:
                unit = waiting.popleft()
                future, resource = self._submit(unit, priority=len(waiting))
                running[future] = unit, resource
                future.add_done_callback(self._arrived.put)
            fresh = [result for result in self._next_results(running) if result.target.id in expected]
            expected.difference_update(result.target.id for result in fresh)
            yield fresh

    def _next_results(self, running: dict[Any, tuple[Unit, str | None]]) -> list[Result]:
        try:
            item = self._arrived.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return []
        if isinstance(item, Result):
            return [item]
        if item not in running:
            return []
        if not item.done():  # its worker died, and Dask is running it again
            item.add_done_callback(self._arrived.put)
            return []
        unit, _ = running.pop(item)
        try:
            return list(item.result())
        except KilledWorker:
            error = "several Dask workers died while they held this target"
            return [Result(job.target, "crashed", error=error) for job in unit.jobs]

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone, or never have had the plugin
            self._client.unregister_worker_plugin(self._host)
        self._client.close()

    def _survey(self) -> None:
        now = time.monotonic()
        if now < self._surveyed + _SURVEY_SECONDS:
            return
        if self._client.status != "running":
            raise ConnectionError("the connection to the scheduler was lost")
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        self._threads, self._surveyed = sum(worker["nthreads"] for worker in workers), now
        self._machines = len(workers)
        self._last_seen.setdefault(None, now)
        for worker in workers:
            self._last_seen |= dict.fromkeys([None, *worker["resources"]], now)
        if not self._is_present(None):
            raise ConnectionError(f"the cluster has had no worker for {self._patience:g} s")

    def _is_present(self, resource: str | None) -> bool:
        return resource in self._last_seen and self._last_seen[resource] >= self._surveyed - self._patience

    def _submit(self, unit: Unit, priority: int) -> tuple[Any, str | None]:
        """The future of the unit's results, and the resource that it waits for."""
        how, device = {"pure": False, "priority": priority}, unit.parts[0][0].device
        if device and not self._options.build_only:
            if self._is_present(device):
                parcels = self._client.submit(remote.build_to_send, self._host, unit, **how)
                future = self._client.submit(
                    remote.run_parcels, self._host, parcels, resources={device: 1}, **how
                )
                return future, device
            if device not in self._told:
                self._told.add(device)
                message = f"No worker has the resource {device}, so its targets stay where they are built."
                print(message, file=sys.stderr)
        return self._client.submit(remote.build_and_run, self._host, unit, **how), None
