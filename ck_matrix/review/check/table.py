"""Checks of the table itself: constraints, footnotes, weights and codes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ck_matrix.errors import Location
from ck_matrix.model.axes import Axis, Selector
from ck_matrix.model.matrix import Matrix
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.review.check.findings import Finding, error, warning

__all__ = ["CHECKS"]

_ROUNDING = 0.005


def constraints_match(matrix: Matrix) -> Iterator[Finding]:
    def matches(selector: Selector) -> bool:
        ops = [matrix.ops[name] for name in (matrix.ops if selector.ops is None else selector.ops)]
        return any(
            all(own.intersection(op.values.get(axis, ())) for axis, own in selector.values.items())
            for op in ops
        )

    owners = {f"note {name}": (*own.unsupported, *own.only, *own.when) for name, own in matrix.notes.items()}
    owners |= {
        name: (*own.unsupported, *itertools.chain(*own.states.values())) for name, own in matrix.ops.items()
    }
    for owner, selectors in owners.items():
        for selector in itertools.filterfalse(matches, selectors):
            why = (
                "no op cites the note or is named here"
                if selector.ops == frozenset()
                else "no op concerned has these values"
            )
            yield error(
                "never-matches",
                owner,
                f"this constraint of {owner} can never match: {why}",
                selector.location,
            )


def notes_are_cited(matrix: Matrix) -> Iterator[Finding]:
    cited = {name for op in matrix.ops.values() for name in op.notes}
    for name, note in matrix.notes.items():
        if name not in cited:
            yield warning("uncited-note", name, f"no op cites note {name}", note.location)


def supported_ops_have_weights(matrix: Matrix) -> Iterator[Finding]:
    supported = {cell.op for cell in supported_cells(matrix)}
    for name, op in matrix.ops.items() if matrix.weights else ():
        if name in supported and name not in matrix.weights:
            yield warning(
                "unweighted-op", name, f"{name} has no weight, so no daily run tests it", op.location
            )
        if name not in supported and name in matrix.weights and matrix.weights[name].value:
            message = f"{name} has a weight but no supported cell"
            yield warning("idle-weight", name, message, matrix.weights[name].location)


def weights_sum_to_one(matrix: Matrix) -> Iterator[Finding]:
    total = sum(float(weight.value) for weight in matrix.weights.values())
    if matrix.weights and abs(total - 1) > _ROUNDING:
        location = Location(next(iter(matrix.weights.values())).location.file, 1)
        yield warning(
            "weights-sum", "", f"the weights sum to {total:g}, not 1; they are normalised", location
        )


def codes_are_sound(matrix: Matrix) -> Iterator[Finding]:
    for axis in matrix.axes.values():
        reserved = {code: name for name, code in axis.codes.reserved.items()} if axis.codes else {}
        mask = axis.codes.mask if axis.codes else None
        owners: dict[int, str] = {}
        for name, value in axis.values.items():
            if (code := value.code) is None:
                continue
            subject = f"the code {code:#x} of {name}"
            if owners.setdefault(code, name) != name:
                yield error(
                    "code-collision", name, f"{subject} is also that of {owners[code]}", value.location
                )
            if mask is not None and code & ~mask:
                yield error(
                    "code-outside-mask", name, f"{subject} is outside the mask {mask:#x}", value.location
                )
            if code in reserved:
                yield error(
                    "reserved-code", name, f"{subject} is reserved, as {reserved[code]}", value.location
                )


def codes_of_an_op_fit_together(matrix: Matrix) -> Iterator[Finding]:
    """The codes of a cell's values are combined into one word."""

    def bits(axis: Axis) -> int:
        mask = axis.codes.mask or 0 if axis.codes else 0
        for value in axis.values.values() if axis.codes and axis.codes.mask is None else ():
            mask |= value.code or 0
        return mask

    used = {name: bits(axis) for name, axis in matrix.axes.items()}
    for op in matrix.ops.values():
        for first, second in itertools.combinations([axis for axis in op.values if used[axis]], 2):
            if shared := used[first] & used[second]:
                message = f"in {op.name}, the codes of {first} and {second} share the bits {shared:#x}"
                yield error("code-collision", op.name, message, matrix.axes[second].location)


CHECKS = (
    constraints_match,
    notes_are_cited,
    supported_ops_have_weights,
    weights_sum_to_one,
    codes_are_sound,
    codes_of_an_op_fit_together,
)
