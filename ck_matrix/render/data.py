"""The matrix for spreadsheets and for programs."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from typing import Any

from ck_matrix.model.matrix import Matrix, Note
from ck_matrix.model.records import dump_document
from ck_matrix.render.inline import to_text
from ck_matrix.render.marks import mark_of, marks
from ck_matrix.resolve.cells import standings

__all__ = ["note_text", "render_csv", "render_json"]

FORMAT = 1

_FORMULA = re.compile(r"^(?='*[=+\-@])")


def note_text(note: Note) -> str:
    return to_text(note.text) if note.is_markdown else note.text


def render_csv(matrix: Matrix) -> str:
    """One row for each op, and one column, headed `AXIS: VALUE`, for each value."""
    columns = [(axis.name, value) for axis in matrix.axes.values() for value in axis.values]
    keys = list(dict.fromkeys(key for op in matrix.ops.values() for key in op.details))
    rows = [["family", "op", *(f"{axis}: {value}" for axis, value in columns), "weight", *keys, "notes"]]
    for name, own in marks(matrix).items():
        op, weight = matrix.ops[name], matrix.weights.get(name)
        notes = " ".join(f"[{note}] {note_text(matrix.notes[note])}" for note in op.notes)
        shown = [own.get(column, "") for column in columns]
        details = [op.details.get(key, "") for key in keys]
        rows.append([op.family, name, *shown, weight.text if weight else "", *details, notes])
    text = io.StringIO()
    # A spreadsheet would run a cell that starts like a formula. Some split at semicolons, hence quotes.
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(
        [_FORMULA.sub("'", " ".join(cell.split())) for cell in row] for row in rows
    )
    return text.getvalue()


def render_json(matrix: Matrix) -> str:
    """Axes, states and notes, then one line for each op with its marks and all its cells."""
    cells = defaultdict(list)
    for standing in standings(matrix):
        cells[standing.cell.op].append(
            {
                "values": standing.cell.values,
                "supported": standing.supported,
                "mark": mark_of(matrix, standing),
                "state": standing.state,
                "causes": [cause.label for cause in standing.causes],
                "needs": standing.options,
            }
        )
    header = {
        "format": FORMAT,
        "axes": {name: list(axis.values) for name, axis in matrix.axes.items()},
        "device_axis": matrix.device_axis,
        "states": {
            name: {"mark": state.mark, "meaning": state.meaning, "supported": state.supported}
            for name, state in matrix.states.items()
        },
        "notes": {name: note_text(note) for name, note in matrix.notes.items()},
    }
    return dump_document(
        header,
        "ops",
        (_op(matrix, name, own) | {"cells": cells[name]} for name, own in marks(matrix).items()),
    )


def _op(matrix: Matrix, name: str, own: dict[tuple[str, str], str]) -> dict[str, Any]:
    op, weight = matrix.ops[name], matrix.weights.get(name)
    return {
        "op": name,
        "family": op.family or None,
        "details": op.details,
        "notes": op.notes,
        "weight": float(weight.value) if weight else None,
        "marks": {
            axis: {value: own[axis, value] for value in matrix.axes[axis].values if (axis, value) in own}
            for axis in op.values
        },
    }
