"""A group of failures and what is known of its cause, in plain text and as data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ck_matrix.model.results import Result, Status
from ck_matrix.model.signatures import telling_line
from ck_matrix.render.text import count
from ck_matrix.triage.conditions import Condition, in_words
from ck_matrix.triage.problems import ProblemCondition

__all__ = ["Confirmation", "Group", "message_of"]


def message_of(failure: Result) -> str:
    """The line of its error that says most, with its real numbers."""
    return telling_line(failure.error) or failure.status


@dataclass(frozen=True, slots=True)
class Confirmation:
    """What further runs have shown."""

    runs: int
    """For all the groups that share a signature with this one."""
    undecided: int | None
    """The targets that the results still leave open; None where the space was too large to search whole."""
    doubt: str = ""
    """Why the runs could not begin."""
    failures: Sequence[Result] = ()
    """The further runs that failed and belong to the group."""

    def __str__(self) -> str:
        runs = count(self.runs, "further run")
        if self.doubt:
            return f"not confirmed: {self.doubt}"
        if self.undecided is None:
            return f"tested by {runs}, chosen from a sample of a space too large to search whole"
        if self.undecided:
            return f"not settled: {runs} left {count(self.undecided, 'target')} open"
        return f"settled by {runs}"


@dataclass(frozen=True, slots=True)
class Group:
    """The failures that one fault seems to cause."""

    signature: str
    """The commonest, or `STATUS: (various messages)` if even that is one of the run's many rare ones."""
    failures: Sequence[Result]
    """Those of the run itself. The first has the commonest signature."""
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
    by_signature: Mapping[str, Sequence[Result]] = field(default_factory=dict)
    """The failures under their exact signatures, as the history stores them. The commonest comes first."""
    problems: ProblemCondition | None = None
    """What sets the problems that these targets fail apart from those that they pass."""

    @property
    def signatures(self) -> list[str]:
        return list(self.by_signature)

    @property
    def status(self) -> Status:
        """That of the commonest signature."""
        return self.failures[0].status

    @property
    def message(self) -> str:
        """What the first of the failures said."""
        return message_of(self.failures[0])

    @property
    def is_settled(self) -> bool:
        return self.confirmation is not None and self.confirmation.undecided == 0

    @property
    def tally(self) -> str:
        """Such as `12 wrong and 2 crashed`."""
        counts = Counter(failure.status for failure in self.failures)
        return in_words([f"{number:,} {status}" for status, number in counts.most_common()])

    @property
    def finding(self) -> str:
        """Such as `all 14 have pipeline=mem and warp_tile_m=32; none of 212 passes has`."""
        if not self.passes:
            return "no target got past this step, so there is nothing to compare with"
        passes = "1 pass" if self.passes == 1 else f"{self.passes:,} passes"
        if not self.condition.clauses:
            return f"no simple condition separates them from the {passes}"
        who = "it has" if len(self.failures) == 1 else f"all {len(self.failures):,} have"
        if self.passes_inside:
            return f"{who} {self.condition}, but so do {self.passes_inside:,} of {passes}"
        return f"{who} {self.condition}; none of {passes} has"

    def examples(self, most: int) -> list[Result]:
        """A failure for each of the commonest signatures, but first one for each status, however rare."""
        by_status: dict[Status, Result] = {}
        others = []
        for first, *_ in self.by_signature.values():
            if first.status in by_status:
                others.append(first)
            else:
                by_status[first.status] = first
        return [*by_status.values(), *others][:most]

    def remarks(self) -> list[str]:
        """What there is to say after the finding: the problems, the rivals, and how far it is confirmed."""
        lines = [f"or else {rival}" for rival in self.rivals]
        if self.problems:
            failed, passed = count(self.problems.failed, "such problem"), count(self.problems.passed, "other")
            lines.append(f"{self.problems}: they fail {failed} and pass {passed}")
        if len(self.by_signature) > 1:
            lines.append(f"the message takes {len(self.by_signature):,} forms")
        if self.confirmation:
            lines.append(str(self.confirmation))
        return lines

    def record(self) -> dict[str, Any]:
        """For `triage --format json`."""
        return {
            "signature": self.signature,
            "signatures": self.signatures,
            "message": self.message,
            "status": self.status,
            "condition": self.condition.record(),
            "problems": self.problems.record() if self.problems else None,
            "scope": self.scope,
            "passes": self.passes,
            "passes_inside": self.passes_inside,
            "rivals": [rival.record() for rival in self.rivals],
            "further_runs": self.confirmation.runs if self.confirmation else 0,
            "settled": self.is_settled,
            "failures": [failure.target.id for failure in self.failures],
        }
