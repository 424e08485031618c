"""`check`."""

from __future__ import annotations

from pathlib import Path

import click

from ck_matrix.cli.options import format_option, open_project, root_option
from ck_matrix.errors import InputError

__all__ = ["check"]


@click.command()
@format_option("text", "github", "json")
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@root_option
def check(format_: str, strict: bool, root: Path | None) -> None:
    """Validate the matrix, and look for likely mistakes. Exits 1 on an error."""
    from ck_matrix.render.text import count
    from ck_matrix.review.check import findings as formats

    write = {"text": formats.as_text, "github": formats.as_github, "json": formats.as_json}[format_]
    try:
        findings = open_project(root).check()
    except InputError as error:
        # A tool that reads the output needs the load errors in the same format.
        if format_ != "text":
            invalid = [formats.error("invalid", "", fault.message, fault.location) for fault in error.faults]
            click.echo(write(invalid))
        raise
    if findings or format_ == "json":
        click.echo(write(findings))
    errors = sum(finding.is_error for finding in findings)
    click.echo(f"{count(errors, 'error')}, {count(len(findings) - errors, 'warning')}.", err=True)
    if errors or (strict and findings):
        raise SystemExit(1)
