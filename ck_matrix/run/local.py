"""Keep this machine's cores and GPUs busy. It opens no port."""

from __future__ import annotations

import contextlib
import functools
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path

import psutil

from ck_matrix.backends.protocol import Backend, Unit
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Job
from ck_matrix.run.machine import Build, Machine, Session
from ck_matrix.run.options import RunOptions

__all__ = ["POLL_SECONDS", "LocalPool", "units_of", "usable_cores"]

POLL_SECONDS = 0.1
_GATHER_SECONDS = 0.01
"""Results that come in a rush are passed on together, since each batch costs a sync of the journal."""

Lane = int | None
"""The place of a GPU among the machine's devices, or None for the processor."""
Task = Callable[[Lane], None]


def usable_cores() -> int:
    """Those that this process may use, within its container's quota."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups 2 and 1
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(
                int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names).split()
            )
            cores = min(cores, -(-quota // period)) if quota > 0 else cores
    return cores


def units_of(backend: Backend, jobs: Sequence[Job], builders: int, machines: int = 1) -> list[Unit]:
    """In the order of their first jobs, so that a run which is cut short is still a fair sample."""
    by_device: defaultdict[str | None, list[Job]] = defaultdict(list)
    for job in jobs:
        by_device[job.device].append(job)
    units: list[Unit] = []
    for group in by_device.values():
        units += backend.units(group, builders, machines)
    places = {job.target.id: place for place, job in enumerate(jobs)}
    return sorted(units, key=lambda unit: min(places[job.target.id] for job in unit.jobs))


class LocalPool:
    """A thread for each build and one for each GPU, so that targets run while others still compile."""

    def __init__(self, backend: Backend, jobs: Sequence[Job], options: RunOptions) -> None:
        self._machine = Machine(backend, jobs, options.cache, options.use_cache)
        by_memory = psutil.virtual_memory().available // max(backend.memory_per_build, 1)
        self._builders = options.jobs or max(1, min(usable_cores(), by_memory))
        self._gpus = [place for place, device in enumerate(self._machine.devices) if device.exclusive]
        self._threads: list[threading.Thread] = []
        self._tasks: defaultdict[frozenset[Lane], deque[Task]] = defaultdict(deque)
        """What waits, by the lanes that may take it."""
        self._has_changed = threading.Condition()
        self._is_closed = False
        self._done: queue.SimpleQueue[Result | Exception] = queue.SimpleQueue()

    def tool_versions(self) -> Mapping[str, str]:
        return self._machine.backend.tool_versions()

    def results(self, jobs: Sequence[Job]) -> Generator[list[Result], None, None]:
        """The results as they arrive. An empty list comes now and then, as a chance to stop."""
        for unit in units_of(self._machine.backend, jobs, self._builders):
            self._add({None}, functools.partial(self._build, unit))
        if not self._threads:
            for place in self._gpus:
                self._add({place}, lambda lane: self._machine.warm_up(lane or 0))
            for lane in [*self._gpus, *[None] * self._builders]:
                self._threads.append(threading.Thread(target=self._work, args=[lane], daemon=True))
                self._threads[-1].start()
        left, pause = len(jobs), threading.Event()
        while left:
            arrived = []
            with contextlib.suppress(queue.Empty):
                arrived.append(self._done.get(timeout=POLL_SECONDS))
                pause.wait(_GATHER_SECONDS if left > 1 else 0)
                while True:
                    arrived.append(self._done.get_nowait())
            left -= len(arrived)
            yield [item for item in arrived if isinstance(item, Result)]
            for item in arrived:
                if isinstance(item, Exception):
                    raise item

    def close(self) -> None:
        with self._has_changed:
            self._is_closed = True
            self._has_changed.notify_all()
        self._machine.stop()
        for thread in self._threads:
            thread.join()
        self._machine.close()

    def _add(self, lanes: set[Lane], task: Task, *, is_urgent: bool = False) -> None:
        with self._has_changed:
            waiting = self._tasks[frozenset(lanes)]
            waiting.appendleft(task) if is_urgent else waiting.append(task)
            self._has_changed.notify_all()

    def _work(self, lane: Lane) -> None:
        while task := self._take(lane):
            try:
                task(lane)
            except Exception as error:  # noqa: BLE001  (it is raised again in the caller's thread)
                self._done.put(error)

    def _take(self, lane: Lane) -> Task | None:
        with self._has_changed:
            while not self._is_closed:
                for lanes, waiting in self._tasks.items():
                    if waiting and lane in lanes:
                        # It goes to the back, so that the lists take turns.
                        self._tasks[lanes] = self._tasks.pop(lanes)
                        return waiting.popleft()
                self._has_changed.wait()
        return None

    def _build(self, unit: Unit, _: Lane) -> None:
        for build in self._machine.build(unit):
            finished, sessions = self._machine.dispatch(build, self._builders)
            for result in finished:
                self._done.put(result)
            if not sessions:
                self._machine.release(build)
            unfinished = list(sessions)
            on_processor = []
            for session in sessions:
                task = functools.partial(self._run, build, session, unfinished)
                if gpus := set(session.places).intersection(self._gpus):
                    self._add({*gpus}, task)
                else:
                    on_processor.append(task)
            # These share the builders' threads, and go before further builds so that no folders pile up.
            for task in reversed(on_processor):
                self._add({None}, task, is_urgent=True)

    def _run(self, build: Build, session: Session, unfinished: list[Session], lane: Lane) -> None:
        for result in self._machine.run(build, session.jobs, session.places[0] if lane is None else lane):
            self._done.put(result)
        with self._has_changed:
            unfinished.pop()
            is_last = not unfinished
        if is_last:
            self._machine.release(build)
