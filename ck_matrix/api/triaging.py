"""Explain a run's failures."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ck_matrix.api.running import latest_run, load_run
from ck_matrix.api.workspace import Workspace
from ck_matrix.errors import InputError
from ck_matrix.model.plan import NAMED_TIER
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Target
from ck_matrix.run.options import RunOptions

if TYPE_CHECKING:
    from ck_matrix.triage.groups import Group

__all__ = ["find_run", "triage"]


def find_run(project: Workspace, run: Path | str | None) -> Path:
    if run is None and not latest_run(project).exists():
        raise InputError(f"there is no run in {latest_run(project).parent}; name a run's folder")
    return Path(run or latest_run(project).resolve())


def triage(
    project: Workspace,
    run: Path | str | None = None,
    *,
    confirm: bool = False,
    most_runs: int | None = None,
    options: RunOptions | None = None,
) -> list[Group]:
    """Group the failures of a run's folder, or of the last run.

    To `confirm`, neighbours run unrecorded, with the run's own settings unless `options` give others.
    """
    from ck_matrix.run.execute import execute
    from ck_matrix.triage import grouping

    plan, results = load_run(find_run(project, run))
    resolver, chosen = project.resolver_for(plan), _like_the_run(results, options or RunOptions())

    def run_targets(targets: Sequence[Target]) -> Sequence[Result]:
        with tempfile.TemporaryDirectory(prefix="ck-matrix-triage-") as folder:
            own = dataclasses.replace(plan, tier=NAMED_TIER, targets=tuple(targets))
            answers = execute(resolver, project.root, own, Path(folder), chosen)
        if answers.partial:
            raise InputError(f"the confirming runs stopped, because {answers.stopped}")
        return answers.results

    return grouping.triage(
        resolver, results.results, run_targets if confirm else None, most_runs or grouping.MOST_RUNS
    )


def _like_the_run(results: Results, given: RunOptions) -> RunOptions:
    """The command that repeats a target holds the settings that decide its result."""
    pairs = list(zip(results.arguments, results.arguments[1:], strict=False))
    settings = dict(value.partition("=")[::2] for flag, value in pairs if flag == "--set")
    limits = {flag: float(value) for flag, value in pairs if flag in ("--build-timeout", "--timeout")}
    return dataclasses.replace(
        given,
        settings=settings | dict(given.settings),
        build_only=given.build_only or "--build-only" in results.arguments,
        build_timeout=given.build_timeout or limits.get("--build-timeout"),
        run_timeout=given.run_timeout or limits.get("--timeout"),
    )
