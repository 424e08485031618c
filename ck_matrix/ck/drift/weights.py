"""The matrix's op weights against the checkout's."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

from ck_matrix.ck.drift.findings import DriftFinding, DriftKind
from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_json
from ck_matrix.model.matrix import Matrix

__all__ = ["compare_weights"]

_FILE = "tile_engine/sampling/op_weights.json"


def compare_weights(matrix: Matrix, checkout: Path) -> Iterator[DriftFinding]:
    """Weights are compared as they are written, since that is how the table shows them."""
    ours = {op: float(weight.value) for op, weight in matrix.weights.items()}
    exists = (checkout / _FILE).is_file()
    named = _read(checkout / _FILE) if exists else {}
    theirs = {matrix.op_names.find(op) if op in matrix.op_names else op: named[op] for op in named}
    sums = f"they sum to {math.fsum(ours.values()):g} and {math.fsum(theirs.values()):g}"
    for op in dict.fromkeys([*ours, *theirs]):
        kind: DriftKind = "differs"
        if op not in ours:
            kind, reason = "not-claimed", f"the checkout has {theirs[op]:g}, the matrix none"
        elif op not in theirs:
            reason = f"the matrix has {ours[op]:g}, the checkout {'none' if exists else 'no weights file'}"
        elif not math.isclose(ours[op], theirs[op]):
            reason = f"the matrix has {ours[op]:g}, the checkout {theirs[op]:g}; over all ops {sums}"
        else:
            continue
        yield DriftFinding(kind, op, "weight", (), reason, Location(_FILE))


def _read(path: Path) -> dict[str, float]:
    try:
        return {op: float(weight) for op, weight in read_json(path)["weights"].items()}
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise InputError('expected {"weights": {OP: NUMBER, ...}}', Location(str(path))) from None
