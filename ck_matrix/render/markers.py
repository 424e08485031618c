"""The lines of a Markdown page that stand for generated parts.

    <!-- ck-matrix: PART -->          in a template: replaced by the part
    <!-- ck-matrix:: ANYTHING -->     in a template: written with one colon fewer
    <!-- ck-matrix: begin PART -->    in a hand-written page: the lines up to `end` are replaced
    <!-- ck-matrix: end -->

A marker has its line to itself. Inside a fenced code block it is text.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from ck_matrix.errors import InputError, Location

__all__ = [
    "expand",
    "first_marker",
    "has_regions",
    "marker",
    "markers_of",
    "quote_markers",
    "split_at_markers",
    "update_regions",
]

Part = Callable[[Sequence[str]], str]
"""Gives the text for a marker's words."""

_MARKER = re.compile(r" {0,3}<!-- *ck-matrix:(.*)-->[ \t]*")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")


def marker(*words: str) -> str:
    return f"<!-- ck-matrix: {' '.join(words)} -->"


def expand(template: str, file: str, part: Part) -> str:
    lines = template.split("\n")
    for index, words in list(_markers(lines)):
        if words and words[0].startswith(":"):  # a quoted marker
            lines[index] = lines[index].replace("::", ":", 1)
        else:
            lines[index] = _located(part, words, Location(file, index + 1))
    return "\n".join(lines)


def split_at_markers(template: str) -> tuple[list[str], list[list[str]]]:
    """The passages of prose, and the words of the markers between them. There is one more passage."""
    lines = template.split("\n")
    passages, markers = [], []
    start = 0
    for index, words in _markers(lines):
        if not (words and words[0].startswith(":")):
            passages.append("\n".join(lines[start:index]))
            markers.append(words)
            start = index + 1
    return [*passages, "\n".join(lines[start:])], markers


def quote_markers(lines: Sequence[str]) -> list[str]:
    """Lines that `expand` turns back into `lines`."""
    quoted = list(lines)
    for index, _ in _markers(lines):
        quoted[index] = lines[index].replace(":", "::", 1)
    return quoted


def markers_of(page: str) -> list[list[str]]:
    """The words of each marker."""
    return [words for _, words in _markers(page.split("\n"))]


def first_marker(page: str) -> int | None:
    """Its line number."""
    return next((index + 1 for index, _ in _markers(page.split("\n"))), None)


def has_regions(page: str) -> bool:
    return any(words[:1] in (["begin"], ["end"]) for words in markers_of(page))


def update_regions(page: str, file: str, part: Part) -> str:
    lines = page.split("\n")
    updated: list[str] = []
    copied = 0
    begun: tuple[Location, list[str]] | None = None
    for index, words in _markers(lines):
        location = Location(file, index + 1)
        if words[:1] == ["begin"]:
            if begun:  # the earlier region was never ended
                break
            begun = location, words[1:]
        elif words == ["end"]:
            if not begun:
                raise InputError(f"this region has no {marker('begin')} before it", location)
            start, wanted = begun
            # Blank lines round a table keep Markdown from taking it for part of the comment.
            updated += [*lines[copied : start.line], "", _located(part, wanted, start).strip("\n"), ""]
            copied, begun = index, None
    if begun:
        raise InputError(f"this region has no {marker('end')}", begun[0])
    return "\n".join(updated + lines[copied:])


def _markers(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each marker's index and words."""
    fence = ""
    for index, line in enumerate(lines):
        if fence:
            # A fence is closed by a line of its own character that is at least as long.
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif found := _MARKER.fullmatch(line):
            yield index, found[1].split()


def _located(part: Part, words: Sequence[str], location: Location) -> str:
    try:
        return part(words)
    except InputError as error:
        raise InputError(str(error), location) from None
