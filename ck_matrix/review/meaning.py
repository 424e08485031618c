"""What each declaration means for one cell, in a form that can be compared between two matrices."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping

from ck_matrix.expressions import Node
from ck_matrix.model.axes import any_matches
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import Formula
from ck_matrix.resolve.cells import Standing
from ck_matrix.resolve.targets import CellSpace

__all__ = ["build_inputs", "point_inputs"]


@functools.lru_cache(maxsize=1 << 16)
def _digest(node: Node) -> str:
    content = json.dumps([node.operator, node.value, *map(_digest, node.operands)], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()


def point_inputs(candidates: CellSpace) -> dict[str, object]:
    """What decides which targets are valid, by a name for messages."""
    rules = {f"rule {rule.name}": _digest(node) for rule, node in candidates.rules if node.value is not True}
    if cases := candidates.binding.space.cases:
        return {**rules, "its test cases": {case.key for case in cases.of(candidates.binding.cell).values()}}
    return {**rules, **{f"parameter {name}": values for name, values in candidates.params.items()}}


def build_inputs(matrix: Matrix, candidates: CellSpace, standing: Standing) -> dict[str, object]:
    """What decides how a valid target is built, run and judged, apart from source files."""
    binding, space = candidates.binding, candidates.binding.space

    def meaning(formula: Formula | None) -> str | None:
        return _digest(binding.node(formula.node)) if formula else None

    def meanings(formulas: Mapping[str, Formula]) -> dict[str, str | None]:
        return {name: meaning(formula) for name, formula in formulas.items()}

    def applies(when: Formula | None) -> bool:
        return when is None or binding.node(when.node).value is not False

    inputs: dict[str, object] = {
        "its settings": (matrix.backends[space.backend].driver, space.settings, meanings(space.derive)),
        "its time limits": (space.build_timeout, space.run_timeout),
        "its problems": [
            (meanings(problem.sizes), meaning(problem.when), problem.search, meanings(problem.case))
            for problem in space.problems
            if applies(problem.when)
        ],
    }
    inputs |= {f"{axis} {value}": binding.attributes[axis] for axis, value in standing.cell.coordinates}
    inputs |= {f"note {note.name}": note.needs for note in standing.needs}
    for when, expectation in space.expectations:
        if applies(when):
            inputs[f"expectation {expectation.name}"] = (
                meaning(when),
                dataclasses.replace(expectation, reason=""),
            )
    for name, when in space.known_failures.items():
        failure = matrix.known_failures[name]
        if any_matches(failure.cells, standing.cell) and applies(when):
            inputs[f"known failure {name}"] = meaning(when), failure.statuses, failure.signatures
    return inputs
