"""Which targets fail, and since when.

A sample seldom repeats a target, so a cell that passes tonight may only have missed yesterday's fault. A
failure therefore stays open until that very target does better.

The stored failures follow from the nights, taken in order. When a run is replaced or arrives late, the
store rewinds them to that run's position, and `replay_failures` applies the nights from there on again.
Runs of named targets and of changes under review take no part: their code may be any commit's.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ck_matrix.history.encoding import PASSES, BatchRows, FailureRow, RecordedRun, decode_targets
from ck_matrix.history.store import HistoryStore
from ck_matrix.model.targets import Cell, Target
from ck_matrix.resolve.known import quarantined
from ck_matrix.resolve.targets import Resolver

__all__ = [
    "FixedFailures",
    "OpenFailure",
    "OpenFailures",
    "by_signature",
    "commit_range",
    "fixed_by",
    "last_good_runs",
    "live_targets",
    "open_failures",
    "replay_failures",
]

_WORD = re.compile(r"([\w#]+)")
_FEWEST_WORDS = 3


@dataclass(frozen=True, slots=True)
class OpenFailure:
    target: Target
    place: str
    signature: str
    first_bad: RecordedRun
    """The night on which it was first seen. The commit that caused it can be older."""


@dataclass(frozen=True, slots=True)
class OpenFailures:
    """Those with one signature, or with signatures in which each op has another word."""

    signature: str
    """Words that differ by op stand side by side, as in `wrong: {c, out}[#] is #`."""
    targets: int
    example: Target
    """The one that has failed longest."""
    first_bad: RecordedRun


@dataclass(frozen=True, slots=True)
class FixedFailures:
    """Those with one signature that a night ended by doing better."""

    signature: str
    targets: int
    first_bad: RecordedRun


def replay_failures(store: HistoryStore, first_position: int) -> None:
    """Open and end failures as the nights from `first_position` on require."""
    failing: defaultdict[Cell, dict[int, list[FailureRow]]] = defaultdict(dict)
    for failure in store.open_failures():
        failing[failure.cell].setdefault(failure.row, []).append(failure)

    for batch in store.outcomes_of_nights(first_position):
        by_row = failing[batch.cell]
        # Nearly every outcome is a pass of a target that was not failing, and changes nothing.
        matters = (batch.rows[:, 2] > 0) | np.isin(batch.rows[:, 0], list(by_row))
        for row, status, signature in batch.rows[matters].tolist():
            by_row[row] = _apply_outcome(store, batch, by_row.get(row, []), row, status, signature)


def _apply_outcome(
    store: HistoryStore, batch: BatchRows, failures: Sequence[FailureRow], row: int, status: int, word: int
) -> list[FailureRow]:
    """The failures of one target that are open after its outcome, whose signature is `word` or 0."""
    still_open, is_repeat = [], False
    for failure in failures:
        # A failure seen only with uncommitted changes starts afresh once a commit shows it too.
        # From then on it has a first bad commit, and only committed code can end it.
        reaches_a_commit = failure.since.uncommitted and not batch.run.uncommitted
        is_same = word and (failure.place, failure.signature) == (batch.place, store.texts[word])
        if is_same and not reaches_a_commit:
            is_repeat = True
            still_open.append(failure)
        elif batch.run.uncommitted and not failure.since.uncommitted:
            still_open.append(failure)  # whatever the edits did, the commit is as broken as it was
        elif ending := _ending(failure.place, store.texts[status], batch):
            store.end_failure(failure, batch.run, ending)
        else:
            still_open.append(failure)
    if word and not is_repeat:
        still_open.append(store.add_failure(batch, row, word))
    return still_open


def _ending(failed_on: str, status: str, batch: BatchRows) -> str | None:
    """What another outcome makes of a failure, in the words that the file stores. None leaves it open."""
    if status == "known-failure":
        return "quarantined"
    # A failure without a place is the build's, which every outcome has tried again.
    was_retried = failed_on in ("", batch.place)
    if status in PASSES:
        return "mended" if was_retried or batch.verified else None
    if was_retried:
        return "mended" if status == "built" else "changed"
    return None


def live_targets(
    store: HistoryStore, resolver: Resolver, cell: Cell, rows: Sequence[int]
) -> dict[int, Target]:
    """The targets of these rows, without those that the matrix has since dropped or quarantined."""
    space = resolver.space(cell.op)
    if space is None:
        return {}
    table = store.target_table(cell)[list(rows)]
    defaults = resolver.matrix.spaces[store.backend, cell.op].defaults
    is_valid, codes = decode_targets(table, store.texts, resolver.points(cell), defaults)
    is_live = ~quarantined(resolver, cell, codes)
    live_rows = np.array(rows)[is_valid][is_live].tolist()
    return dict(zip(live_rows, resolver.targets_at(cell, codes[is_live]), strict=True))


def open_failures(store: HistoryStore, resolver: Resolver, cells: Collection[Cell]) -> list[OpenFailure]:
    """Oldest first. Left out are targets that the matrix has since dropped or quarantined."""
    stored, wanted = store.open_failures(), set(cells)
    rows_by_cell: defaultdict[Cell, list[int]] = defaultdict(list)
    for failure in stored:
        if failure.cell in wanted:
            rows_by_cell[failure.cell].append(failure.row)
    targets = {cell: live_targets(store, resolver, cell, rows) for cell, rows in rows_by_cell.items()}

    failures = []
    for failure in stored:
        if target := targets.get(failure.cell, {}).get(failure.row):
            failures.append(OpenFailure(target, failure.place, failure.signature, failure.since))
    # Within a night the stored order depends on which run first tried each target, so ids decide.
    return sorted(failures, key=lambda failure: (failure.first_bad.position, failure.target.id))


def by_signature(failures: Iterable[OpenFailure]) -> list[OpenFailures]:
    """Those of most targets first. `failures` are oldest first."""
    members: defaultdict[str, list[OpenFailure]] = defaultdict(list)
    for failure in failures:
        members[failure.signature].append(failure)

    # Ops name their outputs differently, so one fault can have a signature for each.
    families: list[list[str]] = []
    by_pattern: dict[tuple[str, ...], list[str]] = {}
    ops = {signature: {failure.target.cell.op for failure in alike} for signature, alike in members.items()}
    for signature in members:
        for pattern in _patterns(signature):
            family = by_pattern.get(pattern, [])
            # A family's signatures all differ in the same word, and no op has two of them.
            if family and all(
                pattern in _patterns(other) and ops[other].isdisjoint(ops[signature]) for other in family
            ):
                family.append(signature)
                break
        else:
            families.append([signature])
            for pattern in _patterns(signature):
                by_pattern.setdefault(pattern, families[-1])

    groups = []
    for family in families:
        targets: set[Target] = set()  # one target can fail in several places
        for signature in family:
            targets.update(failure.target for failure in members[signature])
        oldest = members[family[0]][0]
        groups.append(OpenFailures(_side_by_side(family), len(targets), oldest.target, oldest.first_bad))
    return sorted(groups, key=lambda group: -group.targets)


def _patterns(signature: str) -> list[tuple[str, ...]]:
    """The signature with each word of its message blanked in turn. A very short one has too little left."""
    status, _, message = signature.partition(": ")
    pieces = _WORD.split(message)  # the words are at the odd places
    if len(pieces) // 2 < _FEWEST_WORDS:
        return []
    patterns = []
    for place in range(1, len(pieces), 2):
        patterns.append((status, *pieces[:place], "", *pieces[place + 1 :]))
    return patterns


def _side_by_side(signatures: Sequence[str]) -> str:
    text = ""
    for pieces in zip(*map(_WORD.split, signatures), strict=True):
        text += pieces[0] if len(set(pieces)) == 1 else f"{{{', '.join(pieces)}}}"
    return text


def last_good_runs(store: HistoryStore, failures: Iterable[OpenFailure]) -> dict[OpenFailure, RecordedRun]:
    """For each failure that has one: the last night before it on which committed code was good.

    Good means an outcome that would end the failure. So a pass on the interpreter is no good end for a
    failure on a device, since the fault may have been there already.
    """
    by_cell: defaultdict[Cell, list[OpenFailure]] = defaultdict(list)
    for failure in failures:
        by_cell[failure.target.cell].append(failure)

    last_good = {}
    for cell, members in by_cell.items():
        waiting: defaultdict[int, list[OpenFailure]] = defaultdict(list)
        rows = store.rows_of(cell, [failure.target for failure in members])
        for row, failure in zip(rows, members, strict=True):
            waiting[row].append(failure)
        # Newest first: a cell that broke last night is settled in a few steps.
        for batch in store.outcomes_of_cell(cell, newest_first=True):
            if batch.run.is_provisional:
                continue
            statuses = dict(zip(batch.rows[:, 0].tolist(), batch.rows[:, 1].tolist(), strict=True))
            for row in statuses.keys() & waiting.keys():
                status = store.texts[statuses[row]]
                for failure in list(waiting[row]):
                    is_earlier = batch.run.position < failure.first_bad.position
                    if is_earlier and _ending(failure.place, status, batch) == "mended":
                        last_good[failure] = batch.run
                        waiting[row].remove(failure)
                if not waiting[row]:
                    del waiting[row]
            if not waiting:
                break
    return last_good


def commit_range(store: HistoryStore, target: Target) -> tuple[RecordedRun | None, RecordedRun] | None:
    """The last good and the first bad run of the target's oldest open failure, or None if it has none."""
    if (stored := store.open_failure(target)) is None:
        return None
    failure = OpenFailure(target, stored.place, stored.signature, stored.since)
    return last_good_runs(store, [failure]).get(failure), failure.first_bad


def fixed_by(store: HistoryStore, run: RecordedRun) -> list[FixedFailures]:
    """Those of most targets first."""
    members: defaultdict[str, list[FailureRow]] = defaultdict(list)
    for failure in store.failures_fixed_by(run):
        members[failure.signature].append(failure)
    groups = []
    for signature, alike in members.items():
        groups.append(FixedFailures(signature, len(alike), alike[0].since))
    return sorted(groups, key=lambda group: -group.targets)
