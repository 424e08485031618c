"""Remember which files each night's builds read, and work out what that says about a changed file."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.errors import InputError
from ck_matrix.history.encoding import RecordedRun
from ck_matrix.history.store import HistoryStore
from ck_matrix.model.results import Result
from ck_matrix.model.targets import Cell, Scalar, Target
from ck_matrix.resolve.ids import parse_target
from ck_matrix.resolve.targets import Resolver
from ck_matrix.review.tracing import BuildEvidence, LearnedCondition, OpBuilds
from ck_matrix.triage.features import FeatureTable
from ck_matrix.triage.search import explain

__all__ = ["build_evidence", "remember_build_files"]

_DATES = 7
"""How far back the nights count."""
_EXAMPLES_A_CELL = 128
"""More targets than this teach little more about a condition."""


@dataclass(frozen=True, slots=True)
class _Example:
    target: Target
    commit: str | None
    files_read: frozenset[str]
    files_in_code: frozenset[str]


def remember_build_files(store: HistoryStore, run: RecordedRun, results: Iterable[Result]) -> None:
    by_cell: defaultdict[Cell, list[Result]] = defaultdict(list)
    for result in results:
        if result.files_read and result.status != "skipped":
            by_cell[result.target.cell].append(result)
    number_of = functools.cache(lambda file_set: store.add_file_set(file_set) if file_set else 0)
    for cell, members in by_cell.items():
        rows = []
        for row, result in zip(
            store.rows_of(cell, [result.target for result in members]), members, strict=True
        ):
            rows.append((row, number_of(result.files_read), number_of(result.files_in_code)))
        store.add_build_files(run, cell, rows)


def build_evidence(store: HistoryStore, resolver: Resolver, changed: Iterable[str]) -> BuildEvidence:
    """What the last nights' builds read, and for each `changed` file the targets that it matters to."""
    names_of = functools.cache(lambda number: store.file_set(number) if number else frozenset())
    commits: dict[str, str | None] = {}
    sets_read: defaultdict[str, set[int]] = defaultdict(set)
    examples: defaultdict[Cell, dict[int, _Example]] = defaultdict(dict)
    for run in reversed(store.recent_nights(_DATES)):
        commit = None if run.uncommitted else run.commit
        for cell, rows in store.build_files(run):
            commits.setdefault(cell.op, commit)
            sets_read[cell.op].update(rows[:, 1].tolist())
            for row, read, in_code in rows.tolist():
                if len(examples[cell]) == _EXAMPLES_A_CELL:
                    break
                if row not in examples[cell]:
                    with contextlib.suppress(InputError):  # the matrix no longer has the target
                        target = parse_target(resolver.matrix, store.target_id(cell, row))
                        examples[cell][row] = _Example(target, commit, names_of(read), names_of(in_code))

    well_known: defaultdict[str, set[Cell]] = defaultdict(set)
    all_examples: list[_Example] = []
    for cell, by_row in sorted(examples.items()):
        all_examples += by_row.values()
        newest = [example for example in by_row.values() if example.commit == commits[cell.op]]
        if newest and _speak_for_cell(resolver, newest):
            well_known[cell.op].add(cell)
    ops = {}
    for op, numbers in sets_read.items():
        files = frozenset[str]().union(*map(names_of, numbers))
        ops[op] = OpBuilds(commits[op], files, frozenset(well_known[op]))
    return BuildEvidence(ops, _conditions(resolver, all_examples, changed))


def _speak_for_cell(resolver: Resolver, examples: Sequence[_Example]) -> bool:
    """Whether they are all its targets, or have every value between them and all read the same files."""
    points = resolver.points(examples[0].target.cell)
    codes = points.encode([example.target.params for example in examples])
    codes = codes[points.contains(codes)]
    if len(codes) == points.count:
        return True
    if len({example.files_read for example in examples}) > 1 or not len(codes):
        return False
    return all(len(set(codes[:, column].tolist())) == values for column, values in points.varying.items())


def _conditions(
    resolver: Resolver, examples: Sequence[_Example], changed: Iterable[str]
) -> dict[str, LearnedCondition]:
    conditions: dict[str, LearnedCondition] = {}
    if not examples:
        return conditions
    table = FeatureTable(resolver, [example.target for example in examples])
    # Files that go together, as a pipeline's headers do, need one search between them.
    learn = functools.cache(functools.partial(_learn, table, examples))
    for name in changed:
        # Umbrella headers make every build read a file. The line tables tell more, where they name it at all.
        is_in_code = any(name in example.files_in_code for example in examples)
        # An op that never read it is in a plan only out of doubt, which these builds cannot settle.
        readers = {example.target.cell.op for example in examples if name in example.files_read}
        with_file, without_file = [], []
        for number, example in enumerate(examples):
            files = example.files_in_code if is_in_code else example.files_read
            if name in files:
                with_file.append(number)
            elif files and example.target.cell.op in readers:
                without_file.append(number)
        if with_file and without_file:
            conditions[name] = learn(tuple(with_file), tuple(without_file))
    return conditions


def _learn(
    table: FeatureTable, examples: Sequence[_Example], with_file: Sequence[int], without_file: Sequence[int]
) -> LearnedCondition:
    """Triage's search, with the targets that have the file in the role of the failures."""
    alternatives: dict[str, Mapping[str, tuple[Scalar, ...]]] = {}
    unexplained = set(with_file)
    for explanation in explain(table, table.rows[list(with_file)], table.rows[list(without_file)]):
        condition = table.condition(explanation.box())
        alternatives[str(condition)] = condition.record()
        unexplained -= {with_file[member] for member in explanation.members.tolist()}
    ops = {examples[number].target.cell.op for number in (*with_file, *without_file)}
    # Where no simple condition fits, nothing has been learned about the op.
    ops -= {examples[number].target.cell.op for number in unexplained}
    return LearnedCondition(frozenset(ops), " or ".join(alternatives), tuple(alternatives.values()))
