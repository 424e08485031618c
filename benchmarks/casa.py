"""Load a covering-array model in the CASA format as an ordinary space, and check a plan for it."""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix import Plan

__all__ = ["Model"]


@dataclass(frozen=True, slots=True)
class Model:
    sizes: Sequence[int]
    forbidden: Sequence[Sequence[tuple[int, int]]]
    """Each is a set of (parameter, value) that no row may have together."""

    @classmethod
    def read(cls, folder: Path, name: str) -> Model:
        sizes = list(map(int, (folder / f"{name}.model").read_text().split()))[2:]
        values = [(parameter, value) for parameter, size in enumerate(sizes) for value in range(size)]
        words = map(int, (folder / f"{name}.constraints").read_text().replace("-", " ").split())
        return cls(sizes, [[values[next(words)] for _ in range(next(words))] for _ in range(next(words))])

    def write_root(self, root: Path) -> Path:
        rules = {
            f"clause{number}": {
                "require": " or ".join(f"p{p:02} != {v}" for p, v in clause),
                "reason": "Forbidden.",
            }
            for number, clause in enumerate(self.forbidden)
        }
        params = {f"p{parameter:02}": list(range(size)) for parameter, size in enumerate(self.sizes)}
        space = {"ops": ["model"], "params": params, "rules": list(rules)}
        document = {
            "format": 1,
            "ops": {"model": {}},
            "backends": {"command": {}},
            "rules": rules,
            "spaces": {"model": space},
        }
        (root / "matrix").mkdir(parents=True, exist_ok=True)
        (root / "matrix" / "model.yaml").write_text(json.dumps(document))
        return root

    def covered_pairs(self, plan: Plan) -> int:
        """Counted without the sampler's code, for comparison with the published number of valid pairs."""
        rows = [
            [(int(name[1:]), value) for name, value in sorted(target.params.items())]
            for target in plan.targets
        ]
        if any(set(clause) <= set(row) for row in rows for clause in self.forbidden):
            raise ValueError("a row breaks a constraint")
        return len({pair for row in rows for pair in itertools.combinations(row, 2)})
