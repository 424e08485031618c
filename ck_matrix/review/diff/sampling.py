"""Compare how two matrices choose what to test: tiers, weights, and the files that the `pr` tier ignores."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction

from ck_matrix.model.matrix import Matrix, Tier
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import CellSpace
from ck_matrix.review.diff.difference import Edit, EditKind
from ck_matrix.review.diff.pairs import MatrixPair
from ck_matrix.review.diff.targets import TargetCounts
from ck_matrix.sample.budget import by_device_and_op, fair_shares, op_weights

__all__ = ["irrelevant_file_edits", "new_op_edits", "share_changes", "tier_edits", "weight_edits"]

# The methods that keep all that a method promises. The others each give something up: `each-cell` does not
# rotate through every target as `weighted` does, and `weighted` does not reach every cell in one run.
_AT_LEAST_AS_STRONG = {
    "changed": {"each-cell", "covering", "all"},
    "each-cell": {"covering", "all"},
    "weighted": {"covering", "all"},
    "covering": {"all"},
    "all": set(),
}
_METHODS_WITH_BUDGET = ("weighted", "changed")

_PLENTY_OF_TARGETS = 10**12

_NEGLIGIBLE_WEIGHT = Fraction(1, 1_000_000)
"""As a fraction of all weights. With 8,000 targets a day, such an op gets three in a year."""


def tier_edits(matrices: MatrixPair) -> Iterator[Edit]:
    base, head = matrices.base, matrices.head
    # A built-in tier cannot go: without its entry it has its defaults, which are compared like any edit.
    for name, old in base.tiers.items():
        if name not in head.tiers:
            yield Edit(EditKind.TIER_REMOVED, name)
        elif old != head.tiers[name]:
            yield from _compare_tier(matrices, old, head.tiers[name])
    for name, new in head.tiers.items():
        if name not in base.tiers:
            yield Edit(EditKind.SETTING_CHANGED, f"the method of tier {name}", None, new.method)

    # Budgets are for each device, and only a run on a cell's own device verifies it.
    if base.device_axis and base.device_axis != head.device_axis:
        yield Edit(EditKind.DEVICE_AXIS_REMOVED, base.device_axis, base.device_axis, head.device_axis)
    elif base.device_axis != head.device_axis:
        yield Edit(EditKind.SETTING_CHANGED, "the device axis", None, head.device_axis)


def _compare_tier(matrices: MatrixPair, old: Tier, new: Tier) -> Iterator[Edit]:
    name = new.name
    if new.method in _AT_LEAST_AS_STRONG[old.method]:
        yield Edit(EditKind.SETTING_CHANGED, f"the method of tier {name}", old.method, new.method)
    elif new.method != old.method:
        yield Edit(EditKind.METHOD_WEAKENED, name, old.method, new.method)

    # A budget or a strength that the tier's method does not use loses nothing when it falls.
    backends: list[str | None] = [*sorted(matrices.base.backends.keys() & matrices.head.backends.keys())]
    for backend in backends or [None]:
        before, after = old.budget_for(backend or "default"), new.budget_for(backend or "default")
        if after < before and new.method in _METHODS_WITH_BUDGET:
            yield Edit(EditKind.BUDGET_LOWERED, name, before, after, backend)
        elif after != before:
            yield Edit(EditKind.SETTING_CHANGED, f"the budget of tier {name}", before, after, backend)
    if new.strength < old.strength and new.method == "covering":
        yield Edit(EditKind.STRENGTH_LOWERED, name, old.strength, new.strength)
    elif new.strength != old.strength:
        yield Edit(EditKind.SETTING_CHANGED, f"the strength of tier {name}", old.strength, new.strength)

    if dropped := set(old.verify) - set(new.verify):
        yield Edit(EditKind.VERIFY_REMOVED, name, ", ".join(sorted(dropped)))
    elif set(old.verify) != set(new.verify):
        devices = ", ".join(sorted(old.verify)) or None, ", ".join(sorted(new.verify))
        yield Edit(EditKind.SETTING_CHANGED, f"what tier {name} must verify", *devices)


def weight_edits(matrices: MatrixPair) -> Iterator[Edit]:
    """An op leaves the daily run when its weight goes, and also when weights first appear and it has none."""
    base, head = matrices.base, matrices.head
    old_weights, new_weights = _relative_weights(base), _relative_weights(head)
    is_weighted = any(tier.method == "weighted" for tier in head.tiers.values())
    for op, cells in matrices.kept.items():
        old_op = matrices.base_op(op)
        before, after = old_weights.get(old_op, 0), new_weights.get(op, 0)
        old_text = base.weights[old_op].text if old_op in base.weights else None
        new_text = head.weights[op].text if op in head.weights else None
        # An imported table with neither weights nor spaces had no daily run to leave.
        was_sampled = bool(base.weights) or any((backend, old_op) in base.spaces for backend in base.backends)
        if is_weighted and was_sampled and after < _NEGLIGIBLE_WEIGHT <= before:
            yield Edit(EditKind.OP_LEFT_DAILY_RUN, op, old_text, new_text, cells=tuple(cells))
        # One edited weight moves every op's fraction. Only the op that was edited is listed.
        elif before != after and old_text != new_text:
            yield Edit(EditKind.SETTING_CHANGED, f"the weight of {op}", old_text, new_text)


def _relative_weights(matrix: Matrix) -> dict[str, Fraction]:
    weights = op_weights(matrix)
    total = sum(weights.values())
    return {op: weight / total for op, weight in weights.items()}


def new_op_edits(matrices: MatrixPair) -> Iterator[Edit]:
    """A new op that the table shows as supported, and that nothing will test."""
    head = matrices.head
    weights = op_weights(head)
    for op, cells in matrices.supported.items():
        if matrices.base_op(op) in matrices.base.ops:
            continue
        location = head.ops[op].location
        for backend, entry in head.backends.items():
            if (backend, op) not in head.spaces and not entry.is_partial:
                kind = EditKind.OP_WITHOUT_SPACE
                yield Edit(kind, op, backend=backend, location=location, cells=tuple(cells))
        if op not in weights:
            yield Edit(EditKind.OP_WITHOUT_WEIGHT, op, location=location, cells=tuple(cells))


def irrelevant_file_edits(matrices: MatrixPair) -> Iterator[Edit]:
    """Any new glob counts as a loss, since it may match files that are yet to be written."""
    # The last place of each glob. As in .gitignore, the last match wins, and `!` makes an exception.
    old_places = {glob: place for place, glob in enumerate(matrices.base.irrelevant)}
    new_places = {glob: place for place, glob in enumerate(matrices.head.irrelevant)}
    for glob in sorted(old_places.keys() | new_places.keys()):
        is_exception = glob.startswith("!")
        before, after = (glob if glob in old_places else None), (glob if glob in new_places else None)
        if is_exception and before and (not after or _is_overridden(glob, old_places, new_places)):
            yield Edit(EditKind.IRRELEVANT_ADDED, glob.removeprefix("!"))
        elif not is_exception and not before:
            yield Edit(EditKind.IRRELEVANT_ADDED, glob)
        elif before != after:
            yield Edit(EditKind.SETTING_CHANGED, "a glob of irrelevant files", before, after)


def _is_overridden(exception: str, old_places: Mapping[str, int], new_places: Mapping[str, int]) -> bool:
    """Whether a glob that stood before the exception now stands after it."""
    for glob in old_places.keys() & new_places.keys():
        has_moved = old_places[glob] < old_places[exception] and new_places[glob] > new_places[exception]
        if has_moved and not glob.startswith("!"):
            return True
    return False


def share_changes(
    matrices: MatrixPair, before: TargetCounts, after: TargetCounts
) -> dict[str, tuple[float, float]]:
    """Every op's share of the default back end's daily budget on both sides, if any share moved."""
    base, head = matrices.base, matrices.head
    old_backend, new_backend = _daily_backend(base, before), _daily_backend(head, after)
    old_inputs = (op_weights(base), base.tiers["daily"], base.device_axis, before.get(old_backend))
    new_inputs = (op_weights(head), head.tiers["daily"], head.device_axis, after.get(new_backend))
    # Shares depend on nothing else, and to work them out every cell has to be counted.
    if old_backend and old_backend == new_backend and old_inputs == new_inputs:
        return {}

    # An op with few targets cannot use all its share, so those not counted yet are counted now.
    old_counts, new_counts = {}, {}
    for cell in itertools.chain.from_iterable(matrices.was_supported.values()):
        old_counts[matrices.base_cell(cell)] = _capacity(before, old_backend, cell, matrices.base_space)
    for cell in itertools.chain.from_iterable(matrices.supported.values()):
        new_counts[cell] = _capacity(after, new_backend, cell, matrices.head_space)

    old_shares = {}
    for op, share in _daily_shares(base, old_backend, old_counts).items():
        old_shares[matrices.renames.get(op, op)] = share
    new_shares = _daily_shares(head, new_backend, new_counts)
    if old_shares == new_shares:
        return {}
    shares = {}
    for op in sorted(old_shares.keys() | new_shares.keys()):
        shares[op] = old_shares.get(op, 0.0), new_shares.get(op, 0.0)
    return shares


def _daily_backend(matrix: Matrix, counts: TargetCounts) -> str:
    """The default back end, or else the first by name. Empty for a page, and for a matrix that has none."""
    return min(counts, key=lambda name: (not matrix.backends[name].is_default, name), default="")


def _capacity(
    counts: TargetCounts, backend: str, cell: Cell, space_of: Callable[[str, Cell], CellSpace | None]
) -> int:
    if not backend:
        return _PLENTY_OF_TARGETS  # the weights alone decide
    if cell in counts[backend]:
        return counts[backend][cell]
    space = space_of(backend, cell)
    return space.count() if space else 0


def _daily_shares(matrix: Matrix, backend: str, counts: Mapping[Cell, int]) -> dict[str, float]:
    """Each op's fraction of the daily budget over all devices, given the valid targets of each cell."""
    weights, budget = op_weights(matrix), matrix.tiers["daily"].budget_for(backend)
    weighted_counts = {cell: count for cell, count in counts.items() if cell.op in weights}
    slots: defaultdict[str, Fraction] = defaultdict(Fraction)
    for cells_by_op in by_device_and_op(weighted_counts, matrix.device_axis).values():
        capacities = {op: sum(cells.values()) for op, cells in cells_by_op.items()}
        for op, share in fair_shares(budget, weights, capacities).items():
            slots[op] += share
    total = sum(slots.values())
    return {op: round(float(share / total), 6) for op, share in slots.items()}
