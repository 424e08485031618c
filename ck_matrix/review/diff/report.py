"""Write a difference as a pull-request comment, as text, or as JSON."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.render.text import count, escape, table
from ck_matrix.review.diff.difference import CellGroup, CodeChange, Difference, Edit, EditKind

__all__ = ["MAX_COMMENT", "as_json", "as_markdown", "as_text", "verdict"]

MAX_COMMENT = 65_536
"""GitHub's limit, in characters. It is kept in bytes, which is stricter."""

_ROW_LIMITS = (400, 200, 100, 50, 20, 10, 3, 0)
_LONGEST_LINE = 600
_MOST_OPS_NAMED = 4
_MOST_VERDICT_PARTS = 20


@dataclass(frozen=True, slots=True)
class _Section:
    """A table if it has headers, and otherwise a list."""

    title: str
    rows: Sequence[Sequence[object]]
    headers: Sequence[str] = ()


def verdict(difference: Difference) -> str:
    """One sentence with all the totals."""
    other_losses = [edit for edit in difference.weakened if edit.kind is not EditKind.TARGETS_QUARANTINED]
    breaking_codes = sum(change.is_breaking for change in difference.codes)
    totals = [
        (_cell_count(difference.lost), "cell", "lost"),
        (_cell_count(difference.emptied), "cell", "left with no valid target"),
        (difference.quarantined_targets, "target", "newly quarantined"),
        (len(other_losses), "edit", "weakening the tests"),
        (breaking_codes, "code", "changed or removed"),
        (_cell_count(difference.gained), "cell", "gained"),
        (len(difference.codes) - breaking_codes, "code", "added"),
        (len(difference.added_ops), "op", "added"),
        (len(difference.removed_ops), "op", "removed"),
        (len(difference.renamed_ops), "op", "renamed"),
        (len(difference.to_review), "edit", "to review"),
    ]
    parts = []
    for number, noun, fate in totals:
        if number:
            parts.append(f"{count(number, noun)} {fate}")

    # A net change of 0 is still shown, since one op may have lost what another gained.
    net_targets: Counter[str] = Counter()
    for change in difference.targets:
        net_targets[change.backend] += change.after - change.before
    for backend, net in net_targets.items():
        parts.append(f"{_signed(net)} {backend[:40]} targets")
    if difference.shares:
        parts.append("daily shares change")

    # Every section of the report adds a part, so this is said only of an empty report.
    if not parts:
        return "No change in coverage."
    if difference.is_breaking:
        opening = "Breaking change"
    else:
        opening = "Coverage lost" if difference.loses_coverage else "No coverage lost"
    return f"{opening}: {', '.join(parts[:_MOST_VERDICT_PARTS])}."


def as_text(difference: Difference) -> str:
    blocks = [verdict(difference), _scope(difference)]
    for section in _sections(difference):
        blocks += _write_section(section, markdown=False, most_rows=None)
    return "\n\n".join(blocks) + "\n"


def as_markdown(difference: Difference) -> str:
    """Lists are cut until the comment fits. The verdict and each heading keep their totals."""
    sections = _sections(difference)
    # Every section is cut to the same length, so that a long one cannot push a later one out.
    for most_rows in (None, *_ROW_LIMITS):
        blocks = [f"**{escape(verdict(difference))}**", escape(_shorten(_scope(difference)))]
        for section in sections:
            blocks += _write_section(section, markdown=True, most_rows=most_rows)
        comment = "\n\n".join(blocks) + "\n"
        if len(comment.encode()) < MAX_COMMENT:
            break
    return comment


def as_json(difference: Difference) -> str:
    cells, products = {}, {}
    for key, groups in [
        ("gained", difference.gained),
        ("lost", difference.lost),
        ("emptied", difference.emptied),
    ]:
        # Each list is given twice: cell by cell for programs, and folded, with causes, for people.
        cells[key] = _cell_records(groups, difference.axes)
        products[key] = list(map(_group_record, groups))
    shares = {}
    for op, (before, after) in difference.shares.items():
        shares[op] = {"before": before, "after": after}
    document = {
        "format": 1,
        "verdict": verdict(difference),
        "base": difference.base.name,
        "head": difference.head.name,
        "marks_only": difference.marks_only,
        **cells,
        "products": products,
        "ops": {
            "added": difference.added_ops,
            "removed": difference.removed_ops,
            "renamed": difference.renamed_ops,
        },
        "targets": list(map(dataclasses.asdict, difference.targets)),
        "shares": shares,
        "codes": list(map(_code_record, difference.codes)),
        "loses_coverage": difference.loses_coverage,
        "quarantined_targets": difference.quarantined_targets,
        "weakened": list(map(_edit_record, difference.weakened)),
        "to_review": list(map(_edit_record, difference.to_review)),
    }
    return json.dumps(document, indent=1) + "\n"


def _cell_records(groups: Sequence[CellGroup], axes: Sequence[str]) -> list[dict[str, object]]:
    records = []
    for group in groups:
        for cell in group.product.cells():
            records.append(cell.record(axes))
    return records


def _group_record(group: CellGroup) -> dict[str, object]:
    return {"op": group.product.op, "values": group.product.values, "cause": group.cause}


def _code_record(change: CodeChange) -> dict[str, object]:
    return dataclasses.asdict(change) | {"breaking": change.is_breaking}


def _edit_record(edit: Edit) -> dict[str, object]:
    return {
        "kind": edit.kind.code,
        "subject": edit.subject,
        "before": edit.before,
        "after": edit.after,
        "backend": edit.backend,
        "ops": edit.ops,
        "cells": len(edit.cells),
        "targets": edit.targets,
        "location": dataclasses.asdict(edit.location) if edit.location else None,
        "message": _edit_sentence(edit),
    }


def _scope(difference: Difference) -> str:
    sentences = [f"Base: {difference.base.name}. Head: {difference.head.name}."]
    for side in (difference.base, difference.head):
        if not side.matrix:
            sentences.append(f"There is no matrix in {side.name}.")
    if difference.marks_only:
        sentences.append("A page is compared by its marks only, so a change that no mark shows is not seen.")
    return " ".join(sentences)


def _sections(difference: Difference) -> list[_Section]:
    """Those that have something to say, with the losses first."""
    sections = [
        _code_section(difference.codes),
        _cell_section("Lost", difference.lost),
        _cell_section("Left with no valid target", difference.emptied),
        _edit_section("Weaker testing", difference.weakened),
        _edit_section("To review", difference.to_review),
        _cell_section("Gained", difference.gained),
        _op_section(difference),
        _target_section(difference),
        _share_section(difference),
    ]
    return [section for section in sections if section.rows]


def _code_section(changes: Sequence[CodeChange]) -> _Section:
    rows = []
    for change in changes:
        name = f"{change.axis} {change.value}"
        if change.before is None:
            rows.append([f"{name} is new, as {change.after or 0:#x}"])
        else:
            fate = "is removed" if change.after is None else f"becomes {change.after:#x}"
            rows.append([f"breaking: the code {change.before:#x} of {name} {fate}"])
    return _Section(f"Codes: {len(rows):,}", rows)


def _cell_section(title: str, groups: Sequence[CellGroup]) -> _Section:
    rows = []
    for group in groups:
        rows.append((f"{group.product} ({count(len(group.product), 'cell')})", group.cause))
    return _Section(f"{title}: {count(_cell_count(groups), 'cell')}", rows)


def _op_section(difference: Difference) -> _Section:
    rows = []
    for op in difference.added_ops:
        rows.append([f"added {op}"])
    for op in difference.removed_ops:
        rows.append([f"removed {op}"])
    for old_name, new_name in difference.renamed_ops.items():
        rows.append([f"renamed {old_name} to {new_name}"])
    return _Section(f"Ops: {len(rows):,}", rows)


def _target_section(difference: Difference) -> _Section:
    rows = []
    for change in difference.targets:
        net, causes = _signed(change.after - change.before), ", ".join(change.causes)
        rows.append([change.op, change.backend, change.before, change.after, net, causes])
    return _Section("Valid targets", rows, ["op", "back end", "before", "after", "change", "because of"])


def _share_section(difference: Difference) -> _Section:
    rows = []
    for op, (before, after) in difference.shares.items():
        rows.append([op, f"{before:.2%}", f"{after:.2%}"])
    return _Section("Share of the daily budget", rows, ["op", "before", "after"])


def _edit_section(title: str, edits: Sequence[Edit]) -> _Section:
    rows = []
    for edit in edits:
        place = f" ({edit.location})" if edit.location else ""
        rows.append((_edit_sentence(edit) + place, _edit_extent(edit)))
    return _Section(f"{title}: {count(len(edits), 'edit')}", rows)


def _edit_sentence(edit: Edit) -> str:
    def show(value: str | int | None) -> str:
        if value is None:
            return "nothing"
        return f"{value:,}" if isinstance(value, int) else value

    # Names and patterns go in as plain text. The whole line is escaped when it is written as Markdown.
    return edit.kind.sentence.format(subject=edit.subject, before=show(edit.before), after=show(edit.after))


def _edit_extent(edit: Edit) -> str:
    """Such as `back end ck, 12 targets in 3 cells of gemm, fmha`."""
    parts = [f"back end {edit.backend}"] if edit.backend else []
    if edit.cells:
        ops = edit.ops
        # A setting of the back end reaches every op, and a list of all would bury the sentence.
        named = ", ".join(ops) if len(ops) <= _MOST_OPS_NAMED else count(len(ops), "op")
        targets = "" if edit.targets is None else f"{count(edit.targets, 'target')} in "
        parts.append(f"{targets}{count(len(edit.cells), 'cell')} of {named}")
    return ", ".join(parts)


def _write_section(section: _Section, markdown: bool, most_rows: int | None) -> list[str]:
    rows = []
    for row in section.rows[:most_rows]:
        # Only a comment has a size limit.
        rows.append([_shorten(item) if markdown and isinstance(item, str) else item for item in row])
    blocks = [f"### {section.title}" if markdown else section.title]
    if section.headers:
        blocks.append(table(section.headers, rows, markdown))
    elif rows:
        blocks.append("\n".join(_list_item(row, markdown) for row in rows))
    if hidden := len(section.rows) - len(rows):
        blocks.append(f"… and {hidden:,} more; `--format json` has them all.")
    return blocks


def _list_item(row: Sequence[object], markdown: bool) -> str:
    parts = []
    for item in filter(None, row):
        parts.append(escape(str(item)) if markdown else " ".join(str(item).split()))
    return f"- {' — '.join(parts)}"


def _cell_count(groups: Sequence[CellGroup]) -> int:
    return sum(len(group.product) for group in groups)


def _signed(number: int) -> str:
    return f"{number:+,}".replace("-", "−")


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"
