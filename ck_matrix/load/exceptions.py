"""Read the declared exceptions: known failures, known gaps and accepted warnings."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ck_matrix.errors import unknown
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map, items_of
from ck_matrix.load.formulas import read_formula
from ck_matrix.model.axes import EVERYTHING, Names
from ck_matrix.model.matrix import AcceptedWarning
from ck_matrix.model.results import FAILURES
from ck_matrix.model.spaces import KnownFailure, KnownGap

__all__ = ["read_accepted_warnings", "read_known_failures", "read_known_gaps"]


def _backend(entry: Map, backends: Collection[str], words: Vocabulary) -> str | None:
    if "backend" in entry and entry["backend"] not in backends:
        words.faults.add(unknown("back end", entry["backend"], backends), entry["backend"].location)
    return entry.text("backend") or None


def _reason(entry: Map) -> str:
    return " ".join(entry.text("reason").split())


def read_known_failures(
    section: Map, backends: Collection[str], words: Vocabulary
) -> dict[str, KnownFailure]:
    failures = {}
    status_names = Names("status", dict.fromkeys(FAILURES, ()))
    for name, entry in section.items():
        if not {"cells", "when"} & set(entry):
            words.faults.add("a known failure needs `cells` or `when`", name.location)
        statuses: Any = words.find_all(entry.get("status"), status_names.find) or FAILURES
        failures[str(name)] = KnownFailure(
            name=str(name),
            backend=_backend(entry, backends, words),
            cells=words.selectors(entry.get("cells")) or (EVERYTHING,),
            when=read_formula(entry["when"], words.faults) if "when" in entry else None,
            statuses=frozenset(statuses),
            reason=_reason(entry),
            link=entry.text("link"),
            location=name.location,
            signatures=frozenset(" ".join(text.split()) for text in items_of(entry.get("signature"))),
        )
    return failures


def read_known_gaps(section: Map, backends: Collection[str], words: Vocabulary) -> dict[str, KnownGap]:
    return {
        str(name): KnownGap(
            str(name),
            _backend(entry, backends, words),
            words.selectors(entry.get("cells")),
            _reason(entry),
            name.location,
        )
        for name, entry in section.items()
    }


def read_accepted_warnings(entries: Iterable[Map]) -> tuple[AcceptedWarning, ...]:
    return tuple(
        AcceptedWarning(entry.text("check"), str(about), _reason(entry), entry.location)
        for entry in entries
        for about in items_of(entry.get("about")) or [""]
    )
