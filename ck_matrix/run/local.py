"""Keep this machine's cores and GPUs busy. It opens no port."""

from __future__ import annotations

import contextlib
import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import loky
import psutil

from ck_matrix.backends.protocol import Backend
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Job
from ck_matrix.run.machine import Build, Machine
from ck_matrix.run.options import RunOptions

__all__ = ["POLL_SECONDS", "LocalPool"]

POLL_SECONDS = 0.1


def _parallel_builds(backend: Backend) -> int:
    by_memory = psutil.virtual_memory().available // max(backend.memory_per_build, 1)
    return int(max(1, min(loky.cpu_count(), by_memory)))


class LocalPool:
    """A thread for each build and one for each GPU, so that targets run while others still compile."""

    def __init__(self, backend: Backend, jobs: Sequence[Job], options: RunOptions) -> None:
        self._machine = Machine(backend, jobs, options.cache, options.use_cache)
        self._builders = ThreadPoolExecutor(options.jobs or _parallel_builds(backend))
        self._runners: dict[int | None, ThreadPoolExecutor] = {
            place: ThreadPoolExecutor(1) for place, own in enumerate(self._machine.devices) if own.exclusive
        }
        self._done: queue.SimpleQueue[Result | Exception] = queue.SimpleQueue()

    def results(self, jobs: Sequence[Job]) -> Generator[list[Result], None, None]:
        """The results as they arrive. An empty list comes now and then, as a chance to stop."""
        for place, runner in self._runners.items():
            runner.submit(self._reporting, self._machine.warm_up, place)
        for job in jobs:
            self._builders.submit(self._reporting, self._build, job)
        left = len(jobs)
        while left:
            batch = []
            with contextlib.suppress(queue.Empty):
                batch.append(self._done.get(timeout=POLL_SECONDS))
                while True:
                    batch.append(self._done.get_nowait())
            left -= len(batch)
            yield [item for item in batch if isinstance(item, Result)]
            if error := next((item for item in batch if isinstance(item, Exception)), None):
                raise error

    def close(self) -> None:
        pools = [self._builders, *self._runners.values()]
        for pool in pools:
            pool.shutdown(wait=False, cancel_futures=True)
        self._machine.stop()
        for pool in pools:
            pool.shutdown()
        self._machine.close()

    def _reporting(self, step: Callable[..., None], *arguments: Any) -> None:
        try:
            step(*arguments)
        except Exception as error:  # noqa: BLE001  (it is raised again in the caller's thread)
            self._done.put(error)

    def _build(self, job: Job) -> None:
        build = self._machine.build(job)
        place = self._machine.reserve(job, build)
        if place in self._runners:
            self._runners[place].submit(self._reporting, self._finish, job, build, place)
        else:
            self._finish(job, build, place)

    def _finish(self, job: Job, build: Build, place: int | None) -> None:
        self._done.put(self._machine.finish(job, build, place))
