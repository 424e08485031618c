"""Compare the valid targets of two matrices, and name the rule or parameter that changed them."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ck_matrix.errors import Location
from ck_matrix.expressions import Node
from ck_matrix.model.cases import CaseKey
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import CellSpace
from ck_matrix.review.diff.difference import Edit, EditKind, TargetChange
from ck_matrix.review.diff.pairs import MatrixPair, SpacePair, count_accepted, same_formula, same_tree

__all__ = [
    "TargetCounts",
    "count_targets",
    "emptied_cells",
    "removed_cases",
    "replaced_targets",
    "target_changes",
]

TargetCounts = Mapping[str, Mapping[Cell, int]]
"""The number of valid targets, by back end and supported cell."""


def count_targets(matrices: MatrixPair) -> tuple[TargetCounts, TargetCounts]:
    """Those of the base and of the head, for the ops whose targets may have changed.

    Counting is most of what `diff` costs, so the other ops are left out of both.
    """
    known_counts: dict[object, int] = {}

    def count(space: CellSpace | None) -> int:
        if space is None:
            return 0
        if space.binding.space.cases:
            return space.count()  # each cell of a suite has a list of its own
        # Many cells, on both sides, are left with the very same rules.
        key = (*space.params.items(), _rule_trees(space))
        if key not in known_counts:
            known_counts[key] = space.count()
        return known_counts[key]

    before: dict[str, dict[Cell, int]] = {backend: {} for backend in matrices.base.backends}
    after: dict[str, dict[Cell, int]] = {backend: {} for backend in matrices.head.backends}
    for counts, cells_by_op, space_of in [
        (before, matrices.was_supported, matrices.base_space),
        (after, matrices.supported, matrices.head_space),
    ]:
        for backend, op in itertools.product(counts, cells_by_op):
            spaces = matrices.spaces.get((backend, op))
            if spaces and _has_same_targets(spaces):
                continue
            for cell in cells_by_op[op]:
                counts[backend][cell] = count(space_of(backend, cell))
    return before, after


def _rule_trees(space: CellSpace) -> frozenset[Node]:
    return frozenset(node for _, node in space.rules)


def _has_same_targets(spaces: SpacePair) -> bool:
    op, matrices = spaces.cells[0].op, spaces.matrices
    # `spaces.cells` are those on both sides, so equal lengths mean that none came or went.
    has_same_cells = len(matrices.was_supported[op]) == len(spaces.cells) == len(matrices.supported[op])
    return has_same_cells and not spaces.rebound_cells and _is_unedited(spaces)


def _is_unedited(spaces: SpacePair) -> bool:
    old, new = spaces.base, spaces.head
    # A quick test that errs one way only: reordered rules count as edited, and are then counted.
    if old.params != new.params or old.cases != new.cases or len(old.rules) != len(new.rules):
        return False
    for old_rule, new_rule in zip(old.rules, new.rules, strict=True):
        if not same_formula(old_rule.formula, new_rule.formula):
            return False
    return True


def target_changes(matrices: MatrixPair, before: TargetCounts, after: TargetCounts) -> list[TargetChange]:
    """One entry for each back end and op that has a cell whose count changed."""
    changes = []
    for backend in sorted(before.keys() | after.keys()):
        old_counts, new_counts = before.get(backend, {}), after.get(backend, {})
        old_totals: Counter[str] = Counter()
        new_totals: Counter[str] = Counter()
        causes: defaultdict[str, set[str]] = defaultdict(set)
        for cell in {**old_counts, **new_counts}:
            old_count, new_count = old_counts.get(cell, 0), new_counts.get(cell, 0)
            old_totals[cell.op] += old_count
            new_totals[cell.op] += new_count
            if old_count == new_count:
                continue
            # A cell that came or went explains its own change. Any other has an edited rule or parameter.
            if cell not in old_counts:
                causes[cell.op].add("cells gained")
            elif cell not in matrices.after or not matrices.after[cell].supported:
                causes[cell.op].add("cells lost")
            elif spaces := matrices.spaces.get((backend, cell.op)):
                causes[cell.op].update(_differences(*spaces.in_cell(cell)))
            else:
                causes[cell.op].add("its space")
        for op, names in sorted(causes.items()):
            changes.append(TargetChange(backend, op, old_totals[op], new_totals[op], tuple(sorted(names))))
    return changes


def emptied_cells(matrices: MatrixPair, before: TargetCounts, after: TargetCounts) -> dict[Cell, str]:
    """The cells that stay supported and lose their last target under some back end, each with why."""
    reasons: defaultdict[Cell, list[str]] = defaultdict(list)
    for backend in sorted(before):
        for cells in matrices.kept.values():
            for cell in cells:
                # A back end that is gone has no counts, which empties all its cells.
                if before[backend].get(cell) and not after.get(backend, {}).get(cell):
                    reasons[cell].append(_why_emptied(matrices, backend, cell))
    return {cell: "; ".join(sentences) for cell, sentences in reasons.items()}


def replaced_targets(matrices: MatrixPair, before: TargetCounts, after: TargetCounts) -> Iterator[Edit]:
    """Cells that have other targets but as many, which the totals do not show."""
    for spaces in matrices.spaces.values():
        backend = spaces.backend
        for cell in spaces.cells_to_compare(_is_unedited(spaces)):
            count = after[backend][cell]
            if not count or count != before[backend][cell]:
                continue
            old_space, new_space = spaces.in_cell(cell)
            # A suite's parameters gather the values of all its cells, so only its cases tell.
            if spaces.head.cases:
                has_same_candidates = _cases(old_space).keys() == _cases(new_space).keys()
            else:
                has_same_candidates = spaces.base.params == spaces.head.params and not spaces.base.cases
            if has_same_candidates:
                # With equal counts, the targets are the same if the old rules accept all the new ones.
                # That is so where rules were only renamed or rewritten.
                old_rules = _rule_trees(old_space) - _rule_trees(new_space)
                if not old_rules or count_accepted(new_space, old_rules) == count:
                    continue
            subject = " and ".join(_differences(old_space, new_space))
            yield Edit(EditKind.TARGETS_REPLACED, subject, backend=backend, cells=(cell,))


def removed_cases(matrices: MatrixPair) -> Iterator[Edit]:
    """Tests of a suite that have fewer cases. One with as many at other values only has other targets."""
    for spaces in matrices.spaces.values():
        if not spaces.base.cases or spaces.base.cases == spaces.head.cases:
            continue
        for cell in spaces.cells:
            old_space, new_space = spaces.in_cell(cell)
            missing = Counter(_cases(old_space).values()) - Counter(_cases(new_space).values())
            for test, cases in missing.items():
                yield Edit(EditKind.CASES_REMOVED, test, backend=spaces.backend, cells=(cell,), targets=cases)


def _cases(space: CellSpace) -> dict[CaseKey, str]:
    """The cell's saved cases, each with its test. A space that is no suite's has none."""
    table = space.binding.space.cases
    return {case.key: case.test for case in table.of(space.binding.cell).values()} if table else {}


def _why_emptied(matrices: MatrixPair, backend: str, cell: Cell) -> str:
    causes = []
    if spaces := matrices.spaces.get((backend, cell.op)):
        for name, location in _differences(*spaces.in_cell(cell)).items():
            causes.append(f"{name} ({location})")
    return f"for {backend}, by a change to {' and '.join(causes) or 'which space it has'}"


def _differences(old: CellSpace, new: CellSpace) -> dict[str, Location]:
    """The parameters and rules that differ in this cell, each with its place in the head."""
    old_space, new_space = old.binding.space, new.binding.space
    locations = {}
    if old_space.cases or new_space.cases:
        if _cases(old).keys() != _cases(new).keys():
            locations["the suite's cases"] = new_space.location
    else:
        for name in old_space.params.keys() | new_space.params.keys():
            if old_space.params.get(name) != new_space.params.get(name):
                locations[f"parameter {name}"] = new_space.location

    # A rule that always holds in this cell is as good as absent.
    old_rules = {rule.name: node for rule, node in old.rules if node.value is not True}
    for rule, node in new.rules:
        old_node = old_rules.pop(rule.name, None)
        is_same = same_tree(old_node, node) if old_node else node.value is True
        if not is_same:
            locations[f"rule {rule.name}"] = rule.location
    # The old rules that are left were dropped from the space, and have no place of their own.
    for name in old_rules:
        locations[f"rule {name}"] = new_space.location
    return dict(sorted(locations.items()))
