"""`triage`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, emit, format_option, pass_project
from ck_matrix.cli.run import building_options

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.run.options import RunOptions

__all__ = ["triage"]


@click.command()
@click.argument("run", metavar="[RUN]", type=PATH, required=False)
@click.option("--confirm", is_flag=True, help="Run neighbouring targets until one explanation is left.")
@click.option("--max-runs", type=click.IntRange(1), help="The most runs for one signature; 60 unless given.")
@format_option("text", "json", "yaml")
@click.option("--out", type=PATH, help="Where to write; stdout unless given.")
@building_options
@pass_project
def triage(
    project: Project,
    run: Path | None,
    confirm: bool,
    max_runs: int | None,
    format_: str,
    out: Path | None,
    options: RunOptions,
) -> None:
    """Group a run's failures and find what they have in common.

    RUN is a run's folder; the last run unless given. `--format yaml` prints only the known-failure entries,
    as a file for matrix/; an --out file that exists gains them. The exit status is 0 whether or not the run
    has failures.
    """
    from ck_matrix.api.triaging import find_run
    from ck_matrix.files import read_text
    from ck_matrix.reports.junit import printable
    from ck_matrix.triage.describe import group_record, heading, remarks
    from ck_matrix.triage.entries import entries_yaml, with_entries

    if run is None:
        click.echo(f"The last run is {find_run(project, None)}", err=True)
    groups = project.triage(run, confirm=confirm, most_runs=max_runs, options=options)
    entries = entries_yaml(project.matrix, groups)
    if format_ == "json":
        record = {"format": 1, "groups": list(map(group_record, groups)), "known_failures": entries}
        emit(json.dumps(record, indent=1), out)
    elif format_ == "yaml" and out and out.is_file():
        if entries:
            emit(with_entries(read_text(out), str(out), entries), out)
    elif format_ == "yaml":
        emit(entries or "format: 1", out)
    else:
        parts = [
            "\n  ".join([heading(own), *remarks(own), f"such as {own.failures[0].target.id}"])
            for own in groups
        ]
        if entries:
            advice = "" if confirm else " It is a guess from one sample: --confirm tests it."
            parts.append(
                f"To quarantine them, save this under matrix/ and add a `link`.{advice}\n\n{entries.rstrip()}"
            )
        emit(printable("\n\n".join(parts)) or "The run has no failures.", out)
