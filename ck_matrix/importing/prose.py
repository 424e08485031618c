"""The text round the tables: footnotes, the legend, and the rest as the page's template."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.importing.sheet import Sheet
from ck_matrix.render.inline import to_text
from ck_matrix.render.markers import marker, quote_markers
from ck_matrix.render.text import escape

__all__ = ["CITATION", "Footnote", "find_footnotes", "meaning_of", "note_entry", "template", "title_above"]

CITATION = re.compile(r"\\?\[\^?([\w.-]{1,40})\\?\]")
_FOOTNOTE = re.compile(rf" {{0,3}}(?:[-*+] +)?{CITATION.pattern}(?P<colon>:?) +(?P<text>\S.*)")
_CONTINUATION = re.compile(r" {2,}(?![-*+] |\d+\. )\S")
_HEADING = re.compile(r"#{1,6} +(.*)")


@dataclass(frozen=True, slots=True)
class Footnote:
    name: str
    markdown: str
    span: range


def find_footnotes(sheet: Sheet, cited: Collection[str]) -> list[Footnote]:
    """Lines such as `- [1] text` or `[^1]: text`, where the name is a number or an op cites it."""
    lines = [line or "" for line in sheet.lines]
    found: dict[str, Footnote] = {}
    for start, line in enumerate(lines):
        match = _FOOTNOTE.fullmatch(line)
        if not match or match[1] in found or not (match[1].isdecimal() or match[1] in cited):
            continue
        if match["colon"] and "[^" not in line[: match.end(1)] and " " not in match["text"].strip():
            continue  # it defines a link
        end = start + 1
        while end < len(lines) and _CONTINUATION.match(lines[end]) and not _FOOTNOTE.fullmatch(lines[end]):
            end += 1
        text = " ".join(own.strip() for own in [match["text"], *lines[start + 1 : end]])
        found[match[1]] = Footnote(match[1], text, range(start, end))
    return list(found.values())


def note_entry(note: Footnote, citing: Sequence[str], keep_form: bool) -> dict[str, str]:
    """Plain `text` where the page would show the note as it was, and otherwise `markdown`."""
    ops = ", ".join(map(escape, citing))
    for lead in [f"**{ops}:** ", *([] if keep_form else [f"{ops}: "])] if ops else [""]:
        rest = note.markdown.removeprefix(lead)
        if note.markdown.startswith(lead) and escape(to_text(rest)) == rest:
            return {"text": to_text(rest)}
    return {"markdown": note.markdown}


def meaning_of(mark: str, sheet: Sheet) -> str | None:
    """What a legend says, in a line such as `- 🟡 = Partial` or `| 🟡 | Partial |`."""
    entry = re.compile(rf"[-*+| ]*{re.escape(mark)}\ufe0f?[ =:|–—-]+([^\W_][^|]*)\|?")
    lines = (line.rstrip() for line in sheet.lines if line and mark in line)
    return next((to_text(match[1]) for line in lines if (match := entry.fullmatch(line))), None)


def title_above(sheet: Sheet, index: int) -> str:
    above = (_HEADING.match(sheet.lines[at] or "") for at in reversed(range(index)))
    return next((to_text(match[1]) for match in above if match), "")


def template(sheet: Sheet, tables: Mapping[str, range], notes: Sequence[Footnote]) -> str:
    """The page with markers where the tables and the footnotes stood."""
    quoted = quote_markers([line or "" for line in sheet.lines])
    lines = [None if line is None else own for line, own in zip(sheet.lines, quoted, strict=True)]
    for before, note in zip([None, *notes], notes, strict=False):
        is_next = before and not any(lines[before.span.stop : note.span.start])
        start = before.span.stop if before and is_next else note.span.start
        lines[start : note.span.stop] = [None] * (note.span.stop - start)
    if notes:
        lines[notes[0].span.start] = marker("notes")
    for name, span in tables.items():
        lines[span.start : span.stop] = [None] * len(span)
        part = marker("table", name) if len(tables) > 1 else marker("table")
        runs_on = any(lines[span.stop : span.stop + 1])
        follows = span.start and sheet.lines[span.start] is None and lines[span.start - 1]
        lines[span.start] = "\n" * bool(follows) + part + "\n" * runs_on
    return "\n".join(line for line in lines if line is not None)
