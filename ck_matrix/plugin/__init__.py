"""The pytest plugin: run a sample of any suite, with or without a root.

pytest loads this module in every session, so it imports nothing more until an option asks for a sample.
"""

from __future__ import annotations

import pytest

__all__ = ["pytest_addoption", "pytest_configure"]

_SWITCHES = ("matrix_tier", "matrix_budget", "matrix_date", "matrix_plan")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ck-matrix", "sampling a large suite (ck-matrix)")
    group.addoption(
        "--matrix-tier",
        metavar="TIER",
        help="daily (the default), smoke for one case of each function, pairwise for every pair of values "
        "in each function, weekly for all, or a tier of the root",
    )
    group.addoption(
        "--matrix-budget", type=int, metavar="N", help="run the day's N cases; a fifth unless given"
    )
    group.addoption(
        "--matrix-date", metavar="YYYY-MM-DD", help="the day to sample for; today in UTC unless given"
    )
    group.addoption("--matrix-plan", metavar="FILE", help="run just the cases of this plan")
    group.addoption("--matrix-out", metavar="DIR", help="with any of the above, write the reports into DIR")


def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(name) is not None for name in _SWITCHES):
        from ck_matrix.plugin.hooks import Sampling

        config.pluginmanager.register(Sampling(config), "ck-matrix-sampling")
