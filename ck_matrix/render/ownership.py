"""Tell the pages that ck-matrix wrote from files that people wrote.

A Markdown page carries no signature, because an imported page must render again byte for byte. It is
recognised by its shape: the template's prose, with only generated lines where the markers stand. The other
formats are recognised by how they start.
"""

from __future__ import annotations

import re

from ck_matrix.render.markdown import PARTIAL_LEGEND, PROBLEMS_HEADER, compact_table
from ck_matrix.render.markers import expand

__all__ = ["GENERATED_MARKDOWN", "fits_template", "is_generated_export"]

GENERATED_MARKDOWN = "<!-- Written by `ck-matrix render --history`, which replaces this whole file. -->"
"""The first line of the status page, which holds nobody's prose."""

_EXPORT_STARTS = (
    re.compile(re.escape(GENERATED_MARKDOWN)),
    re.compile(r'<!doctype html>\n.*?<meta name="generator" content="ck-matrix">', re.DOTALL),
    # Earlier releases named no generator.
    re.compile(r'<!doctype html>\n.*?<table id="matrix" aria-label="The matrix">', re.DOTALL),
    re.compile(r'"family","op",.*"weight",.*"notes"\n'),
    re.compile(r'\{\n "format": \d+,\n "axes": \{.*\n "device_axis": .*\n "states": '),
)

# A table's heading and rule are captured, to be checked exactly. Blank lines may follow each part.
_TABLE = r"(\|.*\|)\n(\|[-:|]+)\n(?:\|.*\|\n)*\n*"
_NOTES = r"(?:- \[.+\].*\n)*\n*"
_PROBLEMS = "(?:" + re.escape("\n".join(PROBLEMS_HEADER)) + r"\n(?:\|.*\|\n)+\n*)?"
_PATTERN_OF_PART = {
    "table": rf"{_TABLE}(?:. {re.escape(PARTIAL_LEGEND)}\n+)?",
    "notes": _NOTES,
    "problems": _PROBLEMS,
    "attributes": _TABLE,
}
_PLACEHOLDER = "\0"
_COLUMN_BREAK = re.compile(r"(?<!\\)\|")


def is_generated_export(text: str) -> bool:
    """Whether `text` is a page of ours in HTML, CSV or JSON, or the status page."""
    return any(start.match(text) for start in _EXPORT_STARTS)


def fits_template(page: str, template: str) -> bool:
    """Whether some matrix renders as `page` with this template, so that replacing it loses no prose."""
    outline = expand(template, "", lambda words: _PLACEHOLDER + "".join(words[:1]))
    pattern = r"\n*"
    # Editors and hooks trim spaces and blank lines, so neither counts.
    for line in filter(None, _trimmed_lines(outline)):
        if line.startswith(_PLACEHOLDER):
            pattern += _PATTERN_OF_PART.get(line[1:], "")
        else:
            pattern += re.escape(line) + r"\n+"
    # Known problems come last where the template gives them no place.
    found = re.fullmatch(pattern + _PROBLEMS, "\n".join(_trimmed_lines(page)) + "\n")
    if not found:
        return False
    captured = [line for line in found.groups() if line is not None]
    return all(map(_is_generated_table, captured[::2], captured[1::2]))


def _trimmed_lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n")]


def _is_generated_table(heading_line: str, rule_line: str) -> bool:
    """Our rules are as wide as their headings, and all but one are centred. Few people type that."""
    headings = [heading.strip() for heading in _COLUMN_BREAK.split(heading_line)[1:-1]]
    # The left-aligned column is the ops', which may follow a column of families.
    return any(compact_table(headings, [], left) == f"{heading_line}\n{rule_line}" for left in (0, 1))
