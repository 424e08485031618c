"""What the three kinds of engine have in common."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ck_matrix.backends.protocol import Built, Verdict
from ck_matrix.ck.engine import Engine
from ck_matrix.ck.toolchain import Toolchain
from ck_matrix.model.targets import Job, Problem, Scalar

__all__ = ["Recipe"]


@dataclass(frozen=True, slots=True)
class Recipe(abc.ABC):
    """How to build and run the targets of one op on one gfx."""

    checkout: Path
    engine: Engine
    toolchain: Toolchain
    python: str
    extras: Mapping[str, Scalar]
    """The top-level values of the plan's `--config` file."""

    @property
    def home(self) -> Path:
        return self.engine.folder(self.checkout)

    @abc.abstractmethod
    def required(self, job: Job) -> list[Path]:
        """The checkout's files that `job` needs. Raises `InputError` if the target means nothing to CK."""

    @abc.abstractmethod
    def build(self, job: Job, folder: Path) -> Built:
        """Build into `folder`, or raise `StepError`."""

    @abc.abstractmethod
    def run(self, job: Job, problem: Problem, folder: Path, scratch: Path) -> Verdict:
        """Run what is in `folder`, writing only to `scratch`."""
