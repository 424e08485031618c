"""Spread a run over the workers of a Dask scheduler."""

from __future__ import annotations

import asyncio
import contextlib
import queue
import sys
import time
import uuid
from collections import deque
from collections.abc import Generator, Sequence
from typing import Any

import dask.config
from distributed import Client, KilledWorker

from ck_matrix.backends.protocol import Backend
from ck_matrix.errors import InputError
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Job
from ck_matrix.run import remote
from ck_matrix.run.local import POLL_SECONDS
from ck_matrix.run.options import RunOptions

__all__ = ["ClusterPool"]

_TASKS_A_THREAD = 8
"""Few enough that finished builds do not pile up in the workers' memory."""
_SURVEY_SECONDS = 0.5


class ClusterPool:
    """Any worker builds. A target runs on one that has its device as a resource, else where it was built."""

    def __init__(self, backend: Backend, jobs: Sequence[Job], options: RunOptions) -> None:
        self._options = options
        self._patience = float(dask.config.get("ck-matrix.patience", 60))
        self._host = f"ck-matrix-{uuid.uuid4().hex}"
        self._last_seen: dict[str | None, float] = {}
        """When a worker last had each resource; None stands for any worker."""
        self._threads, self._surveyed = 0, 0.0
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
        paths = {name: backend.context.root / name for job in jobs for name in job.sources}
        sources = {name: (path.read_bytes(), path.stat().st_mode) for name, path in paths.items()}
        examples = list({job.target.cell: job for job in jobs}.values())
        host = remote.Host(type(backend), backend.context, examples, sources, self._options)
        self._client.register_plugin(remote.HostWatcher(self._client.id, self._host))
        self._client.register_plugin(host, name=self._host)
        self._client.submit(remote.check, self._host).result()

    def results(self, jobs: Sequence[Job]) -> Generator[list[Result], None, None]:
        waiting = deque(jobs)
        running: dict[Any, tuple[Job, str | None]] = {}
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        while waiting or running:
            self._survey()
            for future, (job, resource) in list(running.items()):
                if resource and not self._is_present(resource):
                    del running[future]
                    future.cancel()
                    waiting.appendleft(job)
            while waiting and len(running) < self._threads * _TASKS_A_THREAD:
                job = waiting.popleft()
                future, resource = self._submit(job, len(waiting))
                running[future] = job, resource
                future.add_done_callback(done.put)
            finished = []
            with contextlib.suppress(queue.Empty):
                finished.append(done.get(timeout=POLL_SECONDS))
            if (
                finished
                and finished[0] in running
                and finished[0].status != "finished"
                and not finished[0].done()
            ):
                finished[0].add_done_callback(done.put)  # its worker died, and Dask is running it again
                finished = []
            yield [self._result(future, running.pop(future)[0]) for future in finished if future in running]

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
        self._last_seen.setdefault(None, now)
        for worker in workers:
            self._last_seen |= dict.fromkeys([None, *worker["resources"]], now)
        if not self._is_present(None):
            raise ConnectionError(f"the cluster has had no worker for {self._patience:g} s")

    def _is_present(self, resource: str | None) -> bool:
        return resource in self._last_seen and self._last_seen[resource] >= self._surveyed - self._patience

    def _submit(self, job: Job, priority: int) -> tuple[Any, str | None]:
        how = {"pure": False, "priority": priority}
        if job.device and not self._options.build_only:
            if self._is_present(job.device):
                parcel = self._client.submit(remote.build_to_send, self._host, job, **how)
                needs = {job.device: 1}
                return self._client.submit(
                    remote.run_parcel, self._host, job, parcel, resources=needs, **how
                ), job.device
            if job.device not in self._told:
                self._told.add(job.device)
                message = (
                    f"No worker has the resource {job.device}, so its targets stay where they are built."
                )
                print(message, file=sys.stderr)
        return self._client.submit(remote.build_and_run, self._host, job, **how), None

    def _result(self, future: Any, job: Job) -> Result:
        try:
            result: Result = future.result()
        except KilledWorker:
            return Result(
                job.target, "crashed", error="several Dask workers died while they held this target"
            )
        return result
