"""Comparing the matrix with a CK checkout, in both directions."""

from __future__ import annotations

from pathlib import Path

from ck_matrix.ck.checkout import find_checkout
from ck_matrix.ck.config import load_config
from ck_matrix.ck.drift.builder import compare_with_builders
from ck_matrix.ck.drift.cmake import read_engines
from ck_matrix.ck.drift.engines import compare_engines
from ck_matrix.ck.drift.findings import DriftFinding, DriftReport
from ck_matrix.ck.drift.weights import compare_weights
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

    `against_builder` also runs the checkout's instance builders, on their own default configs or on `config`.
    """
    entry = ck_backend(matrix, backend)
    checkout = find_checkout(ck_root)
    ours = engines_of(matrix, entry)
    theirs = read_engines(checkout, matrix, ours)
    findings = [
        *compare_engines(matrix, ours, theirs, entry.settings["cmake"]["generic_gfx"]),
        *compare_weights(matrix, checkout),
    ]
    findings = [kept for finding in findings if (kept := finding.within(selector))]
    compared = 0
    if against_builder:
        spaces = [space for (name, _), space in matrix.spaces.items() if name == entry.name]
        lists = load_config(config, spaces) if config else None
        resolver = Resolver(matrix, entry.name, lists)
        compared, more = compare_with_builders(resolver, checkout, ours, theirs, selector)
        findings += more
    return DriftReport(checkout, len(theirs), compared, tuple(findings))
