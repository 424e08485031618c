"""`sample`."""

from __future__ import annotations

import datetime
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ck_matrix.cli.options import (
    DATE,
    PATH,
    Command,
    backend_option,
    config_option,
    emit,
    filters,
    pass_project,
    stack,
)

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.model.plan import Plan

__all__ = ["make_plan", "sample", "sampling_options"]

_NAMES = ("tier", "backend", "where", "date", "seed", "budget", "config", "strength", "steps", "since")


def sampling_options(command: Command) -> Command:
    """The command gets them as `sampling`, for `make_plan`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        sampling = {name: options.pop(name) for name in _NAMES}
        return command(*arguments, sampling=sampling, **options)

    return stack(
        click.option(
            "--tier",
            default="daily",
            show_default=True,
            help="daily, smoke, weekly, pairwise, pr or your own.",
        ),
        backend_option,
        filters,
        click.option(
            "--date", type=DATE, metavar="YYYY-MM-DD", help="The plan's day; today in UTC unless given."
        ),
        click.option("--seed", type=int, help="A day number to use in place of the date."),
        click.option("--budget", type=click.IntRange(1), help="Targets for each device."),
        config_option,
        click.option(
            "--strength", type=click.IntRange(2, 3), help="For pairwise: cover pairs (2) or triples (3)."
        ),
        click.option(
            "--steps", type=click.IntRange(0), help="For pairwise: moves of the search in each cell."
        ),
        click.option("--since", metavar="REF", help="For pr: the base; the main branch unless given."),
    )(gathered)


def make_plan(project: Project, sampling: dict[str, Any]) -> Plan:
    from ck_matrix.sample.describe import describe_plan

    date: datetime.datetime | None = sampling["date"]
    plan = project.sample(**sampling | {"date": date and date.date()})
    click.echo("\n".join(describe_plan(plan)), err=True)
    return plan


@click.command()
@sampling_options
@click.option("--out", type=PATH, help="Where to write the plan; stdout unless given.")
@pass_project
def sample(project: Project, sampling: dict[str, Any], out: Path | None) -> None:
    """Choose the targets of a tier and save them as a plan."""
    emit(make_plan(project, sampling).to_json(), out)
