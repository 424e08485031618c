"""Find the commit that broke a target, or slowed it."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import tempfile
from pathlib import Path

from ck_matrix import git
from ck_matrix.api.comparing import THRESHOLD_OF_COMMITS, open_copy, say
from ck_matrix.api.history import history_path
from ck_matrix.api.workspace import Workspace
from ck_matrix.commits.bench import Bench, InterruptedRunError
from ck_matrix.commits.bisection import Bisection, BisectionQuestion, Bisector, UntestableCommitError
from ck_matrix.commits.copies import CodeRepository
from ck_matrix.errors import InputError, Location
from ck_matrix.files import cache_folder
from ck_matrix.history.ends import KnownEnds, ends_of_failure, ends_of_slowdown
from ck_matrix.history.file import HistoryError, reading
from ck_matrix.load.matrix import matrix_files
from ck_matrix.model.plan import Plan
from ck_matrix.model.targets import Target
from ck_matrix.run.options import RunOptions
from ck_matrix.run.stopping import Stop, watching

__all__ = ["bisect"]


def bisect(
    project: Workspace,
    plan: Plan,
    good: str | None,
    bad: str | None,
    slower: bool,
    resume: bool,
    options: RunOptions,
) -> Bisection:
    """`plan` has the one target."""
    [target] = plan.targets
    driver = project.matrix.backends[plan.backend].driver
    repository = CodeRepository.of(project.root, driver, options.settings)
    known = _known_ends(project, target, slower, options, is_needed=good is None or bad is None)
    question = _question(repository, target, known, good, bad)
    if slower:
        question = dataclasses.replace(question, threshold=THRESHOLD_OF_COMMITS)
    progress_file = _progress_file(project, repository, question, plan, options)

    # The cache trusts the matrix's list of sources. One file missing there would pass a build from commit to
    # commit, and the wrong one would be blamed.
    options = dataclasses.replace(options, use_cache=False)
    stop = Stop(None)
    with watching(stop), tempfile.TemporaryDirectory(prefix="ck-matrix-bisect-") as scratch:

        def build(commit: str, folder: str) -> Bench:
            copy = repository.check_out(commit, Path(scratch, folder), options)
            side = None
            try:
                side = open_copy(copy)
                bench = Bench(copy, side.resolver_for(plan), plan, stop)
            except InputError as error:
                if stop.reason:  # a tool that the signal ended is no fault of the commit
                    raise InterruptedRunError(f"stopped, because {stop.reason.text}") from None
                place = "" if side is None else f"in {commit[:10]}: "
                raise UntestableCommitError(f"{place}{error}") from None
            try:
                bench.build()
            except BaseException:
                bench.close()
                raise
            return bench

        with Bisector(
            repository.top, question, build, progress_file, functools.partial(say, options)
        ) as search:
            try:
                return search.run(resume=resume)
            except InterruptedRunError as error:
                raise InterruptedRunError(f"{error}; repeat the command to go on") from None


def _known_ends(
    project: Workspace, target: Target, slower: bool, options: RunOptions, *, is_needed: bool
) -> KnownEnds:
    path = history_path(project, options.history_file)
    if options.history_file and not path.exists():
        raise InputError("there is no such file", Location(str(path)))
    try:
        with reading(path, target.backend) as store:
            return ends_of_slowdown(store, target) if slower else ends_of_failure(store, target)
    except HistoryError:
        if is_needed:
            raise
        return KnownEnds()


def _question(
    repository: CodeRepository, target: Target, known: KnownEnds, good: str | None, bad: str | None
) -> BisectionQuestion:
    """The user's ends, or else the history's, checked to make a range."""
    if bad is None and known.bad and known.bad.uncommitted:
        raise InputError(f"the target failed on {known.bad}; commit them, and name that commit with --bad")
    recorded_bad = known.bad.commit if known.bad and bad is None else None
    bad_commit = repository.find(bad or recorded_bad or "HEAD")

    if good is None:
        # Nights may have tested other branches, or commits that this clone lacks.
        good_commits = []
        for commit in known.good:
            if commit != bad_commit and git.is_ancestor(repository.top, commit, bad_commit):
                good_commits.append(commit)
        if not good_commits:
            why = f"the history knows no good commit of this target before {bad_commit[:10]}"
            if bad_commit in known.good:
                why = f"the target also did well on {bad_commit[:10]}, so it is flaky or the machine changed"
            raise InputError(f"{why}; name the ends with --good and --bad")
    else:
        good_commits = [repository.find(good)]
        if good_commits == [bad_commit]:
            raise InputError(f"the good and the bad end are the same commit, {bad_commit[:10]}")
        if not git.is_ancestor(repository.top, good_commits[0], bad_commit):
            raise git.unknown_ref(
                repository.top, f"the good end, {good}, is not an ancestor of the bad end, {bad_commit[:10]}"
            )
    needs_signature = bool(known.signature and known.bad and known.bad.commit == bad_commit)
    return BisectionQuestion(target, bad_commit, good_commits, known.signature, needs_signature)


def _progress_file(
    project: Workspace,
    repository: CodeRepository,
    question: BisectionQuestion,
    plan: Plan,
    options: RunOptions,
) -> Path:
    """Named after all that decides the answer, so that only the same search finds it."""
    ends = [question.bad, question.good, question.signature, question.threshold]
    asked = [
        str(repository.root),
        question.target.id,
        ends,
        plan.config,
        dataclasses.asdict(options.recorded),
    ]
    digest = hashlib.sha256(json.dumps(asked, sort_keys=True).encode())
    if repository.checkout:  # the matrix is then the user's own, and may be edited between two sittings
        for name in matrix_files(project.matrix.files):
            digest.update(project.matrix.files.read(name))
    return (options.cache or cache_folder()) / "bisections" / f"{digest.hexdigest()[:32]}.json"
