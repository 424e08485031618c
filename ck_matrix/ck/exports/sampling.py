"""The files that CK's own sampler writes, with the plan's choice in them. Each gfx has a folder."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from ck_matrix.ck.exports.selection import CkView, as_json, grouped, read_exported_json
from ck_matrix.ck.instance import TILE_KEYS
from ck_matrix.export.request import ExportRequest

__all__ = ["budgets", "is_budget_export", "is_manifest_export", "manifests"]

# CK hashes every trait, but lists only these.
_LISTED = (*TILE_KEYS, "pipeline", "epilogue", "scheduler", "pad_m", "pad_n", "pad_k", "persistent")


def manifests(request: ExportRequest) -> dict[str, str]:
    """A `chosen_instances` file for each op, dtype and layout."""
    plan = request.needed_plan()
    origin = {"seed": plan.seed, "tier": plan.tier, "sampler_method": "ck-matrix", "git_sha": request.commit}
    files = {}
    for members in grouped(CkView.of(request).instances(), lambda pair: pair[0]).values():
        first = members[0][1]
        where = {"op": first.engine.id, "dtype": first.dtype, "layout": first.layout, "arch": first.gfx}
        entries = []
        for _, instance in members:
            params = instance.hashed
            listed = {key: params[key] for key in _LISTED if key in params}
            entries.append({"instance_hash": instance.hash, **where, **listed, **origin})
        manifest = {"version": "1.0", **where, **origin, "instance_count": len(entries), "instances": entries}
        files["{arch}/chosen_instances_{op}_{dtype}_{layout}.json".format(**where)] = as_json(manifest)
    return files


def budgets(request: ExportRequest) -> dict[str, str]:
    """How many instances the plan gives each op."""
    view = CkView.of(request)
    weights = {
        view.engines[op].id: weight for op, weight in request.matrix.weights.items() if op in view.engines
    }
    files: dict[str, str] = {}
    for gfx, members in grouped(view.instances(), lambda pair: pair[1].gfx).items():
        counts = dict(sorted(Counter(instance.engine.id for _, instance in members).items()))
        files |= {f"{gfx}/{op}_budget.txt": str(count) for op, count in counts.items()}
        allocations = {
            "total_budget": len(members),
            "active_ops": list(counts),
            "allocations": counts,
            "weights_used": {op: float(weights[op].value) if op in weights else 0.0 for op in counts},
        }
        files[f"{gfx}/sampling_allocations.json"] = as_json(allocations)
    return files


def is_manifest_export(path: Path) -> bool:
    return read_exported_json(path).get("sampler_method") == "ck-matrix"


def is_budget_export(path: Path) -> bool:
    """A budget is a bare number, so it is known by the list of allocations beside it."""
    allocations = read_exported_json(path.with_name("sampling_allocations.json"))
    if list(allocations) != ["total_budget", "active_ops", "allocations", "weights_used"]:
        return False
    return path.suffix == ".json" or path.read_bytes().isdigit()
