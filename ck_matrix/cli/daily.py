"""`daily`: the main job."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ck_matrix.cli.options import pass_project
from ck_matrix.cli.run import run_and_report, running_options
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
    from ck_matrix.model.plan import Plan
    from ck_matrix.run.journal import is_unfinished

    goes_on = out and (out / "plan.json").exists() and (options.resume or options.rerun_failed)
    earlier = Plan.load(out / "plan.json") if out and goes_on else None
    if out and earlier and (options.rerun_failed or is_unfinished(out)):
        plan = earlier  # a night may run past midnight, when a new sample would differ
        click.echo(f"The plan in {out} is kept, so no sampling option counts.", err=True)
    else:
        plan = make_plan(project, sampling, options.history_file)
        if earlier and earlier.id != plan.id:  # the folder's run is finished, and this is another night
            options = dataclasses.replace(options, resume=False)
    click.echo(f"Rendered {project.write_page()}", err=True)
    run_and_report(project, plan, out, options)
