"""The result of comparing two versions of a root."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ck_matrix.errors import Location
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.review.products import Product

__all__ = ["CellGroup", "CodeChange", "Difference", "Edit", "EditKind", "Side", "TargetChange"]

_LOSS, _REVIEW = True, False


class EditKind(enum.Enum):
    """Whether an edit counts as a loss of coverage, and the sentence that reports it."""

    # A broken kernel that failed the run before could now pass it.
    TARGETS_QUARANTINED = _LOSS, "known failure {subject} quarantines targets that had to pass"
    KNOWN_FAILURE_WIDENED = _LOSS, "known failure {subject} now also excuses {after}"
    KNOWN_GAP_ADDED = _LOSS, "known gap {subject} lets supported cells have no target"
    BACKEND_REMOVED = _LOSS, "back end {subject} is removed"
    SPACE_REMOVED = _LOSS, "space {subject} no longer lists the op, and no other space does"
    COMMAND_REMOVED = _LOSS, "the {subject} command {before} is removed"
    ARGUMENT_REMOVED = _LOSS, "the {subject} command loses an argument: {before} becomes {after}"
    VERDICT_PATTERN_REMOVED = _LOSS, "the pattern {subject}, {before}, is removed"
    SKIP_PATTERN_SET = _LOSS, "output that matches {after} now counts as a skip"
    DEVICE_REMOVED = _LOSS, "the declared devices leave fewer places to run {subject}"
    DEVICE_AXIS_REMOVED = _LOSS, "the axis {subject} no longer names the device"
    EXPECTATION_REMOVED = _LOSS, "expectation {subject} no longer demands {before}"
    EXPECTATION_NARROWED = _LOSS, "expectation {subject} demands {before} of fewer targets"
    EXPECTATION_LOOSENED = _LOSS, "expectation {subject} loosens from {before} to {after}"
    PROBLEM_REMOVED = _LOSS, "the problem {subject} no longer runs on some or all targets"
    PROBLEM_CASE_REMOVED = _LOSS, "some or all targets no longer reach the problem case {subject}"
    CASES_REMOVED = _LOSS, "the test {subject} loses cases"
    BUILD_OPTION_REMOVED = _LOSS, "note {subject} no longer passes the build option {before}"
    TIER_REMOVED = _LOSS, "tier {subject} is removed"
    METHOD_WEAKENED = _LOSS, "the method of tier {subject} weakens from {before} to {after}"
    BUDGET_LOWERED = _LOSS, "the budget of tier {subject} falls from {before} to {after}"
    STRENGTH_LOWERED = _LOSS, "the strength of tier {subject} falls from {before} to {after}"
    VERIFY_REMOVED = _LOSS, "tier {subject} no longer has to verify {before}"
    OP_LEFT_DAILY_RUN = _LOSS, "{subject} leaves the daily run"
    IRRELEVANT_ADDED = _LOSS, "a change to {subject} no longer plans any test"

    # Harmless, or beyond what a program can judge.
    SETTING_CHANGED = _REVIEW, "{subject} changes from {before} to {after}"
    DERIVED_VALUE_CHANGED = _REVIEW, "the derived value {subject} changes"
    TARGETS_REPLACED = _REVIEW, "a change to {subject} gives other targets, though as many"
    KNOWN_FAILURE_NARROWED = _REVIEW, "known failure {subject} excuses less"
    KNOWN_GAP_REMOVED = _REVIEW, "known gap {subject} covers fewer cells"
    EXPECTATION_ADDED = _REVIEW, "expectation {subject} newly demands {after}"
    EXPECTATION_CHANGED = _REVIEW, "expectation {subject} demands {after} in place of {before}"
    PROBLEM_ADDED = _REVIEW, "the problem {subject} runs on more targets"
    PROBLEM_RESIZED = _REVIEW, "the problem {subject} runs at other sizes"
    PROBLEMS_SAMPLED = _REVIEW, "the problems of space {subject} change, and only some targets were compared"
    VALUE_HELD_OFF = _REVIEW, "{after} is added, but note {subject} supports only other values"
    NOTE_TEXT_UNCHANGED = _REVIEW, "the constraint of note {subject} changes, but its text does not"
    OP_WITHOUT_SPACE = _REVIEW, "the new op {subject} has no space, so nothing builds it"
    OP_WITHOUT_WEIGHT = _REVIEW, "the new op {subject} has no weight, so no daily run tests it"
    WARNING_ACCEPTED = _REVIEW, "the warning {subject} is now accepted"

    def __init__(self, is_loss: bool, sentence: str) -> None:
        self.is_loss = is_loss
        self.sentence = sentence

    @property
    def code(self) -> str:
        """Its name in JSON."""
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True, slots=True)
class Edit:
    """One change to how supported cells are built, run, judged or sampled."""

    kind: EditKind
    subject: str
    """The name of the tier, note, setting or other thing that changed."""
    before: str | int | None = None
    after: str | int | None = None
    backend: str | None = None
    location: Location | None = None
    cells: tuple[Cell, ...] = ()
    """Empty where the edit concerns the whole root."""
    targets: int | None = None
    """How many valid targets it affects, for the kinds that count them."""

    @property
    def ops(self) -> list[str]:
        return sorted({cell.op for cell in self.cells})


@dataclass(frozen=True, slots=True)
class Side:
    """The base or the head of a comparison."""

    name: str
    matrix: Matrix | None
    """None for a commit that has no matrix."""
    is_page: bool = False


@dataclass(frozen=True, slots=True)
class CellGroup:
    """Cells of one op that changed for the same cause."""

    product: Product
    cause: str


@dataclass(frozen=True, slots=True)
class TargetChange:
    """The number of an op's valid targets, before and after."""

    backend: str
    op: str
    before: int
    after: int
    causes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class CodeChange:
    """The numeric code of an axis value, before and after."""

    axis: str
    value: str
    before: int | None
    after: int | None

    @property
    def is_breaking(self) -> bool:
        return self.before is not None


@dataclass(frozen=True, slots=True)
class Difference:
    """All that `diff` reports. A renamed op goes by its new name throughout."""

    base: Side
    head: Side
    axes: tuple[str, ...]
    gained: Sequence[CellGroup] = ()
    lost: Sequence[CellGroup] = ()
    emptied: Sequence[CellGroup] = ()
    """Cells that stay supported and lose their last valid target."""
    added_ops: Sequence[str] = ()
    removed_ops: Sequence[str] = ()
    renamed_ops: Mapping[str, str] = field(default_factory=dict)
    targets: Sequence[TargetChange] = ()
    shares: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Each op's fraction of the daily budget, before and after. Empty where none changes."""
    codes: Sequence[CodeChange] = ()
    weakened: Sequence[Edit] = ()
    """Edits that could let a broken kernel pass. Each is a loss of coverage."""
    to_review: Sequence[Edit] = ()
    """Edits that a person has to judge."""

    @property
    def marks_only(self) -> bool:
        return self.base.is_page or self.head.is_page

    @property
    def gained_cells(self) -> list[Cell]:
        return _expand(self.gained)

    @property
    def lost_cells(self) -> list[Cell]:
        return _expand(self.lost)

    @property
    def quarantined_targets(self) -> int:
        """Targets that a known failure now covers and none did before. Each counts once."""
        return sum(edit.targets or 0 for edit in self.weakened if edit.kind is EditKind.TARGETS_QUARANTINED)

    @property
    def loses_coverage(self) -> bool:
        return bool(self.lost or self.emptied or self.weakened)

    @property
    def is_breaking(self) -> bool:
        return any(change.is_breaking for change in self.codes)


def _expand(groups: Sequence[CellGroup]) -> list[Cell]:
    cells: list[Cell] = []
    for group in groups:
        cells.extend(group.product.cells())
    return cells
