"""What the driver and its pytest sessions say to each other, beside `Started` and `Ended`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.backends.protocol import Verdict
from ck_matrix.model.cases import Case

__all__ = ["ORDER_VARIABLE", "Collected", "Order"]

ORDER_VARIABLE = "CK_MATRIX_SESSION"


@dataclass(frozen=True, slots=True)
class Order:
    root: Path
    cases: Sequence[Case]
    """Those to run. Events name them by their place here."""
    pipe: int
    needs_gpu: bool


@dataclass(frozen=True, slots=True)
class Collected:
    """The first message of a session."""

    cases: Sequence[Case]
    unread: Mapping[str, Verdict]
    """The files and folders that failed or skipped as a whole, each with what that means for its cases."""
    why_no_gpu: str
