"""Checks that read only declarations: constraints, footnotes, weights and codes.

Each is a function from the `Matrix` to its findings, listed in `CHECKS` below.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

from ck_matrix.errors import Location
from ck_matrix.model.axes import Axis, Selector
from ck_matrix.model.matrix import Matrix
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.review.check.findings import LintFinding, error, warning

__all__ = ["CHECKS", "codes_are_sound", "codes_of_an_op_fit_together"]

_WEIGHT_ROUNDING = 0.005
"""Published weights are rounded, so their sum may miss 1 by this much."""


def constraints_match(matrix: Matrix) -> Iterator[LintFinding]:
    """A constraint that matches no cell is usually aimed at the wrong op."""
    selectors_by_owner = {}
    for name, note in matrix.notes.items():
        selectors_by_owner[f"note {name}"] = (*note.unsupported, *note.only, *note.when)
    for name, op in matrix.ops.items():
        selectors_by_owner[name] = (*op.unsupported, *itertools.chain(*op.states.values()))

    for owner, selectors in selectors_by_owner.items():
        for selector in selectors:
            if _matches_some_cell(matrix, selector):
                continue
            if selector.ops == frozenset():
                why = "no op cites the note or is named here"
            else:
                why = "no op concerned has these values"
            message = f"this constraint of {owner} can never match: {why}"
            yield error("never-matches", owner, message, selector.location)


def _matches_some_cell(matrix: Matrix, selector: Selector) -> bool:
    # An op's cells are the product of its lists, so one shared value on each axis is enough.
    for name in matrix.ops if selector.ops is None else selector.ops:
        implemented = matrix.ops[name].values
        if all(wanted.intersection(implemented.get(axis, ())) for axis, wanted in selector.values.items()):
            return True
    return False


def notes_are_cited(matrix: Matrix) -> Iterator[LintFinding]:
    cited: set[str] = set()
    for op in matrix.ops.values():
        cited.update(op.notes)
    for name, note in matrix.notes.items():
        if name not in cited:
            yield warning("uncited-note", name, f"no op cites note {name}", note.location)


def supported_ops_have_weights(matrix: Matrix) -> Iterator[LintFinding]:
    if not matrix.weights:
        return  # every op then counts the same
    supported = {cell.op for cell in supported_cells(matrix)}
    for name, op in matrix.ops.items():
        weight = matrix.weights.get(name)
        if name in supported and weight is None:
            message = f"{name} has no weight, so no daily run tests it"
            yield warning("unweighted-op", name, message, op.location)
        if name not in supported and weight and weight.value:
            yield warning("idle-weight", name, f"{name} has a weight but no supported cell", weight.location)


def weights_sum_to_one(matrix: Matrix) -> Iterator[LintFinding]:
    weights = list(matrix.weights.values())
    total = sum(float(weight.value) for weight in weights)
    if weights and abs(total - 1) > _WEIGHT_ROUNDING:
        message = f"the weights sum to {total:g}, not 1; they are normalised"
        yield warning("weights-sum", "", message, Location(weights[0].location.file, 1))


def codes_are_sound(matrix: Matrix) -> Iterator[LintFinding]:
    """Within one axis, each code is unique, inside the mask and not reserved."""
    for axis in matrix.axes.values():
        reserved = {code: name for name, code in axis.codes.reserved.items()} if axis.codes else {}
        mask = axis.codes.mask if axis.codes else None
        owners: dict[int, str] = {}
        for name, value in axis.values.items():
            if (code := value.code) is None:
                continue
            subject, location = f"the code {code:#x} of {name}", value.location
            if owners.setdefault(code, name) != name:
                yield error("code-collision", name, f"{subject} is also that of {owners[code]}", location)
            if mask is not None and code & ~mask:
                yield error("code-outside-mask", name, f"{subject} is outside the mask {mask:#x}", location)
            if code in reserved:
                yield error("reserved-code", name, f"{subject} is reserved, as {reserved[code]}", location)


def codes_of_an_op_fit_together(matrix: Matrix) -> Iterator[LintFinding]:
    """The codes of a cell's values are combined into one word, so an op's axes may not share a bit."""
    bits = {name: _bits_used(axis) for name, axis in matrix.axes.items()}
    for op in matrix.ops.values():
        for first, second in itertools.combinations(op.values, 2):
            if shared := bits[first] & bits[second]:
                message = f"in {op.name}, the codes of {first} and {second} share the bits {shared:#x}"
                yield error("code-collision", op.name, message, matrix.axes[second].location)


def _bits_used(axis: Axis) -> int:
    # An axis that declares no layout of its codes is not part of the word.
    if axis.codes is None:
        return 0
    if axis.codes.mask is not None:
        return axis.codes.mask
    bits = 0
    for value in axis.values.values():
        bits |= value.code or 0
    return bits


CHECKS: Sequence[Callable[[Matrix], Iterator[LintFinding]]] = (
    constraints_match,
    notes_are_cited,
    supported_ops_have_weights,
    weights_sum_to_one,
    codes_are_sound,
    codes_of_an_op_fit_together,
)
