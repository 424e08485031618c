"""The pairwise tier on ten public constrained models, beside its own greedy pass and published sizes."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.casa import CasaModel
from benchmarks.figures import ROOT, Figure
from ck_matrix import Project

# By strength: the rows of the best published array, of ACTS and of PICT.
_PUBLISHED = {
    "spins": {2: (19, 26, 29), 3: (80, 98, 130)},
    "Banking1": {2: (13, 15, 17), 3: (45, 58, 56)},
    "CommProtocol": {2: (16, 19, 19), 3: (41, 49, 51)},
    "ProcessorComm1": {2: (21, 29, 29), 3: (103, 163, 144)},
    "Services": {2: (100, 106, 116), 3: (802, 963, 1027)},
    "Storage3": {2: (50, 50, 54), 3: (222, 239, 235)},
    "bugzilla": {2: (16, 19, 19), 3: (48, 68, 71)},
    "gcc": {2: (15, 23, 32), 3: (70, 108, 131)},
    "spinv": {2: (31, 45, 63), 3: (190, 286, 340)},
    "Healthcare3": {2: (34, 38, 39), 3: (146, 209, 213)},
}
_ALL = list(_PUBLISHED)
_OTHERS = "greedy alone {}; not run here: best known {}, ACTS {}, PICT {}"


def measure() -> list[Figure]:
    reference = Path(os.environ.get("CK_MATRIX_REFERENCE", ROOT.parent / "shared" / "reference"))
    folder = reference / "covering-arrays"
    if not folder.is_dir():
        return [Figure("Not measured: CK_MATRIX_REFERENCE must name a folder with covering-arrays/", "")]
    return [
        *_measure_models(folder, _ALL[:6], 2, "The six smaller models", "219 rows"),
        *_measure_models(folder, _ALL[6:], 2, "The four wide models", "100 rows, 30 s each"),
        *_measure_models(folder, _ALL, 3, "All ten", "fewer rows than ACTS and PICT"),
    ]


def _measure_models(folder: Path, names: Sequence[str], strength: int, title: str, goal: str) -> list[Figure]:
    figures, all_sizes, all_seconds = [], [], 0.0
    for name in names:
        model = CasaModel.read(folder, name)
        with tempfile.TemporaryDirectory() as root:
            started = time.process_time()
            project = Project.open(model.write_root(Path(root)))
            plan = project.sample("pairwise", seed=0, strength=strength)
            seconds = time.process_time() - started
            greedy = project.sample("pairwise", seed=0, strength=strength, steps=0)
        impossible = model.confirm_with_sat(model.rows_of(plan), strength)
        sizes = [len(plan.targets), len(greedy.targets), *_PUBLISHED[name][strength]]
        ours = f"{sizes[0]} rows, {seconds:.1f} CPU s; the {impossible:,} left out are impossible"
        figures.append(Figure(f"{name}, strength {strength}", ours, _OTHERS.format(*sizes[1:])))
        all_sizes.append(sizes)
        all_seconds += seconds
    rows, *others = map(sum, zip(*all_sizes, strict=True))
    ours = f"{rows} rows, {all_seconds:.1f} CPU s"
    return [*figures, Figure(f"{title}, strength {strength}", ours, _OTHERS.format(*others), goal)]
