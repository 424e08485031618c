"""Render the matrix, and keep its page up to date."""

from __future__ import annotations

import difflib
from pathlib import Path

from ck_matrix.api.workspace import Workspace
from ck_matrix.files import Folder, read_text, write_atomically
from ck_matrix.render.markdown import render_markdown

__all__ = ["page_path", "render", "stale_lines", "write_page"]


def render(project: Workspace) -> str:
    return render_markdown(project.matrix)


def page_path(project: Workspace) -> Path:
    return Folder(project.home).inside(project.matrix.page.output)


def stale_lines(project: Workspace, out: Path | None = None) -> str:
    """How the page differs from the matrix, as a unified diff. Empty where it is up to date."""
    path = out or page_path(project)
    present = read_text(path) if path.exists() else ""
    old, new = present.splitlines(keepends=True), render(project).splitlines(keepends=True)
    return "".join(difflib.unified_diff(old, new, str(path), "rendered", n=0))


def write_page(project: Workspace, out: Path | None = None) -> Path:
    path = out or page_path(project)
    write_atomically(path, render(project))
    return path
