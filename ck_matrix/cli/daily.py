"""`daily`: the main job."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ck_matrix.cli.options import pass_project
from ck_matrix.cli.run import running_options, show_run
from ck_matrix.cli.sample import make_plan, sampling_options

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.run.options import RunOptions

__all__ = ["daily"]


@click.command()
@sampling_options
@running_options
@pass_project
def daily(project: Project, sampling: dict[str, Any], out: Path | None, options: RunOptions) -> None:
    """Sample, run and render: the main job."""
    from ck_matrix.api import running

    sample = functools.partial(make_plan, project, sampling, options.settings, options.history_file)
    show_run(running.daily(project, sample, out, options))
