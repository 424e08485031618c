"""Run plans and join their shards, leaving a folder of reports."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import sys
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ck_matrix.api.history import history_path
from ck_matrix.api.workspace import Workspace
from ck_matrix.errors import InputError
from ck_matrix.model.plan import NAMED_TIER, Plan
from ck_matrix.model.results import Results
from ck_matrix.run.options import RunOptions

if TYPE_CHECKING:
    from ck_matrix.reports.findings import Findings

__all__ = ["latest_run", "load_run", "merge", "merge_with_findings", "run", "run_folder", "run_with_findings"]


def latest_run(project: Workspace) -> Path:
    """A link to the folder of the last run of a plan."""
    return project.home / "reports" / "runs" / "latest"


def run_folder(project: Workspace, plan: Plan, options: RunOptions) -> Path:
    """A new folder under `reports/runs/`, or to go on with a run, the last one of this plan."""
    shard = "-{}of{}".format(*options.shard) if options.shard else ""
    part = f"{plan.id} {project.matrix.selector(options.only)}"
    name = f"{plan.date}-{plan.backend}-{plan.tier}-{zlib.crc32(part.encode()):08x}{shard}".replace("/", "-")
    folders = (latest_run(project).with_name(f"{name}-{number}") for number in itertools.count(1))
    used = list(itertools.takewhile(Path.exists, folders))
    if used and (options.resume or options.rerun_failed):
        return used[-1]
    return latest_run(project).with_name(f"{name}-{len(used) + 1}")


def run(
    project: Workspace, plan: Plan, out: Path | str | None = None, options: RunOptions | None = None
) -> Results:
    """Build, run and judge a plan. `out` gets `plan.json`, the journal and the reports, however it ends."""
    return run_with_findings(project, plan, out, options or RunOptions()).results


def run_with_findings(
    project: Workspace, plan: Plan, out: Path | str | None, options: RunOptions
) -> Findings:
    from ck_matrix.api.reporting import report
    from ck_matrix.reports.write import remove_reports
    from ck_matrix.run.execute import execute

    folder = Path(out) if out else run_folder(project, plan, options)
    folder = folder.resolve() if folder.is_symlink() else folder  # it may be `latest`, which is about to move

    def on_start() -> None:
        remove_reports(folder)
        plan.save(folder / "plan.json")
        if plan.tier != NAMED_TIER:  # repeating one failure must not hide the night from `triage`
            _link(latest_run(project), folder)

    resolver, started = project.resolver_for(plan), time.monotonic()
    results = execute(resolver, project.root, plan, folder, options, on_start)
    seconds = None if options.resume or options.rerun_failed else time.monotonic() - started
    results = dataclasses.replace(results, arguments=_repeat_command(project, plan, folder, options))
    return report(resolver, plan, results, folder, _history(project, options), seconds)


def load_run(run: Path) -> tuple[Plan, Results]:
    """From a run's folder, or from its `results.json`."""
    results = Results.load(run)
    return Plan.load((run if run.is_dir() else run.parent) / "plan.json"), results


def merge(
    project: Workspace, parts: Sequence[Path | str], out: Path | str, options: RunOptions | None = None
) -> Results:
    """Join the folders of all the shards of one plan. In the history, the whole replaces its parts."""
    return merge_with_findings(project, parts, out, options or RunOptions()).results


def merge_with_findings(
    project: Workspace, parts: Sequence[Path | str], out: Path | str, options: RunOptions
) -> Findings:
    from ck_matrix.api.reporting import report
    from ck_matrix.run import shards

    if not parts:
        raise InputError("name the folder of each shard")
    plan, first = load_run(Path(parts[0]))
    loaded = [(str(parts[0]), first), *((str(part), Results.load(Path(part))) for part in parts[1:])]
    results, run_ids = shards.merge(plan, loaded), [part.run_id for _, part in loaded]
    plan.save(Path(out) / "plan.json")
    return report(
        project.resolver_for(plan), plan, results, Path(out), _history(project, options), parts=run_ids
    )


def _link(link: Path, folder: Path) -> None:
    with contextlib.suppress(OSError):  # the root may be read-only, and some file systems have no links
        link.parent.mkdir(parents=True, exist_ok=True)
        target = os.path.relpath(folder.resolve(), link.parent.resolve())
        if link.is_symlink():
            link.unlink()
        link.symlink_to(target)


def _history(project: Workspace, options: RunOptions) -> Path | None:
    return history_path(project, options.history_file) if options.record else None


def _repeat_command(project: Workspace, plan: Plan, folder: Path, options: RunOptions) -> tuple[str, ...]:
    """It names this Python, since `ck-matrix` is not on the user's PATH when nox installed it."""
    words = [_short(Path(sys.executable)), "-m", "ck_matrix", "run"]
    words += [_short(folder / "plan.json")] if plan.config else []
    words += [] if project.is_bundled or project.root == Path.cwd() else ["--root", _short(project.root)]
    words += [word for name, value in options.settings.items() for word in ("--set", f"{name}={value}")]
    for flag, seconds in [("--build-timeout", options.build_timeout), ("--timeout", options.run_timeout)]:
        words += [flag, f"{seconds:g}"] if seconds else []
    return (*words, *(["--build-only"] if options.build_only else []))


def _short(path: Path) -> str:
    path = path.absolute()
    return os.path.join(".", path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else str(path)  # noqa: PTH118
