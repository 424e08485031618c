"""Run plans and join their shards, leaving a folder of reports."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ck_matrix.api.workspace import Workspace
from ck_matrix.errors import InputError
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.run.options import RunOptions

__all__ = ["latest_run", "merge", "run", "run_folder"]


def latest_run(project: Workspace) -> Path:
    """A link to the folder of the last run that was given none."""
    return project.home / "reports" / "runs" / "latest"


def run_folder(project: Workspace, plan: Plan, options: RunOptions) -> Path:
    """A new folder under `reports/runs/`, or to go on with a run, the last one of this plan."""
    shard = "-{}of{}".format(*options.shard) if options.shard else ""
    name = f"{plan.date}-{plan.backend}-{plan.tier}-{plan.id[:6]}{shard}".replace("/", "-")
    folders = (latest_run(project).with_name(f"{name}-{number}") for number in itertools.count(1))
    used = list(itertools.takewhile(Path.exists, folders))
    if used and (options.resume or options.rerun_failed):
        return used[-1]
    return latest_run(project).with_name(f"{name}-{len(used) + 1}")


def run(
    project: Workspace, plan: Plan, out: Path | str | None = None, options: RunOptions | None = None
) -> Results:
    """Build, run and judge a plan. `out` gets `plan.json`, the journal and the reports, for a partial run too."""
    from ck_matrix.reports.write import remove_reports, write_reports
    from ck_matrix.run.execute import execute

    options = options or RunOptions()
    folder = Path(out) if out else run_folder(project, plan, options)

    def on_start() -> None:
        remove_reports(folder)
        plan.save(folder / "plan.json")
        if folder.absolute().parent == latest_run(project).parent and folder.name != "latest":
            with contextlib.suppress(OSError):  # some file systems have no links
                latest_run(project).unlink(missing_ok=True)
                latest_run(project).symlink_to(folder.name)

    results = execute(project.resolver_for(plan), project.root, plan, folder, options, on_start)
    results = dataclasses.replace(results, arguments=_repeat_command(project, plan, folder, options))
    write_reports(project.matrix, plan, results, folder)
    return results


def merge(project: Workspace, parts: Sequence[Path | str], out: Path | str) -> Results:
    """Join the folders of all the shards of one plan."""
    from ck_matrix.reports.write import write_reports
    from ck_matrix.run import shards

    if not parts:
        raise InputError("name the folder of each shard")
    first = Path(parts[0])
    loaded = [(str(part), Results.load(Path(part))) for part in parts]
    plan = Plan.load((first if first.is_dir() else first.parent) / "plan.json")
    results = shards.merge(plan, loaded)
    plan.save(Path(out) / "plan.json")
    write_reports(project.matrix, plan, results, Path(out))
    return results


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
