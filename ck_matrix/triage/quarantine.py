"""Write groups as `known_failures` entries, and add them to a file and keep what people wrote there."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.files import decode, read_bytes, write_atomically
from ck_matrix.load.document import compose, plain
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import FAILURES, Status
from ck_matrix.model.signatures import signature, signature_of
from ck_matrix.model.targets import Scalar
from ck_matrix.text import printable
from ck_matrix.triage.conditions import Clause
from ck_matrix.triage.groups import Group
from ck_matrix.triage.problems import last_attempt

__all__ = ["add_entries", "can_quarantine", "entries_yaml"]

Entry = dict[str, Any]

_LONGEST_NAME = 60
_OPERATORS_IN_NAMES = {">=": "from", "<=": "to", "!=": "not"}
_MATCHING_KEYS = ("backend", "cells", "when", "status", "signature")
"""What decides which failures an entry covers. People edit the rest."""
_INDENTS = (2, 4, 3, 8)


def can_quarantine(group: Group) -> bool:
    """Not where the entry would cover passes or hide the whole run, nor for a failure that went away."""
    is_in_doubt = group.confirmation is not None and bool(group.confirmation.doubt)
    return group.passes > 0 and not group.passes_inside and not is_in_doubt


def entries_yaml(matrix: Matrix, groups: Sequence[Group]) -> str:
    """A whole file for `matrix/`, or nothing. Its entries can go under any `known_failures` too."""
    entries = _entries(matrix, groups, {})
    return _as_yaml(entries) if entries else ""


def add_entries(matrix: Matrix, groups: Sequence[Group], path: Path) -> None:
    """Append to a matrix file the entries that it lacks. Every byte that it had stays as it was.

    Loading and dumping the file would lose its comments, so text is appended. The new file is then read back,
    and written only if it means the old one plus the entries.
    """
    if not any(map(can_quarantine, groups)):
        return
    content = read_bytes(path)
    document = _read(decode(content, str(path)), str(path))
    if not isinstance(document, dict) or not isinstance(document.get("known_failures", {}), dict):
        raise InputError(
            "this is not a matrix file, so no entry is added; name another file", Location(str(path))
        )
    existing = document.get("known_failures", {})
    if not (entries := _entries(matrix, groups, existing)):
        return
    added = _read(_as_yaml(entries), str(path))["known_failures"]
    wanted = {"format": 1, **document, "known_failures": {**existing, **added}}

    newline = "\r\n" if b"\r\n" in content else "\n"
    if content.removeprefix(codecs.BOM_UTF8) and not content.endswith(b"\n"):
        content += newline.encode()
    # The file may have the first line, `format`, or the second too, and may indent by more than two.
    for indent, lines_it_has in itertools.product(_INDENTS, range(3)):
        lines = _as_yaml(entries, indent).splitlines()[lines_it_has:]
        longer = content + (newline.join(lines) + newline).encode()
        if _read(decode(longer, str(path)), str(path)) == wanted:
            write_atomically(path, longer)
            return
    raise InputError(
        "entries can be added only where `known_failures` comes last; name another file", Location(str(path))
    )


def _read(text: str, file: str) -> Any:
    """What the loader makes of a file, or None if it would refuse it."""
    faults: list[Fault] = []
    try:
        document = plain(compose(text, file, faults))
    except InputError:
        return None
    return None if faults else document


class _Dumper(yaml.SafeDumper):
    """Lists stand on one line, as people write them. Tuples, which hold long texts, get a line for each."""

    def represent_list(self, items: Any) -> Any:
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=isinstance(items, list))


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(tuple, _Dumper.represent_list)


def _as_yaml(entries: Mapping[str, Entry], indent: int = 2) -> str:
    document = {"format": 1, "known_failures": entries}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, indent=indent, width=1 << 20)


def _entries(matrix: Matrix, groups: Sequence[Group], existing: Mapping[str, Any]) -> dict[str, Entry]:
    """By name, an entry for each group that can have one and that has none among the `existing`."""
    covered = []
    for entry in existing.values():
        if isinstance(entry, dict):  # a file outside matrix/ has not been checked
            covered.append(_coverage(entry))
    entries: dict[str, Entry] = {}
    for group in filter(can_quarantine, groups):
        entry = _entry(matrix, group)
        # Compared as the loader reads it, since that is how the existing ones come.
        if covered and _coverage(_read(_as_yaml({"new": entry}), "")["known_failures"]["new"]) in covered:
            continue
        entries[_name(group, {*entries, *existing, *matrix.known_failures})] = entry
    return entries


def _coverage(entry: Entry) -> list[Any]:
    return list(map(entry.get, _MATCHING_KEYS))


def _name(group: Group, taken: Container[str]) -> str:
    """Such as `wrong-lanes-from-4`, with a number after it if that is taken."""
    words = " ".join([group.status, *map(str, group.condition.clauses)])
    for operator, word in _OPERATORS_IN_NAMES.items():
        words = words.replace(operator, f" {word} ")
    name = stem = re.sub(r"\W+", "-", words, flags=re.ASCII)[:_LONGEST_NAME].strip("-")
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def _entry(matrix: Matrix, group: Group) -> Entry:
    # Clauses on `op` and the axes go into `cells`, and those on parameters into `when`.
    on_parameters = []
    for clause in group.condition.clauses:
        if clause.name != "op" and clause.name not in matrix.axes:
            on_parameters.append(clause)
    statuses, signatures = _outcomes(group)
    entry = {
        "backend": str(group.failures[0].target.backend),
        "cells": _cells(matrix, group, on_parameters),
        "when": " and ".join(clause.expression for clause in on_parameters),
        "status": statuses[0] if len(statuses) == 1 else statuses,
        "signature": signatures[0] if len(signatures) == 1 else tuple(signatures),
        "reason": printable(group.message),
    }
    return {key: value for key, value in entry.items() if value}


def _outcomes(group: Group) -> tuple[list[Status], list[str]]:
    """Every status and signature with which the group's targets fail.

    A run matches each problem against the entry, so the worst problem of each target is not enough.
    """
    failures = [*group.failures, *(group.confirmation.failures if group.confirmation else ())]
    statuses: set[Status] = set()
    signatures: set[str] = set()
    for failure in failures:
        has_failed_problem = False
        for run in last_attempt(failure):
            if run.status in FAILURES:
                has_failed_problem = True
                statuses.add(run.status)
                signatures.add(signature_of(failure.target, run.status, run.error))
        if not has_failed_problem:  # it failed before any problem ran
            statuses.add(failure.status)
            signatures.add(signature(failure))
    return sorted(statuses), sorted(signatures)


def _cells(matrix: Matrix, group: Group, on_parameters: Sequence[Clause]) -> dict[str, list[str]]:
    """The group's scope, narrowed by its clauses on `op` and the axes, in the words that a reader needs."""
    chosen: dict[str, Sequence[Scalar]] = dict(group.scope)
    for clause in group.condition.clauses:
        if clause not in on_parameters:
            chosen[clause.name] = clause.values
    # The loader's texts are a subclass of `str`, which YAML's dumper refuses.
    cells = {}
    for name, values in chosen.items():
        cells[str(name)] = list(map(str, values))

    # An op whose space lacks one of the parameters cannot meet the condition.
    backend = group.failures[0].target.backend
    ops = []
    for op in cells["op"]:
        space = matrix.spaces.get((backend, op))
        if space and all(clause.name in space.params for clause in on_parameters):
            ops.append(op)
    if not ops:  # the matrix has changed since the run
        return cells
    cells["op"] = ops

    # An axis on which the entry takes all that its ops have goes without saying.
    for axis in set(cells) - {"op"}:
        if all(set(matrix.ops[op].values.get(axis, [""])) <= set(cells[axis]) for op in ops):
            del cells[axis]
    return cells
