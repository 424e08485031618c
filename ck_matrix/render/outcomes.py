"""A run's results as its HTML report lists them: totals, troubled targets, and why cells went untested."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Cell, spell
from ck_matrix.render.signs import VERIFIED, Sign, sign_of_result
from ck_matrix.text import printable

__all__ = ["SignTotal", "TargetCard", "is_troubled", "sign_totals", "target_cards", "untested_cells"]

_MOST_CARDS = 500
_MOST_LOGS = 100
_MOST_PROBLEMS = 6
_LOG_CHARACTERS = 2000
_ERROR_CHARACTERS = 400
_REASON_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class SignTotal:
    sign: Sign
    targets: int
    places: Sequence[str]
    """Where those targets ran."""


@dataclass(frozen=True, slots=True)
class TargetCard:
    """One target that failed, passed unexpectedly or was flaky."""

    result: Result
    status: str
    params: str
    error: str
    problems: Sequence[str]
    """The input sizes at which it went wrong."""
    log: str | None
    """None where it is left out to keep the page small."""
    known_reason: str
    command: str


def sign_totals(results: Results, signs: Iterable[Sign]) -> list[SignTotal]:
    """For the signs that occur. `verified` is always there, since none being verified is worth knowing."""
    targets: Counter[Sign] = Counter()
    places: defaultdict[Sign, set[str]] = defaultdict(set)
    for result in results.results:
        sign = sign_of_result(result)
        targets[sign] += 1
        if result.ran_on:
            places[sign].add(result.ran_on)
    shown = [sign for sign in signs if targets[sign] or sign is VERIFIED]
    return [SignTotal(sign, targets[sign], sorted(places[sign])) for sign in shown]


def is_troubled(result: Result) -> bool:
    return result.failed or result.flaky or result.status in ("unexpected-pass", "known-failure")


def target_cards(matrix: Matrix, results: Results) -> list[TargetCard]:
    """The most urgent first. There are up to 500, or more where it takes more to give each cell one."""
    by_urgency: defaultdict[int, defaultdict[Cell, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in filter(is_troubled, results.results):
        by_urgency[_urgency(result)][result.target.cell].append(result)

    # Cells take turns, so that one cell with thousands of failures does not crowd out the others.
    in_turns: list[Result] = []
    for urgency in sorted(by_urgency):
        for turn in itertools.zip_longest(*by_urgency[urgency].values()):
            in_turns += filter(None, turn)

    cards: list[TargetCard] = []
    cells_with_card = set()
    for result in in_turns:
        if len(cards) < _MOST_CARDS or result.target.cell not in cells_with_card:
            cards.append(_card(matrix, results, result, with_log=len(cards) < _MOST_LOGS))
            cells_with_card.add(result.target.cell)
    return cards


def _urgency(result: Result) -> int:
    if result.failed:
        return 0
    if result.status == "unexpected-pass":
        return 1
    return 2 if result.flaky else 3


def _card(matrix: Matrix, results: Results, result: Result, with_log: bool) -> TargetCard:
    known = matrix.known_failures.get(result.known_failure or "")
    log = printable(result.log).strip()
    # A compiler or a test says what went wrong last, so the log's end is kept.
    log_end = "…" * (len(log) > _LOG_CHARACTERS) + log[-_LOG_CHARACTERS:]
    return TargetCard(
        result=result,
        status="flaky" if result.flaky and result.status == "passed" else result.status,
        params=" ".join(f"{name}={spell(value)}" for name, value in result.target.params.items()),
        error=_shortened(result.error, _ERROR_CHARACTERS),
        problems=_bad_problems(result),
        log=log_end if with_log or not log else None,
        known_reason=f"{known.name}: {known.reason}" if known else "",
        command=results.repeat_command(result.target),
    )


def _bad_problems(result: Result) -> list[str]:
    bad: dict[str, None] = {}
    for attempt in result.runs:
        if attempt.problem and attempt.status not in ("passed", "skipped"):
            bad[f"{attempt.problem}: {attempt.status}"] = None
    more = len(bad) - _MOST_PROBLEMS
    return [*list(bad)[:_MOST_PROBLEMS], f"and {more:,} more"] if more > 0 else list(bad)


def _shortened(text: str, characters: int) -> str:
    text = printable(text)
    return text[:characters] + "…" * (len(text) > characters)


def untested_cells(
    matrix: Matrix,
    results: Results,
    supported: Iterable[Cell],
    results_of: Mapping[Cell, Sequence[Result]],
    empty_cells: Collection[Cell],
) -> dict[Cell, str]:
    """The supported cells in which no target passed or failed, each with the reason."""
    empty = set(empty_cells)
    untested = {}
    for cell in supported:
        cell_results = results_of.get(cell, ())
        if not cell_results:
            untested[cell] = _why_not_planned(matrix, results, cell, cell in empty)
        elif all(result.status in ("built", "skipped") for result in cell_results):
            untested[cell] = _why_not_run(cell_results)
    return untested


def _why_not_run(cell_results: Sequence[Result]) -> str:
    for result in cell_results:
        if result.status == "built":
            what = "Built and not run" if result.has_build else "Not run"
            return f"{what}: {result.not_run}" if result.not_run else f"{what}."
    return f"Skipped. {_shortened(cell_results[0].error, _REASON_CHARACTERS)}".strip()


def _why_not_planned(matrix: Matrix, results: Results, cell: Cell, is_empty: bool) -> str:
    """The reasons that would hold on any night come first."""
    if (results.backend, cell.op) not in matrix.spaces:
        return f"The op has no space for the back end {results.backend}, so there is nothing to build."
    if gaps := matrix.gaps_of(results.backend, cell):
        return f"Known gap {gaps[0].name}: {gaps[0].reason}"
    if is_empty:
        return "The rules leave no valid target."
    tier, weight = matrix.tiers.get(results.tier), matrix.weights.get(cell.op)
    if tier and tier.method == "weighted" and matrix.weights and not (weight and weight.value):
        return f"The op has no weight, so the {tier.name} tier never samples it. Give it one, or run smoke."
    if results.only:
        return f"Not among the targets of this run, which was narrowed to {results.only}."
    if results.shard:
        return "Not in this shard. Another may have tested it."
    return "Not in this run's plan, which is a sample or a selection of the cells."
