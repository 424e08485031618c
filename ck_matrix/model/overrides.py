"""Lists of values that replace those of a back end's spaces, as `--config` gives them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

from ck_matrix.model.spaces import Param, Space
from ck_matrix.model.targets import Cell, Scalar

__all__ = ["SpaceOverrides"]


@dataclass(frozen=True, slots=True)
class SpaceOverrides:
    text: str
    """The file that they were read from. A plan keeps it."""
    values: Mapping[str, tuple[Scalar, ...]]
    """The new values of each parameter."""
    listed: Mapping[frozenset[str], tuple[Mapping[str, Scalar], ...]]
    """Combinations given one by one, for the cells that have all of the key's values. No rule judges them."""

    def points_of(self, cell: Cell) -> tuple[Mapping[str, Scalar], ...]:
        """The combinations that are listed for `cell`, if any."""
        cell_values = set(cell.values.values())
        for required_values, points in self.listed.items():
            if required_values <= cell_values:
                return points
        return ()

    def applied_to(self, space: Space) -> Space:
        """A parameter that has no new values takes its default, or else keeps the space's list."""
        params = {}
        for name, param in space.params.items():
            fallback = param.values if param.default is None else (param.default,)
            params[name] = Param(self.values.get(name, fallback), param.default)
        return dataclasses.replace(space, params=params)
