"""How the matrix is laid out as a page."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ck_matrix.errors import Location

__all__ = ["Page", "PageTable"]


@dataclass(frozen=True, slots=True)
class PageTable:
    """One table of marks. A heading that is None leaves its column out."""

    axes: tuple[str, ...]
    ops: tuple[str, ...]
    op_heading: str
    family_heading: str | None
    weight_heading: str | None


@dataclass(frozen=True, slots=True)
class Page:
    output: str
    """Relative to the root."""
    template: str
    """Markdown, in which `<!-- ck-matrix: ... -->` lines stand for generated parts."""
    template_location: Location
    tables: Mapping[str, PageTable]
