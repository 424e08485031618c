"""`triage`."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ck_matrix.cli.options import PATH, emit, pass_project
from ck_matrix.cli.run import building_options

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.run.options import RunOptions
    from ck_matrix.triage.groups import Group

__all__ = ["triage"]

_EXAMPLES = 3
_NO_FAILURES = "The run has no failures."


@click.command()
@click.argument("run", metavar="[RUN]", type=PATH, required=False)
@click.option("--confirm", is_flag=True, help="Run neighbouring targets until one explanation is left.")
@click.option("--max-runs", type=click.IntRange(1), help="The most runs for one fault; 60 unless given.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "json", "yaml"], case_sensitive=False),
    help="text unless given, or yaml if --out names a .yaml or .yml file.",
)
@click.option("--out", type=PATH, help="Where to write; stdout unless given.")
@building_options
@pass_project
def triage(
    project: Project,
    run: Path | None,
    confirm: bool,
    max_runs: int | None,
    format_: str | None,
    out: Path | None,
    options: RunOptions,
) -> None:
    """Group a run's failures and find what they have in common.

    RUN is a run's folder; the last run unless given. `--format yaml` prints only the known-failure entries,
    as a file for matrix/; an --out file that exists gains them. The other formats replace only an earlier
    report of this command. The exit status is 0 whether or not the run has failures.
    """
    from ck_matrix.api.running import find_run
    from ck_matrix.text import printable
    from ck_matrix.triage.quarantine import add_entries, entries_yaml

    if format_ is None:
        format_ = "yaml" if out and out.suffix.lower() in (".yaml", ".yml") else "text"
    # An empty file holds nobody's work, and a device such as /dev/stdout is no file.
    existing = out if out and out.is_file() and out.stat().st_size else None
    if existing and format_ != "yaml":
        _refuse_to_replace(existing, format_)  # before confirming runs, which can take long

    if run is None:
        click.echo(f"The last run is {find_run(project, None)}", err=True)
    groups = project.triage(run, confirm=confirm, most_runs=max_runs, options=options)
    entries = entries_yaml(project.matrix, groups)
    if format_ == "yaml" and existing:
        add_entries(project.matrix, groups, existing)
    elif format_ == "yaml":
        emit(entries or "format: 1", out)
    elif format_ == "json":
        records = [group.record() for group in groups]
        emit(json.dumps({"format": 1, "groups": records, "known_failures": entries}, indent=1), out)
    else:
        emit(printable(_as_text(groups, entries, confirm)), out)


def _as_text(groups: Sequence[Group], entries: str, is_confirmed: bool) -> str:
    from ck_matrix.triage.groups import message_of

    paragraphs = []
    for group in groups:
        lines = [f"{group.tally}: {group.finding}", *group.remarks()]
        for example in group.examples(_EXAMPLES):
            lines += [message_of(example), f"  in {example.target.id}"]
        paragraphs.append("\n  ".join(lines))
    if entries:
        advice = "" if is_confirmed else " It is a guess from one sample: --confirm tests it."
        paragraphs += [f"To quarantine them, save this under matrix/ and add a `link`.{advice}", entries]
    return "\n\n".join(paragraphs) or _NO_FAILURES


def _refuse_to_replace(path: Path, format_: str) -> None:
    """Raise unless the file starts as this command's text or JSON does. No matrix file can."""
    from ck_matrix.errors import InputError, Location
    from ck_matrix.model.results import FAILURES

    text_start = rf"[\d,]+ ({'|'.join(FAILURES)})(:|,| and |\n)|{re.escape(_NO_FAILURES)}\n\Z"
    json_start = r'\{\n "format": 1,\n "groups": \['
    with path.open(encoding="utf-8", errors="replace") as file:
        start = file.read(200)
    if not re.match(f"{text_start}|{json_start}", start):
        raise InputError(
            f"this is no report of triage, and --format {format_} would replace it; "
            "name another file, or use --format yaml to add entries to a matrix file",
            Location(str(path)),
        )
