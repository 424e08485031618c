"""Run a plan, so that every target ends with exactly one result."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import re
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Protocol

from tqdm import tqdm

from ck_matrix.backends.protocol import Backend, Context
from ck_matrix.backends.registry import driver_of
from ck_matrix.errors import InputError
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Job
from ck_matrix.resolve.jobs import Work, make_jobs
from ck_matrix.resolve.targets import Resolver
from ck_matrix.run.journal import Journal
from ck_matrix.run.local import LocalPool
from ck_matrix.run.options import RunOptions
from ck_matrix.run.shards import shard_of
from ck_matrix.run.stopping import TIME_IS_UP, Stop, watching
from ck_matrix.run.verdicts import after_retry, against_known

__all__ = ["execute"]

_SECONDS_BETWEEN_LOG_LINES = 20
_SECONDS_FOR_A_SIGNAL = 0.5


class Pool(Protocol):
    def results(self, jobs: Sequence[Job]) -> Generator[list[Result], None, None]: ...

    def close(self) -> None: ...


def execute(
    resolver: Resolver,
    root: Path,
    plan: Plan,
    folder: Path,
    options: RunOptions,
    on_start: Callable[[], None] = lambda: None,
) -> Results:
    """Bad input is raised before `folder` is touched. `on_start` is called once the folder is ours."""
    stop = Stop(options.max_seconds)
    selection = resolver.matrix.selector(options.only)
    targets = shard_of(plan, selection, options.shard)
    if not plan.targets and getattr(resolver.matrix.tiers.get(plan.tier), "method", "") != "changed":
        raise InputError("the plan has no target")
    work = make_jobs(resolver, targets)
    if targets and not work.jobs:
        raise InputError(
            f"the matrix has none of these targets. {targets[0].id}: {work.outdated[targets[0].id]}"
        )
    limits = {name: value for name in ("build_timeout", "run_timeout") if (value := getattr(options, name))}
    jobs = [dataclasses.replace(job, **limits) for job in work.jobs] if limits else work.jobs
    context = Context(root.absolute(), dict(options.settings), plan.config, options.build_only)
    backend = driver_of(resolver.matrix.backends[resolver.backend])(context)

    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(contextlib.closing(_pool(backend, jobs, options)))
        stack.enter_context(watching(stop))
        run = _new_run(plan, str(selection), options, backend)
        journal = stack.enter_context(contextlib.closing(Journal(folder, run, options)))
        left = [job for job in jobs if job.target.id not in journal.results]
        if left and journal.results and journal.run.commit != run.commit:
            was, now = (own and own[:12] for own in (journal.run.commit, run.commit))
            raise InputError(
                f"this run began on commit {was}, and the code is now at {now}; go back or start anew"
            )
        if journal.results and options.progress:
            rest = (
                f"{len(left):,} of its {len(jobs):,} targets are left" if left else "it was already finished"
            )
            print(f"Going on with the {plan.tier} run of {plan.date}: {rest}.", file=sys.stderr)
        on_start()
        try:
            _attempt(pool, left, work, journal, stop, options)
            if options.rerun_failed:
                failed = {name for name, result in journal.results.items() if result.failed}
                _attempt(pool, [job for job in jobs if job.target.id in failed], work, journal, stop, options)
            if all(job.target.id in journal.results for job in jobs):
                journal.mark_ended()
        except OSError as error:
            stop.request(f"{error.filename}: {error.strerror}" if error.filename else str(error))

    unreached = any(job.target.id not in journal.results for job in jobs)
    reasons = [work.outdated.get(target.id, f"The run stopped first: {stop.reason}.") for target in targets]
    results = tuple(
        journal.results.get(target.id) or Result(target, "skipped", error=reason)
        for target, reason in zip(targets, reasons, strict=True)
    )
    return dataclasses.replace(journal.run, results=results, stopped=stop.reason if unreached else None)


def _pool(backend: Backend, jobs: Sequence[Job], options: RunOptions) -> Pool:
    if options.scheduler is None:
        return LocalPool(backend, jobs, options)
    try:
        from ck_matrix.run.cluster import ClusterPool
    except ModuleNotFoundError as error:
        message = f"--scheduler needs {error.name}: install ck-matrix with its `cluster` extra"
        raise InputError(f'{message} (in a clone, `pip install ".[cluster]"`)') from None
    return ClusterPool(backend, jobs, options)


def _new_run(plan: Plan, only: str, options: RunOptions, backend: Backend) -> Results:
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
        commit=_commit(backend.code_under_test()),
        only=only,
        shard=options.shard,
    )


def _commit(folder: Path) -> str | None:
    """None too for a folder that merely lies inside a repository, as an installed package may."""
    try:
        command = ["git", "-C", str(folder), "ls-tree", "HEAD", "."]
        if not subprocess.run(command, capture_output=True, check=True).stdout:
            return None
        return subprocess.run(
            [*command[:3], "rev-parse", "HEAD"], capture_output=True, text=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _attempt(
    pool: Pool, jobs: Sequence[Job], work: Work, journal: Journal, stop: Stop, options: RunOptions
) -> None:
    if not jobs or stop.reason:
        return
    pause = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
    failures = 0
    with (
        tqdm(
            total=len(jobs), unit="target", disable=not options.progress, mininterval=pause, maxinterval=60
        ) as bar,
        contextlib.closing(pool.results(jobs)) as batches,
    ):
        for arrived in batches:
            batch = _not_our_doing(arrived, stop)
            judged = [against_known(one, work.known_failures.get(one.target.id, ())) for one in batch]
            journal.add(after_retry(one, journal.results.get(one.target.id)) for one in judged)
            failures += sum(one.failed for one in judged)
            bar.set_postfix_str(f"{failures} failed" if failures else "", refresh=False)
            bar.update(len(batch))
            if stop.reason:
                break


def _not_our_doing(results: list[Result], stop: Stop) -> list[Result]:
    """A batch system signals every process of a job at once. What died of that has not failed."""
    if any(result.failed and re.search("SIGTERM|signal 15 ", result.error) for result in results):
        time.sleep(_SECONDS_FOR_A_SIGNAL)
    return [result for result in results if not result.failed or stop.reason in (None, TIME_IS_UP)]
