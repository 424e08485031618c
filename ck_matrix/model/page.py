"""How the matrix is laid out as a page."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ck_matrix.errors import Location

__all__ = ["MARK_PLACE", "Column", "Page", "PageTable"]

Column = tuple[str, str]
"""An axis and one of its values."""

MARK_PLACE = "{mark}"


@dataclass(frozen=True, slots=True)
class PageTable:
    """One table of marks. A heading that is None leaves its column out."""

    axes: tuple[str, ...]
    ops: tuple[str, ...]
    op_heading: str
    family_heading: str | None
    weight_heading: str | None
    detail_columns: tuple[str, ...] = ()
    marks: Mapping[str, str] = field(default_factory=dict)
    """Markdown in place of a mark."""
    headings: Mapping[Column, str] = field(default_factory=dict)
    """Markdown in place of a value's label."""
    remarks: Mapping[str, Mapping[Column, str]] = field(default_factory=dict)
    """By op: Markdown round a mark, which `MARK_PLACE` stands for."""


@dataclass(frozen=True, slots=True)
class Page:
    output: str
    """Relative to the root."""
    template: str
    """Markdown, in which `<!-- ck-matrix: ... -->` lines stand for generated parts."""
    template_location: Location
    tables: Mapping[str, PageTable]
