"""Read the known failures, known gaps, code paths and accepted warnings."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ck_matrix.errors import unknown
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map, items_of
from ck_matrix.load.formulas import read_formula
from ck_matrix.load.sources import check_glob
from ck_matrix.model.axes import EVERYTHING, Names
from ck_matrix.model.matrix import AcceptedWarning
from ck_matrix.model.results import FAILURES
from ck_matrix.model.spaces import CodePath, KnownFailure, KnownGap

__all__ = ["read_accepted_warnings", "read_code_paths", "read_known_failures", "read_known_gaps"]


def _backend(entry: Map, backends: Collection[str], vocabulary: Vocabulary) -> str | None:
    """The one back end that the entry is for, or None if it is for all."""
    if "backend" in entry and entry["backend"] not in backends:
        vocabulary.faults.add(unknown("back end", entry["backend"], backends), entry["backend"].location)
    return entry.text("backend") or None


def _reason(entry: Map) -> str:
    return " ".join(entry.text("reason").split())


def read_known_failures(
    section: Map, backends: Collection[str], vocabulary: Vocabulary
) -> dict[str, KnownFailure]:
    failures = {}
    status_names = Names("status", dict.fromkeys(FAILURES, ()))
    for name, entry in section.items():
        if not {"cells", "when"} & set(entry):
            vocabulary.faults.add("a known failure needs `cells` or `when`", name.location)
        statuses: Any = vocabulary.find_all(entry.get("status"), status_names.find) or FAILURES
        failures[str(name)] = KnownFailure(
            name=str(name),
            backend=_backend(entry, backends, vocabulary),
            cells=vocabulary.selectors(entry.get("cells"), with_heirs=False) or (EVERYTHING,),
            when=read_formula(entry["when"], vocabulary.faults) if "when" in entry else None,
            statuses=frozenset(statuses),
            reason=_reason(entry),
            link=entry.text("link"),
            location=name.location,
            signatures=frozenset(" ".join(text.split()) for text in items_of(entry.get("signature"))),
        )
    return failures


def read_code_paths(section: Map, backends: Collection[str], vocabulary: Vocabulary) -> dict[str, CodePath]:
    paths = {}
    for name, entry in section.items():
        if not {"cells", "when"} & set(entry):
            vocabulary.faults.add("a code path needs `cells` or `when`", name.location)
        paths[str(name)] = CodePath(
            name=str(name),
            backend=_backend(entry, backends, vocabulary),
            files=tuple(map(check_glob, items_of(entry.get("files")))),
            cells=vocabulary.selectors(entry.get("cells")) or (EVERYTHING,),
            when=read_formula(entry["when"], vocabulary.faults) if "when" in entry else None,
        )
    return paths


def read_known_gaps(section: Map, backends: Collection[str], vocabulary: Vocabulary) -> dict[str, KnownGap]:
    gaps = {}
    for name, entry in section.items():
        gaps[str(name)] = KnownGap(
            name=str(name),
            backend=_backend(entry, backends, vocabulary),
            cells=vocabulary.selectors(entry.get("cells")),
            reason=_reason(entry),
            location=name.location,
        )
    return gaps


def read_accepted_warnings(entries: Iterable[Map]) -> tuple[AcceptedWarning, ...]:
    accepted = []
    for entry in entries:
        # One for each subject, so that `check` can say which of them is no longer needed.
        for subject in items_of(entry.get("about")) or [""]:
            accepted.append(
                AcceptedWarning(entry.text("check"), str(subject), _reason(entry), entry.location)
            )
    return tuple(accepted)
