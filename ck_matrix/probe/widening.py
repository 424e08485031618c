"""A copy of the matrix in which every cell to be tried is supported, so that the usual run can try it."""

from __future__ import annotations

import dataclasses

from ck_matrix.model.axes import Selector
from ck_matrix.model.matrix import Matrix

__all__ = ["widened"]


def widened(matrix: Matrix, selection: Selector, blank: bool) -> Matrix:
    """Each op gains the values that the selection names, or with `blank` all of them.

    Notes keep only their build options.
    """
    ops = {}
    for name, op in matrix.ops.items():
        values = {}
        for axis, listed in op.values.items():
            wanted = selection.values.get(axis, matrix.axes[axis].values if blank else ())
            values[axis] = tuple(
                value for value in matrix.axes[axis].values if value in listed or value in wanted
            )
        ops[name] = dataclasses.replace(op, values=values, unsupported=(), untried=(), states={})
    notes = {name: dataclasses.replace(note, unsupported=(), only=()) for name, note in matrix.notes.items()}
    return dataclasses.replace(matrix, ops=ops, notes=notes)
