"""Group a run's failures and explain each group. Nothing here builds or runs: a caller's function does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ck_matrix.model.axes import Selector
from ck_matrix.model.results import Result
from ck_matrix.model.signatures import signature
from ck_matrix.model.targets import Target
from ck_matrix.resolve.cells import supported_cells
from ck_matrix.resolve.targets import Resolver
from ck_matrix.triage.features import Array, Features, inside
from ck_matrix.triage.groups import Confirmation, Group
from ck_matrix.triage.neighbours import Candidates, next_questions, undecided
from ck_matrix.triage.separate import Cause, causes, shared

__all__ = ["MOST_RUNS", "Runner", "triage"]

Runner = Callable[[Sequence[Target]], Sequence[Result]]
"""Runs some targets and gives a result for each, in order."""

MOST_RUNS = 60
"""For one signature."""

_MOST_SIGNATURES = 20
"""Failures with rarer ones are grouped by status alone."""
_RIVALS_SHOWN = 3
_BUILD, _RUN = 1, 2


def triage(
    resolver: Resolver, results: Sequence[Result], run: Runner | None = None, most_runs: int = MOST_RUNS
) -> list[Group]:
    """The largest group comes first. With `run`, neighbouring targets settle rival conditions."""
    if not any(result.failed for result in results):
        return []
    inquiry = _Inquiry(resolver, [result for result in results if result.status != "skipped"])
    signatures = [own for own, _ in Counter(filter(None, inquiry.labels)).most_common()]
    groups = [group for own in signatures for group in inquiry.groups(own, run, most_runs)]
    return sorted(groups, key=lambda group: -len(group.failures))


class _Inquiry:
    """The run's results, followed by those that were asked for since."""

    def __init__(self, resolver: Resolver, results: list[Result]) -> None:
        self.resolver, self.results, self.given = resolver, results, len(results)
        self.features = Features(resolver, [result.target for result in results])
        self.rows = self.features.rows
        signatures = [signature(result) if result.failed else "" for result in results]
        self._common = {own for own, _ in Counter(filter(None, signatures)).most_common(_MOST_SIGNATURES)}
        self._got_past = [_got_past(result) for result in results]
        self.labels = list(map(self._label, results, signatures))
        self._places = {(result.target.cell, bool(result.ran_on)) for result in results}
        self._candidates: dict[bool, Candidates] = {}

    def groups(self, label: str, run: Runner | None, most_runs: int) -> list[Group]:
        confirm = self._confirm(label, run, most_runs) if run else lambda _: None
        failed, passes = self._evidence(label)
        scope, groups = self._scope(self.results[failed[0]]), []

        def own(numbers: Array) -> list[Result]:
            return [self.results[number] for number in numbers[numbers < self.given]]

        left = failed
        for cause in causes(self.features, self.rows[failed], passes):
            left = np.setdiff1d(left, failed[cause.failures])
            best, *rivals = (self.features.condition(cause.hull, columns) for _, columns in cause.rivals)
            confirmation = confirm(cause)
            is_settled = confirmation and confirmation.undecided == 0
            rivals = [] if is_settled else [one for one in rivals if len(one.clauses) <= len(best.clauses)]
            failures = own(failed[cause.failures])
            groups.append(
                Group(label, failures, best, len(passes), 0, rivals[:_RIVALS_SHOWN], scope, confirmation)
            )
        if len(left):
            box = shared(self.features, self.rows[left], passes)
            condition = self.features.condition(box, box)
            groups.append(
                Group(label, own(left), condition, len(passes), len(inside(box, passes)), scope=scope)
            )
        return [group for group in groups if group.failures]

    def _label(self, result: Result, own: str) -> str:
        return own if not own or own in self._common else f"{result.status}: (various messages)"

    def _evidence(self, label: str) -> tuple[Array, Array]:
        """The numbers of the results with this signature, and the rows of those that speak against it."""
        failed = np.array([number for number, own in enumerate(self.labels) if own == label])
        step = _RUN if self.results[failed[0]].ran_on else _BUILD
        return failed, np.asfortranarray(self.rows[np.array(self._got_past) >= step])

    def _scope(self, example: Result) -> dict[str, list[str]]:
        cells = {cell for cell, has_run in self._places if has_run or not example.ran_on}
        scope = {"op": sorted({cell.op for cell in cells})}
        if (axis := self.resolver.matrix.device_axis) and all(cell.get(axis) for cell in cells):
            scope[axis] = sorted({str(cell.get(axis)) for cell in cells})
        return scope

    def _confirm(self, label: str, run: Runner, most_runs: int) -> Callable[[Cause], Confirmation]:
        """Run what is needed, and return a function that says how far a cause is then settled."""
        first = len(self.results)
        failed, passes = self._evidence(label)
        example = self.results[failed[0]]
        if not causes(self.features, self.rows[failed], passes):
            return lambda _: Confirmation(0, None, "there is no condition to test")
        [again] = run([example.target])
        if not again.failed or self._label(again, signature(again)) != label:
            outcome = signature(again) if again.failed else f"{again.status} {again.error}".strip()
            return lambda _: Confirmation(1, None, f"a second run of one of them ended otherwise ({outcome})")
        candidates = self._candidates_like(example)
        is_clear = self._clear_of_other_faults(label, candidates)
        askable = is_clear.copy()
        while (room := most_runs - 1 - (len(self.results) - first)) > 0:
            found = causes(self.features, self.rows[failed], passes)
            choices = (
                next_questions(cause, passes, candidates.rows, _without(askable, found, cause, candidates))
                for cause in found
            )
            if not (questions := next(filter(None, choices), [])[:room]):
                break
            askable[questions] = False
            answers = run([candidates.target(row) for row in questions])
            self.results += answers
            self._got_past += map(_got_past, answers)
            self.labels += [self._label(own, signature(own) if own.failed else "") for own in answers]
            self.rows = np.concatenate([self.rows, candidates.rows[questions]])
            failed, passes = self._evidence(label)
        found, runs = causes(self.features, self.rows[failed], passes), 1 + len(self.results) - first

        def confirmation(cause: Cause) -> Confirmation:
            among = np.flatnonzero(_without(is_clear, found, cause, candidates))
            left = len(undecided(cause.hull, passes, candidates.rows, among))
            return Confirmation(runs, left if candidates.is_whole else None)

        return confirmation

    def _candidates_like(self, example: Result) -> Candidates:
        if (ran := bool(example.ran_on)) not in self._candidates:
            scope = {name: frozenset(values) for name, values in self._scope(example).items()}
            cells = supported_cells(self.resolver.matrix, Selector(scope.pop("op"), scope))
            self._candidates[ran] = Candidates(self.resolver, self.features, cells)
        return self._candidates[ran]

    def _clear_of_other_faults(self, label: str, candidates: Candidates) -> Array:
        """A target that fails in another way answers nothing."""
        is_clear = np.ones(len(candidates.rows), bool)
        for other in set(self.labels) - {label, ""}:
            failed, passes = self._evidence(other)
            for cause in causes(self.features, self.rows[failed], passes):
                is_clear[inside(cause.hull, candidates.rows)] = False
        return is_clear


def _got_past(result: Result) -> int:
    """Whatever ran was built, which speaks against a failed build. Only a pass speaks against the rest."""
    if result.ran_on:
        return _RUN if result.status in ("passed", "unexpected-pass") else _BUILD
    return _BUILD if result.status in ("built", "unexpected-pass") else 0


def _without(mask: Array, found: Sequence[Cause], cause: Cause, candidates: Candidates) -> Array:
    """Targets that another cause of the signature explains say nothing of this one."""
    mask = mask.copy()
    for other in found:
        if not np.array_equal(other.failures, cause.failures):
            mask[inside(other.hull, candidates.rows)] = False
    return mask
