"""`sample`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ck_matrix.cli.driver_options import driver_options, take_driver_options
from ck_matrix.cli.history import history_file_option
from ck_matrix.cli.options import (
    DATE,
    DURATION,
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

_MOST_NAMED = 10
_NAMES = (
    "tier",
    "backend",
    "where",
    "date",
    "seed",
    "budget",
    "config",
    "strength",
    "steps",
    "since",
    "history",
    "time_budget",
)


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
        click.option(
            "--history", is_flag=True, help="Put sentinels, known and open failures and stale cells first."
        ),
        click.option("--time-budget", type=DURATION, help="Size the plan from measured costs, such as 2h."),
    )(gathered)


def make_plan(
    project: Project, sampling: dict[str, Any], settings: Mapping[str, str], history_file: Path | None
) -> Plan:
    from ck_matrix.sample.describe import describe_plan

    day = sampling.pop("date")
    plan = project.sample(**sampling, date=day and day.date(), settings=settings, history_file=history_file)
    lines = describe_plan(plan)
    if names := plan.unplaced_files:
        lines.append(f"Every cell is planned, since no space claims {_some(names)}.")
    if names := plan.unread_files:
        lines.append(f"Every cell gets at least one target, since no recorded build read {_some(names)}.")
    if sampling["time_budget"] is not None:
        lines.append(f"The time allows a budget of {plan.budget:,}.")
    if sampling["history"]:
        lines.append(
            f"The history chose {len(plan.reasons):,} of the targets; the plan gives each one's reason."
        )
    click.echo("\n".join(lines), err=True)
    return plan


def _some(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


@click.command()
@sampling_options
@click.option("--out", type=PATH, help="Where to write the plan; stdout unless given.")
@driver_options
@history_file_option
@pass_project
def sample(
    project: Project, sampling: dict[str, Any], out: Path | None, history_file: Path | None, **drivers: Any
) -> None:
    """Choose the targets of a tier and save them as a plan."""
    emit(make_plan(project, sampling, take_driver_options(drivers), history_file).to_json(), out)
