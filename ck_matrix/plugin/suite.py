"""The collected cases as targets of a matrix: that of their root, or else one that is made up in memory."""

from __future__ import annotations

import dataclasses
import datetime
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from ck_matrix.api.project import Project
from ck_matrix.api.suites import matrix_in_memory
from ck_matrix.backends.devices import HOST, detect_gpus, on_axis
from ck_matrix.backends.protocol import Device
from ck_matrix.errors import InputError
from ck_matrix.model.cases import Case, CaseKey, describe_staleness
from ck_matrix.model.plan import Coverage, Plan, Share
from ck_matrix.model.targets import Target
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.suite import cases_by_target

__all__ = ["SuiteMatrix", "project_at"]


@functools.cache
def _project_at(root: Path, _: object) -> Project:
    return Project.open(root)


def project_at(root: Path) -> Project:
    """Loaded once, unless its files change: one process may run many sessions."""
    stamps = tuple(
        (path, path.stat().st_mtime_ns)
        for name in ("matrix", "sampling")
        for path in root.glob(f"{name}/**/*")
    )
    return _project_at(root, stamps)


class SuiteMatrix:
    def __init__(self, root: Path | None, folder: Path, cases: Sequence[Case]) -> None:
        self.has_root = root is not None
        self.project = project_at(root) if root else Project(folder, matrix_in_memory(cases))
        matrix = self.project.matrix
        backends = [
            entry for entry in matrix.backends.values() if entry.driver == "pytest" and entry.has_suite
        ]
        if not backends:
            raise InputError(f"no back end of {root} has a pytest suite")
        self.backend = max(backends, key=lambda entry: entry.is_default).name
        self.resolver = self.project.resolver(self.backend)
        self._axis = matrix.axes[matrix.device_axis] if matrix.device_axis else None

    @functools.cached_property
    def device(self) -> Device:
        gpus = detect_gpus()
        return on_axis(gpus[0], self._axis) if gpus else HOST

    @functools.cached_property
    def _cell_device(self) -> str | None:
        """The device whose cells are tested. Where this machine has none of them, the first stands in."""
        if self._axis is None:
            return None
        return self.device.arch if self.device.arch in self._axis.values else next(iter(self._axis.values))

    @functools.cached_property
    def _targets(self) -> dict[CaseKey, Target]:
        matrix = self.project.matrix
        cells = [
            cell for cell in supported_cells(matrix) if cell.get(matrix.device_axis) == self._cell_device
        ]
        return {case.key: target for target, case in cases_by_target(self.resolver, cells)}

    def targets_of(self, cases: Iterable[Case]) -> list[Target | None]:
        """None for a case that the matrix turns off, or does not know."""
        return [self._targets.get(case.key) for case in cases]

    def staleness(self, cases: Sequence[Case], offered: Iterable[int], is_narrowed: bool) -> list[str]:
        """Only the files that were collected can be judged, and only cases that pytest would run are new."""
        if not self.has_root:
            return []
        saved = {case.key: case for case in self.project.matrix.cases(self.backend)}
        files, found = {case.file for case in cases}, {case.key for case in cases}
        removed = [case for key, case in saved.items() if case.file in files and key not in found]
        added = [cases[place] for place in offered if cases[place].key not in saved]
        staleness = describe_staleness([] if is_narrowed else removed, added)
        return (
            [f"The saved list of cases is stale: {staleness}. Run `ck-matrix collect`."] if staleness else []
        )

    def missing(self, plan: Plan) -> list[str]:
        """Another device's targets are not this session's to run."""
        known = {target.id for target in self._targets.values()}
        here = [target for target in plan.targets if target.cell.get(plan.device_axis) == self._cell_device]
        if gone := [target.id for target in here if target.id not in known]:
            return [f"{len(gone):,} of the plan's cases were not found, such as {gone[0]}."]
        return []

    def plan_of(
        self,
        targets: Iterable[Target | None],
        tier: str,
        date: datetime.date,
        coverage: Coverage,
        days: int | None,
    ) -> Plan:
        matrix, chosen = self.project.matrix, tuple(filter(None, targets))
        cells = Share(
            len({target.cell for target in chosen}), len({target.cell for target in self._targets.values()})
        )
        last_day = min(date.toordinal() + days - 1, datetime.date.max.toordinal()) if days else None
        return Plan(
            backend=self.backend,
            tier=tier,
            date=date.isoformat(),
            seed=(date - datetime.date(1970, 1, 1)).days,
            axes=tuple(matrix.axes),
            device_axis=matrix.device_axis,
            targets=chosen,
            coverage=dataclasses.replace(coverage, cells=cells),
            complete_by=datetime.date.fromordinal(last_day).isoformat() if last_day else None,
        )

    def plan_of_changes(self, tier: str, budget: int | None) -> Plan:
        return self.project.sample(tier, backend=self.backend, budget=budget)

    def part_of(self, plan: Plan, targets: Iterable[Target | None]) -> Plan:
        chosen = set(targets)
        return dataclasses.replace(plan, targets=tuple(target for target in plan.targets if target in chosen))
