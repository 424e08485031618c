"""The history's overview as text and as data."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ck_matrix.history.cells import STATES, CellHistory, Sighting
from ck_matrix.history.overview import Overview
from ck_matrix.render.text import count, table

__all__ = ["overview_record", "overview_text"]

_MOST_SLOWDOWNS = 20


def overview_text(overview: Overview, shown: Sequence[CellHistory]) -> str:
    """A table of the cells `shown`, then the totals of all, where a terminal leaves them in view."""
    rows = [
        [
            own.cell,
            own.state,
            _sighting(own.passed),
            _sighting(own.verified),
            own.failing or "",
            own.first_bad or "",
        ]
        for own in shown
    ]
    headers = ["cell", "state", "last passed", "last verified", "failing", "first bad run"]
    lines = [table(headers, rows, markdown=False), ""] if rows else []
    lines += [f"{run}: {slowdown}" for run, slowdown in overview.slowdowns[:_MOST_SLOWDOWNS]]
    if (more := len(overview.slowdowns) - _MOST_SLOWDOWNS) > 0:
        lines.append(f"--format json has {count(more, 'more slowdown')}.")
    states = Counter(own.state for own in overview.cells)
    tried, ran = overview.tried, overview.ran
    lines += [
        _runs(overview),
        f"{count(len(overview.cells), 'supported cell')}: "
        + ", ".join(f"{states[state]:,} {state}" for state in STATES if states[state])
        + f". {sum(not own.verified for own in overview.cells):,} claimed but never verified.",
        f"From {overview.first_day} to {overview.last_day}: "
        f"tried {tried.targets} of {tried.targets.valid:,} targets and {tried.pairs} of pairs; "
        f"ran {ran.targets} of targets and {ran.pairs} of pairs.",
    ]
    return "\n".join(lines)


def _sighting(sighting: Sighting | None) -> str:
    return f"{sighting.run.date} on {sighting.place}" if sighting else "never"


def _runs(overview: Overview) -> str:
    nights = overview.nights
    text = f"{count(len(nights), 'run')} of {overview.backend}"
    text += f", from {nights[0]} to {nights[-1]}" if nights else ""
    text += f", and {overview.other_runs:,} of named targets or of changes" if overview.other_runs else ""
    others = (
        f" With --backend, there is also {', '.join(overview.other_backends)}."
        if overview.other_backends
        else ""
    )
    return f"{text}.{others}"


def overview_record(overview: Overview, shown: Sequence[CellHistory], axes: Sequence[str]) -> dict[str, Any]:
    shares = {
        kind: {name: dataclasses.asdict(getattr(own, name)) for name in ("cells", "targets", "pairs")}
        for kind, own in [("tried", overview.tried), ("ran", overview.ran)]
    }
    return {
        "format": 1,
        "backend": overview.backend,
        "runs": list(map(dataclasses.asdict, overview.nights)),
        "other_runs": overview.other_runs,
        "coverage": {"from": overview.first_day, "to": overview.last_day, **shares},
        "slowdowns": [
            {"run": dataclasses.asdict(run), **dataclasses.asdict(own)} for run, own in overview.slowdowns
        ],
        "cells": [_cell_record(own, axes) for own in shown],
    }


def _cell_record(own: CellHistory, axes: Sequence[str]) -> dict[str, Any]:
    facts = dataclasses.asdict(own)
    del facts["cell"]
    return {**own.cell.record(axes), "state": own.state, **facts}
