"""Render the matrix, and keep its page up to date."""

from __future__ import annotations

import codecs
import difflib
from pathlib import Path

from ck_matrix.api.workspace import Workspace
from ck_matrix.errors import InputError, unknown
from ck_matrix.files import Folder, decode, read_bytes, write_atomically
from ck_matrix.render.data import render_csv, render_json
from ck_matrix.render.markdown import render_markdown, updated_page

__all__ = ["page_path", "render", "stale_lines", "write_page"]

_MAX_PAGE_BYTES = 256 << 20
_FORMAT_OF_SUFFIX = {".html": "html", ".htm": "html", ".csv": "csv", ".json": "json"}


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
    present = decode(_content(path), str(path))
    wanted = _wanted(project, path, _format_of(path, format), present)
    # An editor or a hook may add or remove the last line end.
    old, new = ([f"{line}\n" for line in text.rstrip("\n").split("\n") if text] for text in (present, wanted))
    return "".join(difflib.unified_diff(old, new, str(path), "rendered", n=0)) if old != new else ""


def write_page(project: Workspace, out: Path | str | None = None, format: str | None = None) -> Path:
    """Write the page, in the format that its suffix names unless one is given.

    Of a Markdown file with marked regions, only those change. A file keeps its line ends and byte order mark.
    """
    path = Path(out) if out else page_path(project)
    format = _format_of(path, format)
    content = _content(path) if format == "markdown" else b""
    text = _wanted(project, path, format, decode(content, str(path)))
    if 2 * content.count(b"\r\n") > content.count(b"\n"):
        text = text.replace("\n", "\r\n")
    # Without the mark, Excel takes a CSV file for a legacy encoding.
    has_mark = content.startswith(codecs.BOM_UTF8) or format == "csv"
    write_atomically(path, "\ufeff" * has_mark + text)
    return path


def _format_of(path: Path, given: str | None) -> str:
    return given or _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "markdown")


def _content(path: Path) -> bytes:
    return read_bytes(path, limit=_MAX_PAGE_BYTES) if path.is_file() else b""


def _wanted(project: Workspace, path: Path, format: str, present: str) -> str:
    return (
        updated_page(project.matrix, present, str(path)) if format == "markdown" else render(project, format)
    )
