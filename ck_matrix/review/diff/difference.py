"""The outcome of comparing two sides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.review.products import Product

__all__ = ["Because", "CodeChange", "Difference", "Side", "TargetChange"]


@dataclass(frozen=True, slots=True)
class Side:
    name: str
    matrix: Matrix | None
    """None for a commit that has no matrix."""
    is_page: bool = False


@dataclass(frozen=True, slots=True)
class Because:
    product: Product
    cause: str


@dataclass(frozen=True, slots=True)
class TargetChange:
    backend: str
    op: str
    before: int
    after: int
    causes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class CodeChange:
    axis: str
    value: str
    before: int | None
    after: int | None

    @property
    def is_breaking(self) -> bool:
        return self.before is not None


@dataclass(frozen=True, slots=True)
class Difference:
    base: Side
    head: Side
    axes: tuple[str, ...]
    gained: Sequence[Because] = ()
    lost: Sequence[Because] = ()
    emptied: Sequence[Because] = ()
    """Cells that stay supported and lose their last valid target."""
    added_ops: Sequence[str] = ()
    removed_ops: Sequence[str] = ()
    renamed_ops: Mapping[str, str] = field(default_factory=dict)
    targets: Sequence[TargetChange] = ()
    shares: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Each op's fraction of the daily budget, before and after. Empty where none changes."""
    codes: Sequence[CodeChange] = ()

    @property
    def marks_only(self) -> bool:
        return self.base.is_page or self.head.is_page

    @property
    def gained_cells(self) -> list[Cell]:
        return [cell for group in self.gained for cell in group.product.cells()]

    @property
    def lost_cells(self) -> list[Cell]:
        return [cell for group in self.lost for cell in group.product.cells()]

    @property
    def loses_coverage(self) -> bool:
        return bool(self.lost or self.emptied)

    @property
    def is_breaking(self) -> bool:
        return any(change.is_breaking for change in self.codes)
