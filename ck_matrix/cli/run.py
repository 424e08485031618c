"""`run` and `merge`."""

from __future__ import annotations

import dataclasses
import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ck_matrix.cli.driver_options import driver_options, take_driver_options
from ck_matrix.cli.history import history_file_option
from ck_matrix.cli.options import DURATION, PATH, Command, filters, pairs, pass_project, stack

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.model.plan import Plan
    from ck_matrix.reports.findings import Findings
    from ck_matrix.run.options import RunOptions

__all__ = ["building_options", "merge", "run", "run_and_report", "running_options"]


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text or "")
    if text is not None and not (match and 1 <= int(match[1]) <= int(match[2])):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N")
    return (int(match[1]), int(match[2])) if match else None


def _as_options(command: Command) -> Command:
    """The command gets whichever of the flags below it has as `options`, a `RunOptions`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, set_: tuple[str, ...] = (), **given: Any) -> Any:
        from ck_matrix.run.options import RunOptions

        if 0 in (given.get("build_timeout"), given.get("run_timeout")):
            raise click.UsageError("a time-out must be longer than 0")
        settings = dict(pairs(set_, "--set")) | take_driver_options(given)
        own = {name: given.pop(name) for name in RunOptions.__match_args__ if name in given}
        return command(*arguments, options=RunOptions(settings, progress=True, **own), **given)

    return gathered


_building = stack(
    click.option("--build-only", is_flag=True, help="Build, and run nothing."),
    click.option(
        "-j", "--jobs", type=click.IntRange(1), help="Parallel builds; by cores and memory unless given."
    ),
    driver_options,
    click.option("--set", "set_", multiple=True, metavar="NAME=VALUE", help="An option of the back end."),
    click.option("--build-timeout", type=DURATION, help="The limit for one build, in place of the matrix's."),
    click.option("--timeout", "run_timeout", type=DURATION, help="The same for running one problem."),
    click.option("--cache", type=PATH, help="The build cache's folder; or set CK_MATRIX_CACHE."),
    click.option(
        "--no-cache", "use_cache", is_flag=True, flag_value=False, default=True, help="Build everything anew."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
)
_recording = stack(
    history_file_option,
    click.option(
        "--no-record",
        "record",
        is_flag=True,
        flag_value=False,
        default=True,
        help="Keep it out of the history.",
    ),
)
building_options = stack(_building, _as_options)
running_options = stack(
    click.option("--out", type=PATH, help="The run's folder; a new one under reports/runs/ unless given."),
    _building,
    click.option("--resume", is_flag=True, help="Finish a run, repeating nothing that it finished."),
    click.option("--rerun-failed", is_flag=True, help="Finish a run, then try each of its failures again."),
    click.option("--max-time", "max_seconds", type=DURATION, help="Stop after this long, such as 90m."),
    click.option("--shard", callback=_shard, metavar="I/N", help="Run only part I of N."),
    _recording,
    _as_options,
)


def run_and_report(project: Project, plan: Plan, out: Path | None, options: RunOptions) -> None:
    from ck_matrix.api.running import run_folder, run_with_findings

    folder = out or run_folder(project, plan, options)
    _report(run_with_findings(project, plan, folder, options), folder)


def _report(findings: Findings, folder: Path) -> None:
    from ck_matrix.reports.terminal import terminal_report
    from ck_matrix.run.stopping import TIME_IS_UP

    results = findings.results
    click.echo(terminal_report(findings))
    click.echo(f"The reports are in {folder}", err=True)
    if results.partial:
        click.echo(f"To finish it, repeat the command with --out {folder} --resume", err=True)
    was_cut_off = results.partial and TIME_IS_UP not in str(results.stopped)
    # A pull request that affects nothing has an empty plan, and a small plan may leave a shard empty.
    if results.results and (was_cut_off or not results.ok):
        raise SystemExit(1)


@click.command()
@click.argument("plan_file", metavar="[PLAN]", type=PATH, required=False)
@click.option("--target", "ids", multiple=True, metavar="ID", help="Run only this target. It needs no plan.")
@filters
@running_options
@pass_project
def run(
    project: Project,
    plan_file: Path | None,
    ids: tuple[str, ...],
    where: dict[str, list[str]],
    out: Path | None,
    options: RunOptions,
) -> None:
    """Build, run and verify the targets of a plan.

    With --resume or --rerun-failed and no PLAN, it goes on with the run in --out, or else with the last one.
    """
    from ck_matrix.api.running import latest_run
    from ck_matrix.model.plan import Plan
    from ck_matrix.run.journal import same_part_as

    options = dataclasses.replace(options, only=where)
    if not plan_file and not ids:
        if not options.resume and not options.rerun_failed:
            raise click.UsageError("give a PLAN, --target or --resume")
        out = out or latest_run(project).resolve()
        plan_file, options = out / "plan.json", same_part_as(out, options)
    plan = Plan.load(plan_file) if plan_file else None
    run_and_report(project, plan if plan and not ids else project.plan_of(ids, plan), out, options)


@click.command()
@click.argument("parts", metavar="FOLDER...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, help="The folder for the joined reports.")
@_recording
@_as_options
@pass_project
def merge(project: Project, parts: tuple[Path, ...], out: Path, options: RunOptions) -> None:
    """Join the shards of one plan into one run."""
    from ck_matrix.api.running import merge_with_findings

    _report(merge_with_findings(project, parts, out, options), out)
