"""A request in CK's terms."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ck_matrix.ck.engine import Engine, ck_backend, engines_of
from ck_matrix.ck.instance import Instance
from ck_matrix.errors import InputError
from ck_matrix.export.request import ExportRequest
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import standings

__all__ = ["CkView", "as_json", "grouped", "read_exported_json"]

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class CkView:
    request: ExportRequest
    settings: Mapping[str, Any]
    engines: Mapping[str, Engine]
    needs: Mapping[Cell, Mapping[str, str]]
    """The selection's supported cells, in the order of the table, with the build options of their notes."""

    @classmethod
    def of(cls, request: ExportRequest) -> CkView:
        backend = ck_backend(request.matrix, request.plan.backend if request.plan else request.backend)
        needs = {
            one.cell: one.options for one in standings(request.matrix, request.selector) if one.supported
        }
        return cls(request, backend.settings, engines_of(request.matrix, backend), needs)

    def cells(self) -> list[Cell]:
        """The plan's cells, or with no plan the supported ones, of the ops that CMake options choose from."""
        cells = {target.cell for target in self.request.targets()} if self.request.plan else set(self.needs)
        return self._narrow(cells, lambda engine: bool(engine.variable))

    def instances(self) -> list[tuple[Cell, Instance]]:
        """The plan's GEMM instances, in an order that does not depend on the plan's."""
        targets = self.request.targets()
        cells = set(self._narrow({target.cell for target in targets}, lambda one: one.has_instances))
        chosen = sorted((target for target in targets if target.cell in cells), key=lambda target: target.id)
        return [(target.cell, Instance.of(self.engines[target.cell.op], target)) for target in chosen]

    def _narrow(self, cells: set[Cell], fits: Callable[[Engine], bool]) -> list[Cell]:
        if outdated := cells - self.needs.keys():
            raise InputError(f"the plan has {min(outdated)}, which the matrix does not support; sample again")
        ops = {cell.op for cell in cells}
        left_out = sorted(op for op in ops if op not in self.engines or not fits(self.engines[op]))
        if len(left_out) == len(ops):
            raise InputError("the selection holds nothing that this format can express")
        if left_out:
            _log.warning("Left out, since this format cannot express them: %s", ", ".join(left_out))
        return [cell for cell in self.needs if cell in cells and cell.op not in left_out]


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups: defaultdict[_Key, list[_Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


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
