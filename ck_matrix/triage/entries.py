"""Write groups as `known_failures` entries, ready to paste."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import yaml

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.load.document import compose, plain
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.signatures import telling_line
from ck_matrix.model.targets import Scalar
from ck_matrix.triage.conditions import Clause
from ck_matrix.triage.groups import Group

__all__ = ["can_quarantine", "entries_yaml", "with_entries"]

_LONGEST_NAME = 60
_WORDS = {">=": "from", "<=": "to", "!=": "not"}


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
        words = f"{group.status} {' '.join(map(str, group.condition.clauses))}"
        for sign, word in _WORDS.items():
            words = words.replace(sign, f" {word} ")
        name = stem = re.sub(r"\W+", "-", words, flags=re.ASCII)[:_LONGEST_NAME].strip("-")
        number = 1
        while name in entries or name in matrix.known_failures:
            name = f"{stem}-{(number := number + 1)}"
        entries[name] = _entry(matrix, group)
    document = {"format": 1, "known_failures": entries}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=1 << 20) if entries else ""


def with_entries(text: str, file: str, entries: str) -> str:
    """A matrix file's text with `entries_yaml` added at its end, so that what people wrote in it stays."""

    def content(own: str) -> Any:
        faults: list[Fault] = []
        with contextlib.suppress(InputError):
            document = plain(compose(own, file, faults))
            return None if faults else document

    old, new = content(text), content(entries)
    if isinstance(old, dict) and isinstance(earlier := old.get("known_failures", {}), dict):
        wanted = {"format": 1, **old, "known_failures": {**earlier, **new["known_failures"]}}
        lines = entries.splitlines(keepends=True)
        for skipped in range(3):  # the file may have `format`, and `known_failures` too
            joined = f"{text.rstrip()}\n{''.join(lines[skipped:])}".lstrip("\n")
            if content(joined) == wanted:
                return joined
    raise InputError(
        "entries can be added only where `known_failures` comes last; name another file", Location(file)
    )


class _Dumper(yaml.SafeDumper):
    def represent_list(self, items: Any) -> Any:
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


_Dumper.add_representer(list, _Dumper.represent_list)


def _entry(matrix: Matrix, group: Group) -> dict[str, Any]:
    when = [own for own in group.condition.clauses if own.name != "op" and own.name not in matrix.axes]
    entry = {
        "backend": str(group.failures[0].target.backend),
        "cells": _cells(matrix, group, when),
        "when": " and ".join(clause.expression for clause in when),
        "status": group.status,
        "reason": telling_line(group.failures[0].error) or group.status,
    }
    return {key: value for key, value in entry.items() if value}


def _cells(matrix: Matrix, group: Group, when: Sequence[Clause]) -> dict[str, list[str]]:
    """The scope, narrowed by the clauses that are not in `when`, in the words that a reader needs."""
    lists: dict[str, Sequence[Scalar]] = dict(group.scope)
    lists |= {clause.name: clause.values for clause in group.condition.clauses if clause not in when}
    cells = {str(name): list(map(str, values)) for name, values in lists.items()}
    backend, params = group.failures[0].target.backend, {clause.name for clause in when}
    spaces = {op: matrix.spaces.get((backend, op)) for op in cells["op"]}
    if ops := [op for op, space in spaces.items() if space and params <= set(space.params)]:
        cells["op"] = ops
        for axis in set(cells) - {"op"}:
            if all(set(matrix.ops[op].values.get(axis, [""])) <= set(cells[axis]) for op in ops):
                del cells[axis]
    return cells
