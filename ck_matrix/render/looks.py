"""How the HTML page shows a cell. Each look has a sign of its own, so none depends on colour."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import Result
from ck_matrix.resolve.cells import Standing

__all__ = ["Look", "look_of_result", "look_of_standing", "looks"]


@dataclass(frozen=True, slots=True)
class Look:
    name: str
    sign: str
    style: str
    meaning: str
    is_result: bool = False


_OF_RESULTS = (
    Look("failed", "!", "failed", "A target was wrong, did not build, crashed, hung or was refused.", True),
    Look("unexpected pass", "U", "unexpected", "A known failure passed; its entry can go.", True),
    Look("known failure", "K", "known", "A target failed as the matrix says that it will.", True),
    Look("verified", "✓", "verified", "A target passed on the cell's own device.", True),
    Look("checked elsewhere", "≈", "checked", "A target passed, but not on the cell's own device.", True),
    Look("built only", "B", "built", "A target compiled and was not run.", True),
    Look("skipped", "»", "skipped", "A target was planned and not reached.", True),
)
_NOT_SAMPLED = Look("not sampled", "○", "unsampled", "Supported, with no target in this run.")
_SUPPORTED = Look("supported", "✓", "verified", "Implemented and supported.")
_UNSUPPORTED = Look("not supported", "✕", "unsupported", "Implemented, but not supported.")
_BY_STATUS = {
    "unexpected-pass": "unexpected pass",
    "known-failure": "known failure",
    "built": "built only",
    "skipped": "skipped",
}


def looks(matrix: Matrix, has_results: bool) -> dict[str, Look]:
    """By key. Of several cells or targets, the look that stands first is shown: trouble, then evidence."""
    found = (
        {look.name: look for look in (*_OF_RESULTS, _NOT_SAMPLED)}
        if has_results
        else {"supported": _SUPPORTED}
    )
    seen: Counter[str] = Counter()
    for state in sorted(matrix.states.values(), key=lambda state: not state.supported):
        sign, style = ("◐", "known") if state.supported else ("?", "skipped")
        seen[sign] += 1
        if not (has_results and state.supported):
            number = str(seen[sign]) if seen[sign] > 1 else ""
            found[f"state {state.name}"] = Look(
                state.name, sign + number, style, f"{state.mark} {state.meaning}"
            )
    return found | {_UNSUPPORTED.name: _UNSUPPORTED}


def look_of_result(result: Result) -> str:
    if result.status == "passed":
        return "verified" if result.verified else "checked elsewhere"
    return _BY_STATUS.get(result.status, "failed")


def look_of_standing(standing: Standing, has_results: bool) -> str:
    if has_results and standing.supported:
        return _NOT_SAMPLED.name
    if standing.state:
        return f"state {standing.state}"
    return _SUPPORTED.name if standing.supported else _UNSUPPORTED.name
