"""Turn a session's reports into the results of a run, with the usual files, triage and history."""

from __future__ import annotations

import dataclasses
import datetime
import os
import shlex
from collections.abc import Mapping, Sequence

import pytest

from ck_matrix.api.running import publish
from ck_matrix.backends.devices import HOST
from ck_matrix.backends.protocol import Context
from ck_matrix.backends.pytest.backend import PytestBackend
from ck_matrix.backends.pytest.outcomes import verdict_of
from ck_matrix.model.results import Result, Results
from ck_matrix.plugin.choosing import Choice, Request
from ck_matrix.plugin.suite import SuiteMatrix
from ck_matrix.reports.terminal import group_lines
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.run.execute import new_run
from ck_matrix.run.judging import against_known, result_of_run
from ck_matrix.run.options import RunOptions
from ck_matrix.run.provenance import provenance_of

__all__ = ["report"]

Reports = Mapping[str, Sequence[pytest.TestReport]]


def report(
    request: Request,
    choice: Choice,
    reports: Reports,
    started: datetime.datetime,
    no_gpu: str,
    objections: list[str],
) -> tuple[list[str], list[str]]:
    """Lines for the terminal, and all the objections to the run."""
    assert choice.plan
    suite = SuiteMatrix(request.root, request.folder, choice.collected)
    run = _results(suite, choice, reports, no_gpu, objections)
    run = dataclasses.replace(run, started=started.isoformat(timespec="milliseconds"))
    if request.out is None:
        return [], list(dict.fromkeys([*objections, *run.objections]))

    project = suite.project
    backend = PytestBackend(Context(project.root))
    state = provenance_of(project.matrix, suite.backend, backend, backend.tool_versions())
    run = dataclasses.replace(run, commit=state.commit, uncommitted=state.uncommitted, code=state.code)
    # With no root, the history lies beside the reports, so that one folder is all that CI has to keep.
    has_place = suite.has_root or os.environ.get("CK_MATRIX_HISTORY")
    options = RunOptions(history_file=None if has_place else request.out / "history.sqlite")
    finished = publish(project, choice.plan, run, request.out, options, is_latest=suite.has_root)
    lines = [
        *group_lines(finished.findings),
        *finished.findings.changes(),
        f"The reports are in {request.out}",
    ]
    return lines, list(dict.fromkeys([*objections, *run.objections]))


def _results(
    suite: SuiteMatrix, choice: Choice, reports: Reports, no_gpu: str, objections: list[str]
) -> Results:
    assert choice.plan
    plan, device = choice.plan, HOST if no_gpu else suite.device
    work = make_jobs(suite.resolver, plan.targets)
    node_ids = dict(zip(choice.target_ids, choice.node_ids, strict=True))
    results = []
    for job in work.jobs:
        result = Result(job.target, "built", has_build=False)
        # After Ctrl-C, the case that was under way has only the report of its set-up.
        heard = reports.get(node_ids[job.target.id], ())
        if any(report.when != "setup" for report in heard):
            result = result_of_run(result, job, {0: verdict_of(heard)}, device)
            result = against_known(result, work.known_failures.get(job.target.id, ()))
        else:
            result = dataclasses.replace(
                result, status="skipped", error="pytest stopped first.", not_run_cause="stopped"
            )
        results.append(result)
    if results and objections:
        results[0] = dataclasses.replace(results[0], run_objections=tuple(objections))
    not_passed = [result.target.id for result in results if result.status != "passed"]
    is_partial = any(result.not_run_cause == "stopped" for result in results)
    tier = suite.project.matrix.tiers.get(plan.tier)
    return dataclasses.replace(
        new_run(plan),
        results=tuple(results),
        stopped="pytest stopped early" if is_partial else None,
        interrupted=is_partial,
        required_devices=tier.verify if tier else (),
        commands={name: shlex.join(["pytest", node_ids[name]]) for name in not_passed},
        claims_support=suite.has_root,
    )
