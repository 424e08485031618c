"""The Python API."""

from __future__ import annotations

from ck_matrix.api import listing, rendering, reviewing, running, sampling, triaging
from ck_matrix.api.history import history
from ck_matrix.api.workspace import Workspace

__all__ = ["Project"]


class Project(Workspace):
    """A root, with a method for each command. Bad input raises `InputError`.

    >>> project = Project.open()
    >>> results = project.run(project.sample("smoke", where={"op": "gemm_universal"}))
    """

    cells = listing.cells
    count = listing.count
    targets = listing.targets

    sample = sampling.sample
    plan_of = sampling.plan_of

    run = running.run
    merge = running.merge
    triage = triaging.triage
    history = history

    render = rendering.render
    write_page = rendering.write_page
    stale_lines = rendering.stale_lines

    check = reviewing.check
    diff = reviewing.diff
    explain = reviewing.explain
