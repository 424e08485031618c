"""What the drift check found, and how it is printed."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ck_matrix.errors import Location
from ck_matrix.model.axes import Selector

__all__ = ["DriftFinding", "DriftKind", "DriftReport"]

FORMAT = 1

DriftKind = Literal["not-buildable", "not-claimed", "differs", "on-request"]
_HEADINGS: dict[DriftKind, str] = {
    "not-buildable": "Claimed but not buildable",
    "not-claimed": "Buildable but not claimed",
    "differs": "Stated differently",
    "on-request": "Buildable on request and not claimed (no drift)",
}


@dataclass(frozen=True, slots=True)
class DriftFinding:
    kind: DriftKind
    op: str
    subject: str
    """An axis, or `engine`, `cells`, `note`, `weight` or `targets`."""
    values: tuple[str, ...]
    reason: str
    location: Location
    """In the checkout."""

    def within(self, selector: Selector) -> DriftFinding | None:
        """What is left of it under a filter."""
        if not selector.has_op(self.op):
            return None
        chosen = selector.values.get(self.subject)
        if chosen is None:
            return self
        values = tuple(value for value in self.values if value in chosen)
        return dataclasses.replace(self, values=values) if values else None

    def __str__(self) -> str:
        about = " ".join(filter(None, [self.op, self.subject, ", ".join(self.values)]))
        return f"{about}: {self.reason} ({self.location})"


@dataclass(frozen=True, slots=True)
class DriftReport:
    checkout: Path
    engines: int
    """How many the checkout has."""
    cells_listed: int
    """For how many cells a builder was asked."""
    findings: tuple[DriftFinding, ...]

    @property
    def count(self) -> int:
        """How many findings are drift."""
        return sum(finding.kind != "on-request" for finding in self.findings)

    def to_text(self) -> str:
        lines = []
        for kind, heading in _HEADINGS.items():
            found = [finding for finding in self.findings if finding.kind == kind]
            if found:
                lines.append(f"{heading}:")
                for finding in found:
                    lines.append(f"  {finding}")
                lines.append("")
        listed = f" and its builders' lists for {self.cells_listed} cells" if self.cells_listed else ""
        outcome = {0: "No drift", 1: "1 difference"}.get(self.count, f"{self.count} differences")
        return "\n".join([*lines, f"{outcome} from the {self.engines} engines of {self.checkout}{listed}.\n"])

    def to_json(self) -> str:
        records = []
        for finding in self.findings:
            records.append({**dataclasses.asdict(finding), "location": str(finding.location)})
        header = {"checkout": str(self.checkout), "engines": self.engines, "cells_listed": self.cells_listed}
        return json.dumps({"format": FORMAT, **header, "findings": records}, indent=2) + "\n"
