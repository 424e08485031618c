"""A group of failures and what is known of its cause."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ck_matrix.model.results import Result, Status
from ck_matrix.render.text import count
from ck_matrix.triage.conditions import Condition

__all__ = ["Confirmation", "Group"]


@dataclass(frozen=True, slots=True)
class Confirmation:
    runs: int
    """Further runs for all the groups of the signature."""
    undecided: int | None
    """The targets that the results still leave open; None where the space was too large to search whole."""
    doubt: str = ""
    """Why the runs could not begin."""


@dataclass(frozen=True, slots=True)
class Group:
    signature: str
    failures: Sequence[Result]
    """Those of the run itself."""
    condition: Condition
    passes: int
    """How many targets got past the step at which these fail."""
    passes_inside: int = 0
    """How many of those meet the condition. With none, it separates."""
    rivals: Sequence[Condition] = ()
    """Other conditions, about as small, that separate too."""
    scope: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The ops and devices that gave evidence. The condition says nothing of others."""
    confirmation: Confirmation | None = None

    @property
    def status(self) -> Status:
        return self.failures[0].status

    @property
    def is_settled(self) -> bool:
        return self.confirmation is not None and self.confirmation.undecided == 0

    @property
    def finding(self) -> str:
        """Such as `all 14 have pipeline=mem and warp_tile_m=32; none of 212 passes has`."""
        passes = count(self.passes, "pass").replace("passs", "passes")
        if not self.passes:
            return "no target got past this step, so there is nothing to compare with"
        if not self.condition.clauses:
            return f"no simple condition separates them from the {passes}"
        who = "it has" if len(self.failures) == 1 else f"all {len(self.failures):,} have"
        if self.passes_inside:
            return f"{who} {self.condition}, but so do {self.passes_inside:,} of {passes}"
        return f"{who} {self.condition}; none of {passes} has"
