"""Compare the matrix with a CK checkout, in both directions.

`cmake` reads what the checkout can build, `compare` holds the matrix against that, `builders` does the same
instance by instance, and `report` prints the findings.
"""

from __future__ import annotations

from pathlib import Path

from ck_matrix.ck.checkout import find_checkout
from ck_matrix.ck.config import load_config
from ck_matrix.ck.drift.builders import compare_with_builders
from ck_matrix.ck.drift.cmake import read_engines
from ck_matrix.ck.drift.compare import compare_engines, compare_weights
from ck_matrix.ck.drift.report import DriftFinding, DriftReport
from ck_matrix.ck.engine import ck_backend, engines_of
from ck_matrix.model.axes import EVERYTHING, Selector
from ck_matrix.model.matrix import Matrix
from ck_matrix.resolve.targets import Resolver

__all__ = ["DriftFinding", "DriftReport", "find_drift"]


def find_drift(
    matrix: Matrix,
    ck_root: Path | str | None = None,
    *,
    backend: str | None = None,
    selector: Selector = EVERYTHING,
    against_builder: bool = False,
    config: Path | None = None,
) -> DriftReport:
    """Compare with the checkout's CMake files and weights, which are read and not run.

    `against_builder` also runs the checkout's instance builders, on their default configs or on `config`.
    """
    entry = ck_backend(matrix, backend)
    checkout = find_checkout(ck_root)
    declared = engines_of(matrix, entry)
    actual = read_engines(checkout, matrix, declared)

    unfiltered = [
        *compare_engines(matrix, declared, actual, entry.settings["cmake"]["generic_gfx"]),
        *compare_weights(matrix, checkout),
    ]
    findings = []
    for finding in unfiltered:
        if selected := finding.within(selector):
            findings.append(selected)

    cells_listed = 0
    if against_builder:
        spaces = [space for space in matrix.spaces.values() if space.backend == entry.name]
        resolver = Resolver(matrix, entry.name, load_config(config, spaces) if config else None)
        cells_listed, differences = compare_with_builders(resolver, checkout, declared, actual, selector)
        findings += differences
    return DriftReport(checkout, len(actual), cells_listed, tuple(findings))
