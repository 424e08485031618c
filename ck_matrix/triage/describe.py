"""Groups in plain text, for the terminal, and as data."""

from __future__ import annotations

from typing import Any

from ck_matrix.render.text import count
from ck_matrix.triage.groups import Group

__all__ = ["group_record", "heading", "remarks"]


def heading(group: Group) -> str:
    return f"{len(group.failures):,} {group.signature}"


def remarks(group: Group) -> list[str]:
    """The finding, its rivals, and how far it is confirmed."""
    lines = [group.finding, *(f"or else {rival}" for rival in group.rivals)]
    if (confirmation := group.confirmation) is None:
        return lines
    runs = count(confirmation.runs, "further run")
    if confirmation.doubt:
        return [*lines, f"not confirmed: {confirmation.doubt}"]
    if confirmation.undecided is None:
        return [*lines, f"tested by {runs}, chosen from a sample of a space too large to search whole"]
    if confirmation.undecided:
        return [*lines, f"not settled: {runs} left {count(confirmation.undecided, 'target')} open"]
    return [*lines, f"settled by {runs}"]


def group_record(group: Group) -> dict[str, Any]:
    return {
        "signature": group.signature,
        "status": group.status,
        "condition": {clause.name: clause.values for clause in group.condition.clauses},
        "scope": group.scope,
        "passes": group.passes,
        "passes_inside": group.passes_inside,
        "rivals": [{clause.name: clause.values for clause in own.clauses} for own in group.rivals],
        "further_runs": group.confirmation.runs if group.confirmation else 0,
        "settled": group.is_settled,
        "failures": [result.target.id for result in group.failures],
    }
