"""What an export is made from."""

from __future__ import annotations

from dataclasses import dataclass

from ck_matrix.errors import InputError
from ck_matrix.model.axes import EVERYTHING, Selector
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.plan import Plan
from ck_matrix.model.targets import Target

__all__ = ["ExportRequest"]


@dataclass(frozen=True, slots=True)
class ExportRequest:
    matrix: Matrix
    plan: Plan | None = None
    selector: Selector = EVERYTHING
    backend: str | None = None
    """Counts only where there is no plan."""
    commit: str = "unknown"
    """The commit of the code under test, for formats that record it."""
    targets_per_job: int = 200

    def needed_plan(self) -> Plan:
        if self.plan is None:
            raise InputError("this format needs a plan; make one with `ck-matrix sample`")
        return self.plan

    def targets(self) -> list[Target]:
        """The selected targets of the plan: at least one."""
        targets = [target for target in self.needed_plan().targets if self.selector.matches(target.cell)]
        if not targets:
            raise InputError("the selection leaves no target of the plan")
        return targets
