"""What the plan, triage and the history say about a run, as plain text for its HTML report."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ck_matrix.model.targets import Cell

__all__ = ["GroupDigest", "RunDigest"]


@dataclass(frozen=True, slots=True)
class GroupDigest:
    """Failures that probably have one cause."""

    tally: str
    """Such as `12 wrong and 2 crashed`."""
    heading: str
    """The condition that they share."""
    message: str
    command: str
    """Repeats one of them."""
    remarks: Sequence[str] = ()
    age: str = ""
    """Such as `new`, or since when. Empty where there is no earlier run to compare with."""


@dataclass(frozen=True, slots=True)
class RunDigest:
    groups: Sequence[GroupDigest] = ()
    changes_heading: str = "New"
    changes: Sequence[str] = ()
    still_open: Sequence[str] = ()
    """Earlier failures that no run has shown to be fixed."""
    evidence: Sequence[str] = ()
    """Where targets ran, and so what their passes prove."""
    empty_cells: Collection[Cell] = ()
    """Those that the plan selected and found no valid target in."""
