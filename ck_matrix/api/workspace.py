"""A loaded root, and where its outputs go."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ck_matrix.ck.config import load_config, parse_config
from ck_matrix.errors import InputError
from ck_matrix.load.matrix import load_matrix
from ck_matrix.load.root import bundled_root, find_root
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.plan import Plan
from ck_matrix.model.spaces import Space
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.targets import Resolver

__all__ = ["Where", "Workspace"]

Where = Mapping[str, str | Iterable[str]]
"""A filter, by `op` or axis: `{"op": "gemm_aquant", "gfx": ["942", "950"]}`."""

W = TypeVar("W", bound="Workspace")


@dataclass(frozen=True)
class Workspace:
    root: Path
    matrix: Matrix
    is_bundled: bool = False
    """Whether no root was found, so that the one inside the package stands in."""

    @classmethod
    def open(cls: type[W], root: Path | str | None = None) -> W:
        """Load `root`, else the nearest root from the current folder upwards, else the bundled one."""
        found = Path(root).absolute() if root is not None else find_root(Path.cwd())
        return cls(found or bundled_root(), load_matrix(found or bundled_root()), is_bundled=found is None)

    @property
    def home(self) -> Path:
        """What outputs are relative to. Nothing is written into the package."""
        return Path.cwd() if self.is_bundled else self.root

    def cells(self, where: Where | None = None) -> list[Cell]:
        """The supported cells, in the order of the table. Raises `InputError` where there is none."""
        found = supported_cells(self.matrix, self.matrix.cell_selector(where or {}))
        if not found:
            raise InputError("no supported cell matches the selection; `ck-matrix explain OP` says why")
        return found

    def resolver(self, backend: str | None = None, config: Path | str | None = None) -> Resolver:
        lists = load_config(Path(config), self._spaces(backend)) if config else None
        return Resolver(self.matrix, backend, lists)

    def select(
        self, backend: str | None = None, where: Where | None = None, config: Path | str | None = None
    ) -> tuple[Resolver, list[Cell]]:
        """For a filter that may name parameters: a resolver that obeys it, and the cells that it leaves."""
        params = self.matrix.selector(where or {}).params
        cells = self.cells({key: words for key, words in (where or {}).items() if key not in params})
        resolver = self.resolver(backend, config)
        if params:
            resolver = Resolver(self.matrix, backend, resolver.config, params)
            if not (cells := list(filter(resolver.count, cells))):
                raise InputError("no valid target matches the selection")
        return resolver, cells

    def resolver_for(self, plan: Plan) -> Resolver:
        lists = (
            parse_config(plan.config, "the plan's config", self._spaces(plan.backend))
            if plan.config
            else None
        )
        return Resolver(self.matrix, plan.backend, lists)

    def _spaces(self, backend: str | None) -> list[Space]:
        name = self.matrix.backend(backend).name
        return [space for space in self.matrix.spaces.values() if space.backend == name]
