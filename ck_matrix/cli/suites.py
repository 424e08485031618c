"""`collect`, `record` and `probe`."""

from __future__ import annotations

import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import (
    DATE,
    PATH,
    backend_option,
    emit,
    filters,
    format_option,
    given_root,
    pass_project,
    root_option,
)
from ck_matrix.cli.run import building_options, recording_options, show_run
from ck_matrix.errors import InputError
from ck_matrix.text import count, printable

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.api.workspace import Where
    from ck_matrix.run.options import RunOptions

__all__ = ["collect", "probe", "record"]


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the saved list is stale.")
@click.option("--backend", help="Only this back end's suite.")
@root_option
def collect(check: bool, backend: str | None, root: Path | None) -> None:
    """Save the cases of the test suite under matrix/."""
    from ck_matrix.api import suites
    from ck_matrix.load.root import find_root

    if (found := given_root(root) or find_root(Path.cwd())) is None:
        raise InputError("there is no matrix/ here or above; `ck-matrix init --pytest PATH` starts a root")
    collections = suites.collect(found, backend, check=check)
    for collection in collections:
        for file, error in collection.errors.items():
            click.echo(printable(f"{file}: {error}"))
        name, changes = collection.file.name, collection.changes or "labels or marks have changed"
        if not collection.is_stale:
            click.echo(f"{name} is up to date, with {count(collection.cases, 'case')}.")
        elif check:
            click.echo(printable(f"{name} is stale: {changes}. Run `ck-matrix collect`."))
        else:
            click.echo(printable(f"Saved {count(collection.cases, 'case')} in {name}: {changes}."))
    if any(collection.errors or (check and collection.is_stale) for collection in collections):
        raise SystemExit(1)


@click.command()
@click.argument("reports", metavar="JUNIT...", type=PATH, nargs=-1, required=True)
@click.option("--device", help="Where the tests ran. A matrix with a device axis needs it.")
@click.option("--commit", metavar="SHA", help="What was tested; the commit that is checked out unless given.")
@click.option("--tier", default="daily", show_default=True, help="What kind of run it was, such as pr.")
@click.option("--date", type=DATE, metavar="YYYY-MM-DD", help="When it ran; today in UTC unless given.")
@click.option("--out", type=PATH, help="The run's folder; a new one under reports/runs/ unless given.")
@backend_option
@recording_options
@pass_project
def record(
    project: Project,
    reports: tuple[Path, ...],
    device: str | None,
    commit: str | None,
    tier: str,
    date: datetime.datetime | None,
    out: Path | None,
    backend: str | None,
    options: RunOptions,
) -> None:
    """Take in the JUnit XML of pytest, GoogleTest or CTest from another CI."""
    from ck_matrix.api import recording

    run = recording.RecordedElsewhere(reports, backend, device, commit, tier, date.date() if date else None)
    show_run(recording.record(project, run, out, options))


@click.command()
@backend_option
@filters
@click.option("--blank", is_flag=True, help="Also try the values that an op does not list.")
@click.option(
    "--per-cell", type=click.IntRange(1), default=4, show_default=True, help="Targets in each cell."
)
@format_option("text", "yaml", "json")
@building_options
@pass_project
def probe(
    project: Project,
    backend: str | None,
    where: Where,
    blank: bool,
    per_cell: int,
    format_: str,
    options: RunOptions,
) -> None:
    """Try cells that are not claimed, and propose the YAML. It changes no file.

    A value that a filter names is tried even where it is blank. For a new GPU, first add it to its axis as
    `NAME: {like: OTHER}`, which claims nothing. Claimed cells are tried too, and the exit status is 1 if one
    of them fails or skips.
    """
    report = project.probe(backend, where, blank=blank, per_cell=per_cell, options=options)
    emit({"text": report.to_text, "yaml": report.to_yaml, "json": report.to_json}[format_](), None)
    if report.false_claims:
        raise SystemExit(1)
