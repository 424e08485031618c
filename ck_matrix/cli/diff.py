"""`diff`."""

from __future__ import annotations

from pathlib import Path

import click

from ck_matrix.cli.options import PATH, emit, format_option, given_root, root_option

__all__ = ["diff"]


@click.command()
@click.argument("base", required=False)
@click.argument("head", required=False)
@format_option("markdown", "text", "json")
@click.option("--allow-loss", is_flag=True, help="Exit 0 even where cells are lost or testing is weaker.")
@click.option("--allow-breaking", is_flag=True, help="Exit 0 even where a numeric code changes or goes.")
@click.option("--out", type=PATH, help="Where to write; stdout unless given.")
@root_option
def diff(
    base: str | None,
    head: str | None,
    format_: str,
    allow_loss: bool,
    allow_breaking: bool,
    out: Path | None,
    root: Path | None,
) -> None:
    """Say what a change does to coverage. Exits 1 where cells are lost or testing is weaker.

    Each side is a git ref, a root folder or a rendered page. With no HEAD, the working tree is compared
    with the point where it parted from BASE, which is the main branch unless given.
    """
    from ck_matrix.api.reviewing import diff_in
    from ck_matrix.load.root import find_root
    from ck_matrix.review.diff import report

    difference = diff_in(given_root(root) or find_root(Path.cwd()) or Path.cwd(), base, head)
    write = {"markdown": report.as_markdown, "text": report.as_text, "json": report.as_json}[format_]
    emit(write(difference), out)
    if (difference.loses_coverage and not allow_loss) or (difference.is_breaking and not allow_breaking):
        raise SystemExit(1)
