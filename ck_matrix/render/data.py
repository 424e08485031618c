"""The matrix for spreadsheets and for programs."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from ck_matrix.model.matrix import Matrix, Note
from ck_matrix.model.page import Column
from ck_matrix.model.records import dump_document
from ck_matrix.render.inline import to_text
from ck_matrix.render.marks import (
    SUPPORTED,
    best_marks,
    mark_of,
    partial_columns,
    partial_mark,
    standings_by_op,
)
from ck_matrix.resolve.cells import Standing

__all__ = ["note_text", "render_csv", "render_json"]

FORMAT = 1

_FORMULA = re.compile(r"^(?='*[=+\-@])")


def note_text(note: Note) -> str:
    return to_text(note.text) if note.is_markdown else note.text


def render_csv(matrix: Matrix) -> str:
    """One row for each op, and one column, headed `AXIS: VALUE`, for each value."""
    columns: list[Column] = []
    for axis in matrix.axes.values():
        columns += [(axis.name, value) for value in axis.values]
    detail_keys: dict[str, None] = {}
    for op in matrix.ops.values():
        detail_keys.update(dict.fromkeys(op.details))

    headings = [f"{axis}: {value}" for axis, value in columns]
    rows = [["family", "op", *headings, "weight", *detail_keys, "notes"]]
    for name, cells in standings_by_op(matrix).items():
        op, weight = matrix.ops[name], matrix.weights.get(name)
        best = best_marks(matrix, cells)
        for column in partial_columns(cells):
            if best[column] == SUPPORTED:
                best[column] = partial_mark(matrix)
        shown = [best.get(column, "") for column in columns]
        details = [op.details.get(key, "") for key in detail_keys]
        notes = " ".join(f"[{note}] {note_text(matrix.notes[note])}" for note in op.notes)
        rows.append([op.family, name, *shown, weight.text if weight else "", *details, notes])

    text = io.StringIO()
    # Some spreadsheets split at semicolons, hence the quotes.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        writer.writerow(map(_as_csv_text, row))
    return text.getvalue()


def _as_csv_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return _FORMULA.sub("'", " ".join(text.split()))


def render_json(matrix: Matrix) -> str:
    """Axes, states and notes, then one line for each op with its marks and all its cells."""
    states = {}
    for name, state in matrix.states.items():
        states[name] = {"mark": state.mark, "meaning": state.meaning, "supported": state.supported}
    header = {
        "format": FORMAT,
        "axes": {name: list(axis.values) for name, axis in matrix.axes.items()},
        "device_axis": matrix.device_axis,
        "states": states,
        "notes": {name: note_text(note) for name, note in matrix.notes.items()},
    }
    ops = (_op_record(matrix, name, cells) for name, cells in standings_by_op(matrix).items())
    return dump_document(header, "ops", ops)


def _op_record(matrix: Matrix, name: str, cells: Sequence[Standing]) -> dict[str, Any]:
    op, weight = matrix.ops[name], matrix.weights.get(name)
    best = best_marks(matrix, cells)
    marks_by_axis: dict[str, dict[str, str]] = {}
    for axis in op.values:
        values = matrix.axes[axis].values
        marks_by_axis[axis] = {value: best[axis, value] for value in values if (axis, value) in best}
    return {
        "op": name,
        "family": op.family or None,
        "details": op.details,
        "notes": op.notes,
        "weight": float(weight.value) if weight else None,
        "marks": marks_by_axis,
        "cells": [_cell_record(matrix, standing) for standing in cells],
    }


def _cell_record(matrix: Matrix, standing: Standing) -> dict[str, Any]:
    return {
        "values": standing.cell.values,
        "supported": standing.supported,
        "mark": mark_of(matrix, standing),
        "state": standing.state,
        "causes": [cause.label for cause in standing.causes],
        "needs": standing.options,
    }
