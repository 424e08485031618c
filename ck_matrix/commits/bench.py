"""Build some targets of one commit once, and run them as often as asked, in workers that stay warm."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy as shallow_copy
from typing import TypeVar

import psutil

from ck_matrix.backends.protocol import Context, Unit
from ck_matrix.backends.registry import driver_of
from ck_matrix.commits.copies import CommitCopy
from ck_matrix.commits.isolation import check_isolation, redirected_environment
from ck_matrix.errors import InputError
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Job
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.run.judging import against_known
from ck_matrix.run.local import POLL_SECONDS, units_of, usable_cores
from ck_matrix.run.machine import Build, Machine, Session
from ck_matrix.run.stopping import Stop

__all__ = ["Bench", "InterruptedRunError"]

T = TypeVar("T")


class InterruptedRunError(InputError):
    """A signal stopped the work, so nothing can be concluded from what was under way."""


class Bench(contextlib.ExitStack):
    """Making one checks the tools. `build` comes next, and then any number of calls of `run`."""

    def __init__(self, copy: CommitCopy, resolver: Resolver, plan: Plan, stop: Stop) -> None:
        super().__init__()
        matrix, options = resolver.matrix, copy.options
        self._stop = stop
        self._work = make_jobs(resolver, plan.targets)
        self._jobs = []
        for job in self._work.jobs:
            adjusted = dataclasses.replace(
                job,
                build_timeout=options.build_timeout or job.build_timeout,
                run_timeout=options.run_timeout or job.run_timeout,
                tries_every_problem=job.target.id in self._work.known_failures,
            )
            self._jobs.append(adjusted)

        entry = matrix.backends[resolver.backend]
        device_axis = matrix.axes[matrix.device_axis] if matrix.device_axis else None
        cases = matrix.cases(plan.backend)
        context = Context(copy.root, options.settings, plan.config, options.build_only, device_axis, cases)
        backend = driver_of(entry)(context)
        environment = redirected_environment(copy)
        for job in {job.target.cell.op: job for job in self._jobs}.values():  # an op has one set of settings
            check_isolation(copy, entry.driver, job, environment, backend.has_build(job))
        backend.build_environment = {**environment, **backend.build_environment}
        machine = self._machine = Machine(backend, self._jobs, options.cache, options.use_cache)
        # The driver chooses among its devices as it declared them, but their workers start redirected.
        self._dispatch = shallow_copy(machine).dispatch
        machine.devices = [
            dataclasses.replace(device, environment={**environment, **device.environment})
            for device in machine.devices
        ]
        self.callback(machine.close)

        by_memory = psutil.virtual_memory().available // max(backend.memory_per_build, 1)
        self._builders = options.jobs or max(1, min(usable_cores(), by_memory))
        self._threads = concurrent.futures.ThreadPoolExecutor(self._builders)
        # One more thread, in which a GPU's worker starts while the builds run.
        self._spare_thread = concurrent.futures.ThreadPoolExecutor(1)
        self.callback(self._spare_thread.shutdown, cancel_futures=True)
        self.callback(self._threads.shutdown, cancel_futures=True)
        self.callback(machine.stop)  # first on the way out, so that the threads end

        self._not_run: dict[str, Result] = {}
        self._sessions: list[tuple[Build, Session]] = []
        self._session_of: dict[str, int] = {}
        for target in plan.targets:
            if why := self._work.outdated.get(target.id):
                self._not_run[target.id] = Result(target, "skipped", error=why, not_run_cause="outdated")

    def build(self) -> None:
        machine = self._machine
        if machine.devices and machine.devices[0].exclusive:
            self._spare_thread.submit(machine.warm_up, 0)
        units = units_of(machine.backend, self._jobs, self._builders)
        for builds in self._in_threads(functools.partial(self._build, unit) for unit in units):
            for build in builds:
                finished, sessions = self._dispatch(build, 1)
                for result in finished:
                    self._not_run[result.target.id] = self._judged(result)
                for session in sessions:
                    for job in session.jobs:
                        self._session_of[job.target.id] = len(self._sessions)
                    self._sessions.append((build, session))

    def tool_versions(self) -> Mapping[str, str]:
        return self._machine.backend.tool_versions()

    def has_run(self, target_id: str) -> bool:
        """False where it did not build, or nothing here can run it. `run` then only says so again."""
        return target_id in self._session_of

    def batches(self, ids: Iterable[str]) -> list[list[str]]:
        """Those of the targets that can run, grouped by the call of the driver that runs them."""
        by_session: defaultdict[int, list[str]] = defaultdict(list)
        for target_id in filter(self.has_run, ids):
            by_session[self._session_of[target_id]].append(target_id)
        return list(by_session.values())

    def run(self, ids: Collection[str]) -> dict[str, Result]:
        """A result for each target. Batches on the processor run side by side, so time one at a time."""
        results = {target_id: self._not_run[target_id] for target_id in ids if not self.has_run(target_id)}
        for of_batch in self._in_threads(functools.partial(self._run, batch) for batch in self.batches(ids)):
            for result in of_batch:
                results[result.target.id] = self._judged(result)
        return results

    def _build(self, unit: Unit) -> list[Build]:
        return list(self._machine.build(unit))

    def _run(self, batch: Sequence[str]) -> list[Result]:
        build, session = self._sessions[self._session_of[batch[0]]]
        wanted = set(batch)
        jobs: list[Job] = [job for job in session.jobs if job.target.id in wanted]
        # Always the first device that will do, so that both sides of a comparison use the same one.
        return list(self._machine.run(build, jobs, session.places[0]))

    def _judged(self, result: Result) -> Result:
        return against_known(result, self._work.known_failures.get(result.target.id, ()))

    def _in_threads(self, tasks: Iterable[Callable[[], T]]) -> list[T]:
        """The main thread only waits, and so can answer a signal."""
        futures = [self._threads.submit(task) for task in tasks]
        while True:
            waiting = concurrent.futures.wait(futures, POLL_SECONDS).not_done
            if (reason := self._stop.reason) and reason.is_interruption:
                raise InterruptedRunError(f"stopped, because {reason.text}")
            if not waiting:
                return [future.result() for future in futures]
