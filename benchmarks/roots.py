"""Larger roots to time commands on."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from benchmarks.figures import ROOT
from ck_matrix import Project

__all__ = ["copy_of_bundled", "times_as_many_ops", "write_one_space"]


def copy_of_bundled(root: Path) -> Path:
    for name in ("matrix", "sampling", "kernels"):
        shutil.copytree(ROOT / name, root / name)
    return root


def write_one_space(root: Path, params: Mapping[str, Sequence[int]], requirements: Sequence[str]) -> Path:
    """A root with one op, one cell and one space."""
    rules = {f"r{number}": {"require": text, "reason": "r"} for number, text in enumerate(requirements)}
    space = {"ops": ["o"], "params": params, "rules": list(rules)}
    document = {"format": 1, "ops": {"o": {}}, "backends": {"b": {}}, "rules": rules, "spaces": {"s": space}}
    (root / "matrix").mkdir(parents=True, exist_ok=True)
    (root / "matrix" / "matrix.yaml").write_text(json.dumps(document))
    return root


def times_as_many_ops(root: Path, factor: int) -> Path:
    """Each op is repeated under new names, and each copy has its own notes, weight and spaces."""
    matrix = Project.open(copy_of_bundled(root)).matrix
    ops, notes = (
        yaml.safe_load((root / "matrix" / f"{name}.yaml").read_text())[name] for name in ("ops", "notes")
    )
    weights = {op: float(weight.value) for op, weight in matrix.weights.items()}
    for copy in range(1, factor):
        spaces = {
            f"{space.name}-{op}-{copy}": {"extends": space.name, "ops": [f"{op}_{copy}"]}
            for (_, op), space in matrix.spaces.items()
        }
        own_ops = {
            f"{name}_{copy}": op
            | {"aliases": [], "notes": [f"{note}.{copy}x" for note in op.get("notes", ())]}
            for name, op in ops.items()
        }
        text = json.dumps({f"{name}.{copy}x": note for name, note in notes.items()})
        own_notes = json.loads(text.replace('"gemm_rowcolquant"', f'"gemm_rowcolquant_{copy}"'))
        document = {"format": 1, "ops": own_ops, "notes": own_notes, "spaces": spaces}
        (root / "matrix" / f"copy{copy}.yaml").write_text(yaml.safe_dump(document, default_flow_style=None))
        weights |= {f"{op}_{copy}": float(weight.value) for op, weight in matrix.weights.items()}
    (root / "sampling" / "op_weights.json").write_text(json.dumps({"weights": weights}))
    return root
