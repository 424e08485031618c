"""Compare two commits, or two finished runs."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ck_matrix import git
from ck_matrix.api.running import load_run
from ck_matrix.api.sampling import plan_of, sample
from ck_matrix.api.workspace import Where, Workspace
from ck_matrix.commits.bench import Bench
from ck_matrix.commits.comparison import ComparedSide, Comparison, compare_runs
from ck_matrix.commits.copies import CodeRepository, CommitCopy
from ck_matrix.commits.interleaving import Interleaving
from ck_matrix.errors import Fault, InputError
from ck_matrix.model.matrix import Tier
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.run.options import RunOptions
from ck_matrix.run.stopping import Stop, watching
from ck_matrix.sample.request import PlanRequest
from ck_matrix.text import count

__all__ = ["THRESHOLD_OF_COMMITS", "TargetChoice", "compare", "open_copy", "say"]

THRESHOLD_OF_COMMITS = 0.02
_THRESHOLD_OF_RUNS = 0.10
"""Larger, since runs at different times also differ by the state of the machine."""


@dataclass(frozen=True, slots=True)
class TargetChoice:
    """Which targets to compare: a plan, named targets, or else a sample of a tier."""

    plan: Plan | None = None
    ids: Sequence[str] = ()
    tier: str | None = None
    budget: int | None = None
    backend: str | None = None
    where: Where = field(default_factory=dict)


def compare(
    project: Workspace,
    base: Path | str,
    head: Path | str,
    choice: TargetChoice,
    threshold: float | None,
    options: RunOptions,
) -> Comparison:
    if threshold is not None and not 0 < threshold < 10:
        raise InputError("the threshold is a change of speed above 0, and below 1,000%")
    are_runs = [_is_run(Path(side)) for side in (base, head)]
    if all(are_runs):
        return _compare_runs(project, Path(base), Path(head), choice, threshold or _THRESHOLD_OF_RUNS)
    if any(are_runs):
        other = head if are_runs[0] else base
        raise InputError(f"give two git refs or two run folders; {other} is not the folder of a finished run")
    return _compare_commits(project, str(base), str(head), choice, threshold or THRESHOLD_OF_COMMITS, options)


def open_copy(copy: CommitCopy) -> Workspace:
    """The root as it is in that commit."""
    try:
        return Workspace.open(copy.root)
    except InputError as error:  # the copy's path would mean nothing to the reader
        faults = [str(fault).replace(f"{copy.top}/", "") for fault in error.faults]
        raise InputError(Fault(f"in {copy.commit[:10]}: {fault}") for fault in faults) from None


def say(options: RunOptions, text: str) -> None:
    if options.progress:
        print(text, file=sys.stderr, flush=True)


def _is_run(path: Path) -> bool:
    # A branch may share its name with a folder, so the folder must hold a run.
    return (path / "results.json").is_file() or (path.name == "results.json" and path.is_file())


def _compare_runs(
    project: Workspace, base: Path, head: Path, choice: TargetChoice, threshold: float
) -> Comparison:
    if choice.plan or choice.tier or choice.budget or choice.backend:
        raise InputError("finished runs are compared as they are; only filters and --target can narrow them")
    selection, runs = project.matrix.selector(choice.where), []
    for folder in (base, head):
        run: Results = load_run(folder)[1]
        chosen = []
        for result in run.results:
            if selection.matches(result.target.cell) and (not choice.ids or result.target.id in choice.ids):
                chosen.append(result)
        runs.append(dataclasses.replace(run, results=tuple(chosen)))
    if runs[0].backend != runs[1].backend:
        raise InputError(f"these are runs of different back ends, {runs[0].backend} and {runs[1].backend}")
    return compare_runs((str(base), str(head)), runs[0], runs[1], threshold)


def _compare_commits(
    project: Workspace, base: str, head: str, choice: TargetChoice, threshold: float, options: RunOptions
) -> Comparison:
    backend = choice.plan.backend if choice.plan else choice.backend
    if choice.ids and not backend:
        backend = choice.ids[0].partition(":")[0]
    entry = project.matrix.backend(backend)
    repository = CodeRepository.of(project.root, entry.driver, options.settings)
    base_commit, head_commit = repository.find(base), repository.find(head)

    with contextlib.ExitStack() as stack:
        stop = Stop(None)
        stack.enter_context(watching(stop))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ck-matrix-compare-")))
        base_copy = repository.check_out(base_commit, scratch / "base", options)
        head_copy = repository.check_out(head_commit, scratch / "head", options)
        base_project, head_project = open_copy(base_copy), open_copy(head_copy)
        plan, notes = _plan(
            head_project, head_copy, base_commit, dataclasses.replace(choice, backend=entry.name)
        )

        benches = []
        for name, side, copy in [(base, base_project, base_copy), (head, head_project, head_copy)]:
            say(options, f"Building {count(len(plan.targets), 'target')} of {name}.")
            benches.append(stack.enter_context(Bench(copy, side.resolver_for(plan), plan, stop)))
            benches[-1].build()
        say(options, "Running the two sides in turns.")
        sides = ComparedSide(base, base_commit), ComparedSide(head, head_commit)
        interleaving = Interleaving(benches[0], benches[1], plan.targets, threshold)
        comparison = interleaving.compare(sides, options.max_seconds, functools.partial(say, options))

    if base_commit == head_commit:
        notes.append("Both sides are the same commit.")
    checked_out = git.head_of(repository.top)
    if checked_out == head_commit and git.changes_since(repository.top, head_commit).tracked:
        notes.append("The working tree has uncommitted changes, which were not tested.")
    return dataclasses.replace(comparison, notes=[*notes, *comparison.notes], build_only=options.build_only)


def _plan(
    head: Workspace, copy: CommitCopy, base_commit: str, choice: TargetChoice
) -> tuple[Plan, list[str]]:
    """The head's plan, and any notes on it."""
    selection = head.matrix.selector(choice.where)
    if choice.plan or choice.ids:
        plan = choice.plan if choice.plan and not choice.ids else plan_of(head, choice.ids, choice.plan)
        targets = tuple(target for target in plan.targets if selection.matches(target.cell))
        if not targets:
            raise InputError("no target of the plan matches the selection")
        return dataclasses.replace(plan, targets=targets), []

    def sample_of(tier: Tier, budget: int | None) -> Plan:
        since = base_commit if tier.method == "changed" else None
        request = PlanRequest(tier, selection, budget=budget)
        return sample(
            head, head.resolver(choice.backend), request, since, copy.options.settings, False, None, None
        )

    plan = sample_of(head.matrix.tier(choice.tier or "pr"), choice.budget)
    if plan.targets:
        return plan, []
    note = "The change touches no cell that the matrix knows of, so one target of every cell was compared."
    return sample_of(Tier("each-cell", "each-cell"), None), [note]
