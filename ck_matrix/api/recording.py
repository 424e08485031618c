"""Take in results that another CI produced, so that they get history, triage and the page."""

from __future__ import annotations

import dataclasses
import datetime
import hashlib
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix import git
from ck_matrix.api.running import FinishedRun, publish, repeat_command
from ck_matrix.api.workspace import Workspace
from ck_matrix.backends.junit import CaseIndex, JunitCase, read_junit
from ck_matrix.backends.protocol import Device, Verdict
from ck_matrix.errors import InputError
from ck_matrix.files import file_digest
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import STATUSES, Result
from ck_matrix.model.targets import Problem, Target
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.ids import parse_target
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.resolve.suite import cases_by_target
from ck_matrix.resolve.targets import Resolver
from ck_matrix.run.execute import new_run
from ck_matrix.run.judging import against_known, result_of_run
from ck_matrix.run.options import RunOptions
from ck_matrix.sample.request import today

__all__ = ["RecordedElsewhere", "record"]


@dataclass(frozen=True, slots=True)
class RecordedElsewhere:
    reports: Sequence[Path]
    backend: str | None
    device: str | None
    commit: str | None
    tier: str
    date: datetime.date | None


def record(
    project: Workspace, source: RecordedElsewhere, out: Path | None, options: RunOptions
) -> FinishedRun:
    """Recording the same files again replaces their earlier record."""
    matrix, resolver = project.matrix, project.resolver(source.backend)
    tier, device = matrix.tier(source.tier), _device(matrix, source.device)
    commit = _commit(project, source.commit)
    cases = [case for path in source.reports for case in read_junit(path)]
    verdicts, unmatched, stale = _match(resolver, device, cases)
    advice = f"The saved list of cases is stale for {stale[0]}. Run `ck-matrix collect`." if stale else ""
    work = make_jobs(resolver, verdicts)
    if not work.jobs:
        example = f", such as {cases[0]}" if cases else ""
        nothing = f"none of the {len(cases):,} cases in these reports is a target of the matrix{example}"
        raise InputError(advice or nothing)
    for target in verdicts:
        if target.id in work.outdated:
            unmatched.append(JunitCase("", target.id, verdicts[target]))

    results = []
    for job in work.jobs:
        whole = dataclasses.replace(job, problems=(Problem({}),))  # a report does not tell its problems apart
        result = result_of_run(
            Result(job.target, "built", has_build=False), whole, {0: verdicts[job.target]}, device
        )
        results.append(against_known(result, work.known_failures.get(job.target.id, ())))
    if advice:
        results[0] = dataclasses.replace(results[0], run_objections=(advice,))
    date, targets = source.date or today(), tuple(result.target for result in results)
    plan = Plan(
        resolver.backend, tier.name, date.isoformat(), 0, tuple(matrix.axes), matrix.device_axis, targets
    )
    run = new_run(plan)
    identity = repr(
        [sorted(map(file_digest, source.reports)), resolver.backend, device.name, commit, plan.date]
    )
    run = dataclasses.replace(
        run,
        run_id=hashlib.sha256(identity.encode()).hexdigest()[:32],
        # Reports of earlier days take their place before today's in the history.
        started=min(run.started, f"{plan.date}T23:59:59.999+00:00"),
        results=tuple(results),
        commit=commit,
        arguments=repeat_command(project, plan, Path(), RunOptions()),
        required_devices=tier.verify,
        unmatched={str(case): case.verdict.status for case in unmatched},
    )
    if options.progress:
        print(f"{len(results):,} targets were found among {len(cases):,} cases.", file=sys.stderr)
    return publish(project, plan, run, out, options, is_latest=True)


def _device(matrix: Matrix, name: str | None) -> Device:
    if matrix.device_axis is None:
        return Device(name or "host", None)
    axis = matrix.axes[matrix.device_axis]
    if name is None:
        raise InputError(f"say where the tests ran, with --device: {', '.join(axis.values)}")
    return Device(axis.find(name), axis.find(name))


def _commit(project: Workspace, given: str | None) -> str | None:
    """A hash is taken at its word, since the commit may never have been fetched here."""
    if given is None:
        return git.head_of(project.root)
    found = git.find_commit(project.root, given) if git.head_of(project.root) else None
    if not found and not re.fullmatch(r"[0-9a-fA-F]{7,64}", given):
        raise InputError(f"--commit: {given!r} is neither a hash nor a ref of this repository")
    return found or given.lower()


def _match(
    resolver: Resolver, device: Device, cases: Sequence[JunitCase]
) -> tuple[dict[Target, Verdict], list[JunitCase], list[str]]:
    """The verdicts, the cases that are no target, and the functions whose saved cases are stale.

    A target that is in the reports twice gets the worse verdict, unless that one only skipped it.
    """
    matrix = resolver.matrix
    cells = [cell for cell in supported_cells(matrix) if cell.get(matrix.device_axis) in (None, device.arch)]
    targets = {case.key: target for target, case in cases_by_target(resolver, cells)}
    index = CaseIndex(matrix.cases(resolver.backend))
    saved = [index.find(case) for case in cases]
    # A name such as `shape2` is a place in a list. If the list has grown, it may now mean another value.
    known = {case.function for case, found in zip(cases, saved, strict=True) if found}
    stale = known & {case.function for case, found in zip(cases, saved, strict=True) if not found}

    verdicts: dict[Target, Verdict] = {}
    unmatched = []
    for case, found in zip(cases, saved, strict=True):
        target = targets.get(found.key) if found else _named_by_id(resolver, case.name)
        if target is None or case.function in stale:
            unmatched.append(case)
        elif target not in verdicts or _badness(case.verdict) > _badness(verdicts[target]):
            verdicts[target] = case.verdict
    return verdicts, unmatched, sorted(stale)


def _badness(verdict: Verdict) -> int:
    return -1 if verdict.status == "skipped" else STATUSES.index(verdict.status)


def _named_by_id(resolver: Resolver, name: str) -> Target | None:
    """Any back end's target can be recorded under its id."""
    try:
        return parse_target(resolver.matrix, name) if name.startswith(f"{resolver.backend}:") else None
    except InputError:
        return None
