"""The pairwise tier on six public constrained models, beside its own greedy pass and published sizes."""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path

from benchmarks.casa import Model
from benchmarks.figures import ROOT, Figure
from ck_matrix import Project

# Valid pairs; then the rows of the best published array, of ACTS and of PICT.
_PUBLISHED = {
    "spins": (979, 19, 26, 29),
    "Banking1": (102, 13, 15, 17),
    "CommProtocol": (285, 16, 19, 19),
    "ProcessorComm1": (1058, 21, 29, 29),
    "Services": (1819, 100, 106, 116),
    "Storage3": (1020, 50, 50, 54),
}


def measure() -> list[Figure]:
    folder = (
        Path(os.environ.get("CK_MATRIX_REFERENCE", ROOT.parent / "shared" / "reference")) / "covering-arrays"
    )
    if not folder.is_dir():
        return [
            Figure("Not measured: CK_MATRIX_REFERENCE must name a folder that holds covering-arrays/", "")
        ]
    figures, totals = [], [0] * 5
    for name, (pairs, *published) in _PUBLISHED.items():
        model = Model.read(folder, name)
        with tempfile.TemporaryDirectory() as root:
            started = time.perf_counter()
            project = Project.open(model.write_root(Path(root)))
            plan = project.sample("pairwise", seed=0)
            seconds = time.perf_counter() - started
            sizes = [len(plan.targets), len(project.sample("pairwise", seed=0, steps=0).targets), *published]
        ours = f"{sizes[0]} rows, {model.covered_pairs(plan):,} of {pairs:,} pairs, {seconds:.1f} s"
        figures.append(Figure(name, ours, _others(sizes), "60 s"))
        totals = [total + size for total, size in zip(totals, sizes, strict=True)]
    return [*figures, Figure("All six", f"{totals[0]} rows", _others(totals), "230 rows")]


def _others(sizes: list[int]) -> str:
    return "greedy alone {}; not run here: best known {}, ACTS {}, PICT {}".format(*sizes[1:])
