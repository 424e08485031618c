"""Write groups as `known_failures` entries, ready to paste."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import yaml

from ck_matrix.model.matrix import Matrix
from ck_matrix.triage.groups import Group
from ck_matrix.triage.signatures import telling_line

__all__ = ["can_quarantine", "entries_yaml"]

_LONGEST_NAME = 60


def can_quarantine(group: Group) -> bool:
    """Not where the entry would cover passes or hide the whole run, nor for a failure that went away."""
    return (
        bool(group.passes)
        and not group.passes_inside
        and not (group.confirmation and group.confirmation.doubt)
    )


def entries_yaml(matrix: Matrix, groups: Sequence[Group]) -> str:
    """A whole file for `matrix/`, or nothing. Its entries can go under any `known_failures` too."""
    entries: dict[str, Any] = {}
    for group in filter(can_quarantine, groups):
        words = [
            group.status,
            *(
                str(own).replace(">=", "-from-").replace("<=", "-to-").replace("!=", "-not-")
                for own in group.condition.clauses
            ),
        ]
        name = stem = re.sub(r"\W+", "-", " ".join(words), flags=re.ASCII)[:_LONGEST_NAME].strip("-")
        number = 1
        while name in entries or name in matrix.known_failures:
            name = f"{stem}-{(number := number + 1)}"
        entries[name] = _entry(matrix, group)
    document = {"format": 1, "known_failures": entries}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=1 << 20) if entries else ""


class _Dumper(yaml.SafeDumper):
    def represent_list(self, items: Any) -> Any:
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


_Dumper.add_representer(list, _Dumper.represent_list)


def _entry(matrix: Matrix, group: Group) -> dict[str, Any]:
    backend = group.failures[0].target.backend
    cells = {name: list(values) for name, values in group.scope.items()}
    when = []
    for clause in group.condition.clauses:
        if clause.name == "op" or clause.name in matrix.axes:
            cells[clause.name] = list(map(str, clause.values))
        else:
            when.append(clause)
    spaces = {op: space for (own, op), space in matrix.spaces.items() if own == backend}
    cells["op"] = [
        op for op in cells["op"] if op in spaces and all(own.name in spaces[op].params for own in when)
    ] or cells["op"]
    for axis in set(cells) & set(matrix.axes):
        if set(cells[axis]) >= {
            value for op in cells["op"] if op in matrix.ops for value in matrix.ops[op].values.get(axis, [""])
        }:
            del cells[axis]
    entry = {
        "backend": backend,
        "cells": {str(name): [str(value) for value in values] for name, values in cells.items()},
        "when": " and ".join(clause.expression for clause in when),
        "status": group.status,
        "reason": telling_line(group.failures[0].error) or group.status,
    }
    return {key: str(value) if isinstance(value, str) else value for key, value in entry.items() if value}
