"""The cells and instances that an export covers, in CK's terms, and the JSON style of its files."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix.ck.engine import Engine, ck_backend, engines_of
from ck_matrix.ck.instance import Instance
from ck_matrix.errors import InputError
from ck_matrix.export.request import ExportRequest
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import standings

__all__ = ["CkSelection", "as_json", "read_exported_json"]

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class CkSelection:
    request: ExportRequest
    settings: Mapping[str, Any]
    engines: Mapping[str, Engine]
    needs: Mapping[Cell, Mapping[str, str]]
    """The selected supported cells, in the order of the table, with the build options of their notes."""

    @classmethod
    def of(cls, request: ExportRequest) -> CkSelection:
        backend = ck_backend(request.matrix, request.plan.backend if request.plan else request.backend)
        needs = {}
        for standing in standings(request.matrix, request.selector):
            if standing.supported:
                needs[standing.cell] = standing.options
        return cls(request, backend.settings, engines_of(request.matrix, backend), needs)

    def cells(self) -> list[Cell]:
        """The plan's cells, or with no plan the supported ones, of the ops that CMake options choose from."""
        cells = {target.cell for target in self.request.targets()} if self.request.plan else set(self.needs)
        return self._expressible(cells, lambda engine: bool(engine.variable))

    def instances(self) -> list[tuple[Cell, Instance]]:
        """The plan's GEMM instances, in an order that does not depend on the plan's."""
        targets = sorted(self.request.targets(), key=lambda target: target.id)
        cells = set(
            self._expressible({target.cell for target in targets}, lambda engine: engine.has_instances)
        )
        instances = []
        for target in targets:
            if target.cell in cells:
                instances.append((target.cell, Instance.of(self.engines[target.cell.op], target)))
        return instances

    def _expressible(self, cells: set[Cell], fits_format: Callable[[Engine], bool]) -> list[Cell]:
        """The cells whose engine fits the format, in the order of the table. The other ops get a warning."""
        if outdated := cells - self.needs.keys():
            raise InputError(f"the plan has {min(outdated)}, which the matrix does not support; sample again")
        ops = {cell.op for cell in cells}
        left_out = []
        for op in sorted(ops):
            if op not in self.engines or not fits_format(self.engines[op]):
                left_out.append(op)
        if len(left_out) == len(ops):
            raise InputError("the selection holds nothing that this format can express")
        if left_out:
            _log.warning("Left out, since this format cannot express them: %s", ", ".join(left_out))
        return [cell for cell in self.needs if cell in cells and cell.op not in left_out]


def as_json(content: Any) -> str:
    return json.dumps(content, indent=2) + "\n"


def read_exported_json(path: Path) -> dict[str, Any]:
    """The object in `path` if its bytes are just what `as_json` writes, else an empty one."""
    try:
        written = path.read_bytes()
        content = json.loads(written)
    except (OSError, RecursionError, ValueError):
        return {}
    return content if isinstance(content, dict) and as_json(content).encode() == written else {}
