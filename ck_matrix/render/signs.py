"""How the HTML page shows a cell. Each sign has a symbol of its own, so none depends on colour."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import Result
from ck_matrix.resolve.cells import Standing

__all__ = ["PARTIAL", "SUPPORTED", "UNSUPPORTED", "UNTESTED", "VERIFIED", "Sign", "SignSet", "sign_of_result"]


@dataclass(frozen=True, slots=True, eq=False)
class Sign:
    name: str
    symbol: str
    style: str
    """Its class in the style sheet."""
    meaning: str
    is_result: bool = False


FAILED = Sign(
    "failed", "!", "failed", "A target was wrong, did not build, crashed, hung or was refused.", True
)
UNEXPECTED_PASS = Sign("unexpected pass", "U", "unexpected", "A known failure passed.", True)
KNOWN_FAILURE = Sign("known failure", "K", "known", "A target failed as the matrix says that it will.", True)
VERIFIED = Sign("verified", "✓", "verified", "A target passed on the cell's own device.", True)
CHECKED = Sign(
    "checked elsewhere", "≈", "checked", "A target passed, but not on the cell's own device.", True
)
BUILT = Sign("built only", "B", "built", "A target was built, if it has a build step, and not run.", True)
SKIPPED = Sign("skipped", "»", "skipped", "A target was not reached, or its test skipped itself.", True)
UNTESTED = Sign("not sampled", "○", "untested", "Supported, with no target in this run.")
SUPPORTED = Sign("supported", "●", "supported", "Declared as supported. That is a claim, not a test result.")
PARTIAL = Sign(
    "partly supported", "◐", "partial", "Supported in some combinations with the row's other values."
)
UNSUPPORTED = Sign("not supported", "✕", "unsupported", "Implemented, but not supported.")

_SIGN_OF_STATUS = {
    "unexpected-pass": UNEXPECTED_PASS,
    "known-failure": KNOWN_FAILURE,
    "built": BUILT,
    "skipped": SKIPPED,
}


def sign_of_result(result: Result) -> Sign:
    if result.status == "passed":
        return VERIFIED if result.verified else CHECKED
    return _SIGN_OF_STATUS.get(result.status, FAILED)


class SignSet:
    """The signs of one page, in order of precedence: trouble first, then the strength of the evidence.

    A cell with several targets, and a mark with several cells, shows the sign of the lowest rank.
    """

    def __init__(self, matrix: Matrix, has_results: bool) -> None:
        self._has_results = has_results
        self._of_state: dict[str, Sign] = {}
        uses: Counter[str] = Counter()
        for state in sorted(matrix.states.values(), key=lambda state: not state.supported):
            # In a run's report, a supported cell shows its results or that it has none.
            if has_results and state.supported:
                continue
            symbol, style = ("◆", "known") if state.supported else ("?", "skipped")
            uses[symbol] += 1
            numbered = f"{symbol}{uses[symbol]}" if uses[symbol] > 1 else symbol
            self._of_state[state.name] = Sign(state.name, numbered, style, f"{state.mark} {state.meaning}")

        of_results = [FAILED, UNEXPECTED_PASS, KNOWN_FAILURE, VERIFIED, CHECKED, BUILT, SKIPPED, UNTESTED]
        self.all = [
            *(of_results if has_results else [SUPPORTED, PARTIAL]),
            *self._of_state.values(),
            UNSUPPORTED,
        ]
        self.rank = {sign: rank for rank, sign in enumerate(self.all)}

    def of_standing(self, standing: Standing) -> Sign:
        """For a cell with no results."""
        if self._has_results and standing.supported:
            return UNTESTED
        if standing.state:
            return self._of_state[standing.state]
        return SUPPORTED if standing.supported else UNSUPPORTED
