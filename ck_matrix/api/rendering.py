"""Render the matrix, and keep its page up to date."""

from __future__ import annotations

import codecs
import contextlib
import difflib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from ck_matrix.api.workspace import Workspace
from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.files import Folder, cache_folder, decode, read_bytes, write_atomically
from ck_matrix.git import CommitTree, find_commit
from ck_matrix.render.data import render_csv, render_json
from ck_matrix.render.markdown import render_markdown, updated_regions
from ck_matrix.render.markers import first_marker, marker
from ck_matrix.render.ownership import fits_template, is_generated_export

__all__ = [
    "format_of",
    "page_path",
    "remember_page",
    "render",
    "stale_lines",
    "write_generated",
    "write_page",
]

_MAX_PAGE_BYTES = 256 << 20
_FORMAT_OF_SUFFIX = {".html": "html", ".htm": "html", ".csv": "csv", ".json": "json"}
_COMMITS_SEARCHED = 20


def render(project: Workspace, format: str = "markdown") -> str:
    """The page as `markdown`, `html`, `csv` or `json`."""
    if format == "html":
        from ck_matrix.render.html import render_html  # its template engine is slow to import

        return render_html(project.matrix)
    renderers = {"markdown": render_markdown, "csv": render_csv, "json": render_json}
    if format not in renderers:
        raise InputError(unknown("format", format, ["html", *renderers]))
    return renderers[format](project.matrix)


def page_path(project: Workspace) -> Path:
    return Folder(project.home).inside(project.matrix.page.output)


def stale_lines(project: Workspace, out: Path | str | None = None, format: str | None = None) -> str:
    """How the page differs from the matrix, as a unified diff. Empty where it is up to date."""
    path = Path(out) if out else page_path(project)
    format = format_of(path, format)
    present = decode(_content(path), str(path))
    wanted = updated_regions(project.matrix, present, str(path)) if format == "markdown" else None
    if wanted is None:
        wanted = render(project, format)
    return "".join(difflib.unified_diff(_lines(present), _lines(wanted), str(path), "rendered", n=0))


def write_page(
    project: Workspace, out: Path | str | None = None, format: str | None = None, *, force: bool = False
) -> Path:
    """Write the page, in the format that its suffix names unless one is given.

    Of a Markdown file with marked regions, only those change. Any other file is replaced only if ck-matrix
    wrote it, or with `force`. A Markdown file keeps its line ends and byte order mark.
    """
    path = Path(out) if out else page_path(project)
    format = format_of(path, format)
    content = _content(path)
    present = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    text = None
    if format == "markdown" and first_marker(present):
        # Decoded strictly this time, because the text round the regions is written back.
        text = updated_regions(project.matrix, decode(content, str(path)), str(path))
    is_whole_file = text is None
    if text is None:
        text = render(project, format)
        if not force and present != text and not _is_our_page(project, path, present):
            raise _refusal(path, present, format)

    keeps_style = format == "markdown"
    has_crlf = keeps_style and 2 * content.count(b"\r\n") > content.count(b"\n")
    # Without the mark, Excel takes a CSV file for a legacy encoding.
    has_mark = format == "csv" or (keeps_style and content.startswith(codecs.BOM_UTF8))
    write_atomically(path, "\ufeff" * has_mark + (text.replace("\n", "\r\n") if has_crlf else text))
    if format == "markdown" and is_whole_file:
        remember_page(path, text)
    return path


def write_generated(path: Path, text: str, *, force: bool = False) -> None:
    """Write a page that has no regions. Only another such page is replaced, unless with `force`."""
    present = _content(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if present.strip() and not force and not is_generated_export(present):
        message = "this file is not a status page; choose another, or replace it with `render --force`"
        raise InputError(message, Location(str(path)))
    write_atomically(path, text)


def remember_page(path: Path, text: str) -> None:
    """Note that we wrote `text` to `path`, so that it can be replaced after the template has changed."""
    with contextlib.suppress(OSError):  # the page is written; a cache that is unusable must not undo that
        write_atomically(_ledger_entry(path), _digest(text))


def _is_our_page(project: Workspace, path: Path, present: str) -> bool:
    if not present.strip() or is_generated_export(present):
        return True
    with contextlib.suppress(OSError):
        if _ledger_entry(path).read_bytes() == _digest(present):
            return True
    return any(fits_template(present, template) for template in _templates(project))


def _templates(project: Workspace) -> Iterator[str]:
    """Those that an earlier page may have come from: today's, none at all, and those of recent commits."""
    page = project.matrix.page
    yield page.template
    yield f"{marker('table')}\n{marker('notes')}"
    file = Path(page.template_location.file)
    with contextlib.suppress(InputError):  # with no git, there is no earlier template to find
        for age in range(_COMMITS_SEARCHED):
            commit = find_commit(file.parent, f"HEAD~{age}")
            if commit is None:
                return
            tree = CommitTree(file.parent, commit)
            if tree.has(file.name):
                yield decode(tree.read(file.name), tree.label(file.name))


def _refusal(path: Path, present: str, format: str) -> InputError:
    if format != "markdown":
        message = "ck-matrix did not write this file; choose another, or replace it with `render --force`"
        return InputError(message, Location(str(path)))
    region = f"{marker('begin', 'table')} to {marker('end')}"
    if line := first_marker(present):
        message = (
            f"this is a template or a hand-written page, and is not replaced; a region runs from {region}"
        )
        return InputError(message, Location(str(path), line))
    message = (
        "this file holds text that ck-matrix did not write, and is not replaced; "
        f"mark a region in it from {region}, move its text to the template, "
        "or replace it with `render --force`"
    )
    return InputError(message, Location(str(path)))


def _ledger_entry(path: Path) -> Path:
    """The file in the user's cache that holds the digest of the page last written to `path`."""
    return cache_folder() / "pages" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.rstrip("\n").encode(errors="replace")).hexdigest().encode()


def format_of(path: Path, given: str | None) -> str:
    return given or _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "markdown")


def _content(path: Path) -> bytes:
    return read_bytes(path, limit=_MAX_PAGE_BYTES) if path.is_file() else b""


def _lines(text: str) -> list[str]:
    # An editor or a hook may add or remove the last line end.
    return [f"{line}\n" for line in text.rstrip("\n").split("\n")] if text else []
