"""Compare the valid targets of two matrices, and name the rule or parameter that changed them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ck_matrix.model.targets import Cell
from ck_matrix.resolve.targets import CellSpace
from ck_matrix.review.diff.difference import Edit, EditKind, TargetChange
from ck_matrix.review.diff.pairs import MatrixPair, SpacePair, count_where, same_formula, same_tree

__all__ = ["TargetCounts", "count_targets", "emptied_cells", "replaced_targets", "target_changes"]

TargetCounts = Mapping[str, Mapping[Cell, int]]
"""The number of valid targets, by back end and supported cell."""


def count_targets(matrices: MatrixPair) -> tuple[TargetCounts, TargetCounts]:
    """Those of the base and of the head. Counting is most of what `diff` costs."""
    after: dict[str, dict[Cell, int]] = {}
    for backend, resolver in matrices.head_resolvers.items():
        after[backend] = {}
        for cells in matrices.supported.values():
            for cell in cells:
                after[backend][cell] = resolver.count(cell)

    # A cell whose rules, parameters and attributes are all unchanged need not be counted twice.
    unchanged: defaultdict[str, set[Cell]] = defaultdict(set)
    for spaces in matrices.spaces.values():
        if _is_unedited(spaces):
            unchanged[spaces.backend].update(set(spaces.cells).difference(spaces.rebound_cells))
    before: dict[str, dict[Cell, int]] = {}
    for backend, resolver in matrices.base_resolvers.items():
        before[backend] = {}
        for cell, standing in matrices.before.items():
            if cell in unchanged[backend]:
                before[backend][cell] = after[backend][cell]
            elif standing.supported:
                before[backend][cell] = resolver.count(standing.cell)
    return before, after


def _is_unedited(spaces: SpacePair) -> bool:
    old, new = spaces.base, spaces.head
    if old.params != new.params or len(old.rules) != len(new.rules):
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
            if cell not in old_counts:
                causes[cell.op].add("cells gained")
            elif cell not in matrices.after or not matrices.after[cell].supported:
                causes[cell.op].add("cells lost")
            else:
                causes[cell.op].update(_causes(matrices, backend, cell))
        for op, names in sorted(causes.items()):
            changes.append(TargetChange(backend, op, old_totals[op], new_totals[op], tuple(sorted(names))))
    return changes


def emptied_cells(matrices: MatrixPair, before: TargetCounts, after: TargetCounts) -> dict[Cell, str]:
    """The cells that stay supported and lose their last target under some back end, each with why."""
    reasons: defaultdict[Cell, list[str]] = defaultdict(list)
    for backend in sorted(before):
        for cells in matrices.kept.values():
            for cell in cells:
                if before[backend][cell] and not after.get(backend, {}).get(cell):
                    causes = " and ".join(_causes(matrices, backend, cell).values())
                    reasons[cell].append(f"for {backend}, by a change to {causes}")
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
            if spaces.base.params == spaces.head.params:
                # Rules that are only renamed or rewritten still accept each other's targets.
                unfamiliar = {node for _, node in old_space.rules} - {node for _, node in new_space.rules}
                if not unfamiliar or count_where(new_space, unfamiliar) == count:
                    continue
            subject = " and ".join(_differences(old_space, new_space))
            yield Edit(EditKind.TARGETS_REPLACED, subject, backend=backend, cells=(cell,))


def _causes(matrices: MatrixPair, backend: str, cell: Cell) -> dict[str, str]:
    spaces = matrices.spaces.get((backend, cell.op))
    return _differences(*spaces.in_cell(cell)) if spaces else {"its space": "which space it has"}


def _differences(old: CellSpace, new: CellSpace) -> dict[str, str]:
    """The parameters and rules that differ in this cell: each name, and the name with its place."""
    old_space, new_space = old.binding.space, new.binding.space
    places = {}
    for name in old_space.params.keys() | new_space.params.keys():
        if old_space.params.get(name) != new_space.params.get(name):
            places[f"parameter {name}"] = new_space.location

    # A rule that always holds in this cell is as good as absent.
    old_rules = {rule.name: node for rule, node in old.rules if node.value is not True}
    for rule, node in new.rules:
        old_node = old_rules.pop(rule.name, None)
        if not (same_tree(old_node, node) if old_node else node.value is True):
            places[f"rule {rule.name}"] = rule.location
    for name in old_rules:
        places[f"rule {name}"] = new_space.location
    return {name: f"{name} ({places[name]})" for name in sorted(places)}
