"""Run a plan, so that every target ends with exactly one result.

    with Execution(...) as execution:      the jobs are made, and the driver checks its tools
        journal = execution.open(folder)   a new journal, or the one to go on with
        results = execution.run(journal)   the pool builds and runs; results are judged and written down

Bad input is raised in the first step, before any folder is touched.
"""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import sys
import time
import uuid
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from tqdm import tqdm

from ck_matrix.backends.protocol import Backend, Context
from ck_matrix.backends.registry import driver_of
from ck_matrix.errors import InputError
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Job, Target
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.run.folder import RunFolder
from ck_matrix.run.journal import Journal, JournalHeader, read_header
from ck_matrix.run.judging import after_retry, against_known
from ck_matrix.run.local import LocalPool
from ck_matrix.run.options import RunOptions
from ck_matrix.run.provenance import is_still_at, provenance_of
from ck_matrix.run.shards import shard_of
from ck_matrix.run.stopping import STOP_SIGNALS, Stop, watching

__all__ = ["Execution", "new_run"]

_SECONDS_BETWEEN_LOG_LINES = 20
_SECONDS_FOR_A_SIGNAL = 0.5


class WorkerPool(Protocol):
    def tool_versions(self) -> Mapping[str, str]: ...

    def results(self, jobs: Sequence[Job]) -> Generator[list[Result], None, None]: ...

    def close(self) -> None: ...


def new_run(plan: Plan) -> Results:
    """A run of the plan that starts now, and has no result yet."""
    return Results(
        run_id=uuid.uuid4().hex,
        plan_id=plan.id,
        backend=plan.backend,
        tier=plan.tier,
        date=plan.date,
        started=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds"),
        axes=plan.axes,
        device_axis=plan.device_axis,
        results=(),
    )


class Execution(contextlib.ExitStack):
    def __init__(self, resolver: Resolver, root: Path, plan: Plan, options: RunOptions) -> None:
        super().__init__()
        matrix = self._matrix = resolver.matrix
        self._plan, self._options, self._stop = plan, options, Stop(options.max_seconds)
        self._selection, self._tier = matrix.selector(options.only), matrix.tiers.get(plan.tier)
        self._targets = shard_of(plan, self._selection, options.shard)
        if not plan.targets and not (self._tier and self._tier.method == "changed"):
            raise InputError("the plan has no target")
        self._work = make_jobs(resolver, self._targets)
        if self._targets and not self._work.jobs:
            first = self._targets[0].id
            raise InputError(f"the matrix has none of these targets. {first}: {self._work.outdated[first]}")
        self._jobs = list(map(self._adjusted, self._work.jobs))

        device_axis = matrix.axes[matrix.device_axis] if matrix.device_axis else None
        context = Context(
            root.absolute(),
            dict(options.settings),
            plan.config,
            options.build_only,
            device_axis,
            matrix.cases(plan.backend),
        )
        self._backend = driver_of(matrix.backends[resolver.backend])(context)
        self._pool = _pool(self._backend, self._jobs, options)
        self.callback(self._pool.close)
        self.enter_context(watching(self._stop))

    def open(self, folder: RunFolder, *, resume: bool) -> Journal:
        state = provenance_of(self._matrix, self._plan.backend, self._backend, self._pool.tool_versions())
        run = dataclasses.replace(
            new_run(self._plan),
            commit=state.commit,
            uncommitted=state.uncommitted,
            code=state.code,
            only=str(self._selection),
            shard=self._options.shard,
            settings=self._options.recorded,
            required_devices=self._tier.verify if self._tier else (),
        )
        journal = Journal.resume(folder, run) if resume else None
        if journal is None:
            return Journal.begin(folder, run, self._options.only)
        if not self._options.build_only:
            self._forget_what_may_run_now(journal, read_header(folder.path))
        if self._options.progress:
            left = len(self._left(journal))
            rest = (
                f"{left:,} of its {len(self._jobs):,} targets are left" if left else "it was already finished"
            )
            print(f"Going on with the {run.tier} run of {run.date}: {rest}.", file=sys.stderr)
        folder.remove_reports()
        return journal

    def run(self, journal: Journal) -> Results:
        try:
            self._attempt(self._left(journal), journal)
            if self._options.rerun_failed:
                failed = {name for name, result in journal.results.items() if result.failed}
                self._attempt([job for job in self._jobs if job.target.id in failed], journal)
            if not self._left(journal):
                journal.mark_ended()
        except OSError as error:
            self._stop.interrupt(f"{error.filename}: {error.strerror}" if error.filename else str(error))

        run, reason = journal.run, self._stop.reason if self._left(journal) else None
        if run.commit and not run.uncommitted:  # the code may have been edited while it was being tested
            run = dataclasses.replace(
                run, uncommitted=not is_still_at(run.commit, self._matrix, self._backend)
            )
        return dataclasses.replace(
            run,
            results=tuple(
                journal.results.get(target.id) or self._unreached(target) for target in self._targets
            ),
            stopped=reason.text if reason else None,
            interrupted=bool(reason and reason.is_interruption),
        )

    def _forget_what_may_run_now(self, journal: Journal, header: JournalHeader | None) -> None:
        """A target that was only built is not done, unless it still has nowhere to run."""
        causes = {"build-only"}
        has_moved = header and header.settings and header.settings.options != self._options.settings
        if has_moved or not any(result.was_executed for result in journal.results.values()):
            causes.add("no-device")  # other devices are named, or the lost ones may be back
        for result in list(journal.results.values()):
            if result.not_run_cause in causes:
                del journal.results[result.target.id]

    def _adjusted(self, job: Job) -> Job:
        options, is_known = self._options, job.target.id in self._work.known_failures
        if not (options.build_timeout or options.run_timeout or is_known):
            return job
        return dataclasses.replace(
            job,
            build_timeout=options.build_timeout or job.build_timeout,
            run_timeout=options.run_timeout or job.run_timeout,
            tries_every_problem=is_known,
        )

    def _left(self, journal: Journal) -> list[Job]:
        return [job for job in self._jobs if job.target.id not in journal.results]

    def _unreached(self, target: Target) -> Result:
        if target.id in self._work.outdated:
            return Result(target, "skipped", error=self._work.outdated[target.id], not_run_cause="outdated")
        why = self._stop.reason.text if self._stop.reason else ""
        return Result(target, "skipped", error=f"The run stopped first: {why}.", not_run_cause="stopped")

    def _attempt(self, jobs: Sequence[Job], journal: Journal) -> None:
        if not jobs or self._stop.reason:
            return
        pause = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
        bar = tqdm(
            total=len(jobs),
            unit="target",
            disable=not self._options.progress,
            mininterval=pause,
            maxinterval=60,
        )
        failures = 0
        with bar, contextlib.closing(self._pool.results(jobs)) as batches:
            for arrived in batches:
                judged = []
                for result in self._not_our_doing(arrived):
                    result = against_known(result, self._work.known_failures.get(result.target.id, ()))
                    judged.append(after_retry(result, journal.results.get(result.target.id)))
                journal.add(judged)
                failures += sum(result.failed for result in judged)
                bar.set_postfix_str(f"{failures} failed" if failures else "", refresh=False)
                bar.update(len(judged))
                if self._stop.reason:
                    break

    def _not_our_doing(self, results: list[Result]) -> list[Result]:
        """A batch system signals every process of a job at once. What died of that has not failed."""
        if any(result.ended_by_signal in STOP_SIGNALS for result in results):
            time.sleep(_SECONDS_FOR_A_SIGNAL)  # ours may be a moment behind
        if (reason := self._stop.reason) and reason.is_interruption:
            return [result for result in results if not result.failed]
        return results


def _pool(backend: Backend, jobs: Sequence[Job], options: RunOptions) -> WorkerPool:
    if options.scheduler is None:
        return LocalPool(backend, jobs, options)
    try:
        from ck_matrix.run.cluster import ClusterPool
    except ModuleNotFoundError as error:
        message = f"--scheduler needs {error.name}: install ck-matrix with its `cluster` extra"
        raise InputError(f'{message} (in a clone, `pip install ".[cluster]"`)') from None
    return ClusterPool(backend, jobs, options)
