"""Explain a run's failures."""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ck_matrix.api.running import find_run, load_run
from ck_matrix.api.workspace import Workspace
from ck_matrix.errors import InputError
from ck_matrix.model.plan import NAMED_TIER, Plan
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Target
from ck_matrix.run.execute import Execution
from ck_matrix.run.folder import RunFolder
from ck_matrix.run.options import RunOptions
from ck_matrix.triage import grouping
from ck_matrix.triage.groups import Group

__all__ = ["run_unrecorded", "triage"]


def triage(
    project: Workspace, run: Path | str | None, confirm: bool, most_runs: int | None, options: RunOptions
) -> list[Group]:
    plan, results = load_run(find_run(project, run))

    def run_targets(targets: Sequence[Target]) -> Sequence[Result]:
        named = dataclasses.replace(plan, tier=NAMED_TIER, targets=tuple(targets))
        answers = run_unrecorded(project, named, options.like(results.settings))
        if answers.partial:
            raise InputError(f"the confirming runs stopped, because {answers.stopped}")
        return answers.results

    resolver = project.resolver_for(plan)
    return grouping.triage(
        resolver, results.results, run_targets if confirm else None, most_runs or grouping.MOST_RUNS
    )


def run_unrecorded(project: Workspace, plan: Plan, options: RunOptions) -> Results:
    """A run that leaves no folder and no trace in the history."""
    with (
        tempfile.TemporaryDirectory(prefix="ck-matrix-") as scratch,
        Execution(project.resolver_for(plan), project.root, plan, options) as execution,
        contextlib.closing(RunFolder(Path(scratch))) as folder,
    ):
        return execution.run(execution.open(folder, resume=False))
