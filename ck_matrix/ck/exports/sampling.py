"""The files that CK's sampler writes, with the plan's choice in them. Each gfx has a folder."""

from __future__ import annotations

from collections import Counter, defaultdict
from pathlib import Path

from ck_matrix.ck.exports.selection import CkSelection, as_json, read_exported_json
from ck_matrix.ck.instance import TILE_KEYS, Instance
from ck_matrix.export.request import ExportRequest
from ck_matrix.model.targets import Cell

__all__ = ["budgets", "is_budget_export", "is_manifest_export", "manifests"]

# CK hashes every trait, but lists only these.
_LISTED = (*TILE_KEYS, "pipeline", "epilogue", "scheduler", "pad_m", "pad_n", "pad_k", "persistent")
_SAMPLER = "ck-matrix"
_ALLOCATIONS = "sampling_allocations.json"


def manifests(request: ExportRequest) -> dict[str, str]:
    """A `chosen_instances` file for each op, dtype and layout."""
    plan = request.needed_plan()
    origin = {"seed": plan.seed, "tier": plan.tier, "sampler_method": _SAMPLER, "git_sha": request.commit}
    by_cell: dict[Cell, list[Instance]] = defaultdict(list)
    for cell, instance in CkSelection.of(request).instances():
        by_cell[cell].append(instance)

    files = {}
    for instances in by_cell.values():
        first = instances[0]
        where = {"op": first.engine.id, "dtype": first.dtype, "layout": first.layout, "arch": first.gfx}
        entries = []
        for instance in instances:
            params = instance.hashed_params
            entry: dict[str, object] = {"instance_hash": instance.hash, **where}
            for key in _LISTED:
                if key in params:
                    entry[key] = params[key]
            entries.append({**entry, **origin})
        manifest = {"version": "1.0", **where, **origin, "instance_count": len(entries), "instances": entries}
        files["{arch}/chosen_instances_{op}_{dtype}_{layout}.json".format(**where)] = as_json(manifest)
    return files


def is_manifest_export(path: Path) -> bool:
    return read_exported_json(path).get("sampler_method") == _SAMPLER


def budgets(request: ExportRequest) -> dict[str, str]:
    """How many instances the plan gives each op. Ops go by CK's names."""
    selection = CkSelection.of(request)
    weights = {}
    for op, weight in request.matrix.weights.items():
        if op in selection.engines:
            weights[selection.engines[op].id] = float(weight.value)
    counts_by_gfx: dict[str, Counter[str]] = defaultdict(Counter)
    for _, instance in selection.instances():
        counts_by_gfx[instance.gfx][instance.engine.id] += 1

    files = {}
    for gfx, counts in counts_by_gfx.items():
        ops = sorted(counts)
        for op in ops:
            files[f"{gfx}/{op}_budget.txt"] = str(counts[op])
        allocations = {
            "total_budget": counts.total(),
            "active_ops": ops,
            "allocations": dict(sorted(counts.items())),
            "weights_used": {op: weights.get(op, 0.0) for op in ops},
        }
        files[f"{gfx}/{_ALLOCATIONS}"] = as_json(allocations)
    return files


def is_budget_export(path: Path) -> bool:
    """A budget is a bare number, so it is known by the list of allocations beside it."""
    allocations = read_exported_json(path.with_name(_ALLOCATIONS))
    if list(allocations) != ["total_budget", "active_ops", "allocations", "weights_used"]:
        return False
    return path.name == _ALLOCATIONS or path.read_bytes().isdigit()
