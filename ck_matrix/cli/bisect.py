"""`bisect`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.history import history_file_option
from ck_matrix.cli.options import PATH, emit, format_option, pass_project
from ck_matrix.cli.run import building_options

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.run.options import RunOptions

__all__ = ["bisect"]


@click.command()
@click.argument("target")
@click.option("--good", metavar="REF", help="A commit in which it was well; from the history unless given.")
@click.option("--bad", metavar="REF", help="One in which it is not; from the history, or else HEAD.")
@click.option("--slower", is_flag=True, help="Follow a slowdown in place of a failure.")
@click.option("--plan", type=PATH, help="The plan that the target came from, if that was made with --config.")
@click.option(
    "--resume/--restart",
    "goes_on",
    default=True,
    help="Go on with the same search if it was stopped, or not.",
)
@format_option("text", "json")
@history_file_option
@building_options
@pass_project
def bisect(
    project: Project,
    target: str,
    good: str | None,
    bad: str | None,
    slower: bool,
    plan: Path | None,
    goes_on: bool,
    format_: str,
    options: RunOptions,
) -> None:
    """Find the commit that broke a target, or made it slower.

    Commits are tested in a private copy, and nothing is recorded. The exit status is 0 when one commit is
    named, 1 when skipped commits leave a range, and 2 when an end is not what it was said to be.
    """
    from ck_matrix.reports.bisection import bisection_json, bisection_text

    bisection = project.bisect(target, good, bad, slower=slower, plan=plan, resume=goes_on, options=options)
    emit(bisection_json(bisection) if format_ == "json" else bisection_text(bisection), None)
    if bisection.first_bad is None:
        raise SystemExit(1)
