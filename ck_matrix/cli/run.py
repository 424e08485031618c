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
    from ck_matrix.api.running import FinishedRun
    from ck_matrix.run.options import RunOptions

__all__ = ["building_options", "merge", "recording_options", "run", "running_options", "show_run"]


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
        fields = {name: given.pop(name) for name in RunOptions.__match_args__ if name in given}
        return command(*arguments, options=RunOptions(settings, progress=True, **fields), **given)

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
recording_options = stack(_recording, _as_options)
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


def show_run(finished: FinishedRun) -> None:
    """Print the report, and exit 1 unless the run is green."""
    from ck_matrix.reports.terminal import terminal_report

    results = finished.findings.results
    click.echo(terminal_report(finished.findings))
    click.echo(f"The reports are in {finished.folder}", err=True)
    if results.partial:
        click.echo(f"To finish it, repeat the command with --out {finished.folder} --resume", err=True)
    if not results.ok:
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
    from ck_matrix.api import running
    from ck_matrix.model.plan import Plan

    options = dataclasses.replace(options, only=where)
    if plan_file or ids:
        plan = Plan.load(plan_file) if plan_file else None
        show_run(running.run(project, plan if plan and not ids else project.plan_of(ids, plan), out, options))
    elif options.resume or options.rerun_failed:
        show_run(running.resume(project, out, options))
    else:
        raise click.UsageError("give a PLAN, --target or --resume")


@click.command()
@click.argument("parts", metavar="FOLDER...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, help="The folder for the joined reports.")
@recording_options
@pass_project
def merge(project: Project, parts: tuple[Path, ...], out: Path, options: RunOptions) -> None:
    """Join the shards of one plan into one run."""
    from ck_matrix.api import running

    show_run(running.merge(project, parts, out, options))
