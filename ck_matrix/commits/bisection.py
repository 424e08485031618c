"""Find the first commit of a range in which a target fails in a certain way, or is slower.

Both ends are tested before anything else, so a run that does not depend on the commit never names one.
Progress is saved after each commit, and a search that was stopped goes on from there.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ck_matrix import git
from ck_matrix.commits.bench import Bench
from ck_matrix.commits.comparison import ComparedSide
from ck_matrix.commits.criteria import CommitVerdict, FailureCriterion, RunTally, SlowdownCriterion
from ck_matrix.commits.interleaving import Interleaving
from ck_matrix.commits.suspects import Suspects
from ck_matrix.errors import InputError
from ck_matrix.files import write_atomically
from ck_matrix.model.targets import Target
from ck_matrix.text import count

__all__ = ["Bisection", "BisectionQuestion", "Bisector", "JudgedCommit", "UntestableCommitError"]

_MOST_SKIPS_IN_A_ROW = 16


class UntestableCommitError(InputError):
    """The commit's matrix or settings are at fault, so the target cannot even be tried there."""


@dataclass(frozen=True, slots=True)
class BisectionQuestion:
    target: Target
    bad: str
    good: Sequence[str]
    """The good end. Where that is only a guess, ever older ones follow, to try if it is not good."""
    signature: str | None = None
    """The failure that the history has open, if any."""
    needs_signature: bool = False
    """Whether the bad end must fail in that very way."""
    threshold: float | None = None
    """To follow a slowdown in place of a failure, the smallest that counts."""


@dataclass(frozen=True, slots=True)
class JudgedCommit:
    commit: str
    verdict: CommitVerdict
    detail: str


@dataclass(frozen=True, slots=True)
class Bisection:
    target: Target
    good: str
    bad: str
    suspects: Mapping[str, str]
    """The commits that may be the first bad one, each with its subject. Oldest first."""
    tested: Sequence[JudgedCommit]
    """In the order of testing, the ends included."""
    builds: int
    failure: FailureCriterion | None
    slowdown: SlowdownCriterion | None
    is_finished: bool
    """False where it gave up after many skipped commits, with untested ones left."""

    @property
    def first_bad(self) -> str | None:
        """The whole hash. None where commits that could not be judged leave a range."""
        return next(iter(self.suspects)) if len(self.suspects) == 1 else None


@dataclass(slots=True)
class _Progress:
    format: int = 1
    good: str = ""
    bad: str = ""
    failure: FailureCriterion | None = None
    slowdown: SlowdownCriterion | None = None
    tested: list[JudgedCommit] = field(default_factory=list)
    builds: int = 0
    tools: dict[str, str] = field(default_factory=dict)


class Bisector(contextlib.ExitStack):
    """`build` gives a built bench for a commit, in the private folder of the given name."""

    def __init__(
        self,
        top: Path,
        question: BisectionQuestion,
        build: Callable[[str, str], Bench],
        progress_file: Path,
        say: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._top, self._question, self._build, self._say = top, question, build, say
        self._id, self._file = question.target.id, progress_file
        self._progress = _Progress()
        self._earlier_tools: Mapping[str, str] = {}
        self._good_bench: Bench | None = None

    def run(self, *, resume: bool) -> Bisection:
        if resume:
            with contextlib.suppress(OSError, msgspec.DecodeError):  # then the search merely starts anew
                self._progress = msgspec.json.decode(self._file.read_bytes(), type=_Progress)
                self._say(f"Going on after {count(len(self._progress.tested), 'tested commit')}.")
        progress, self._earlier_tools = self._progress, dict(self._progress.tools)
        if progress.failure is None and progress.slowdown is None:
            if self._question.threshold is None:
                self._check_ends_of_failure()
            else:
                self._check_ends_of_slowdown(self._question.threshold)
            self._save()

        suspects = Suspects(git.commits_between(self._top, progress.good, progress.bad))
        for tested in progress.tested:
            suspects.mark(tested.commit, tested.verdict)
        skips_in_a_row = 0
        while (commit := suspects.best_to_test()) and skips_in_a_row < _MOST_SKIPS_IN_A_ROW:
            self._say(f"{count(len(suspects.left), 'commit')} left.")
            verdict, detail = self._judge(commit)
            self._note(commit, verdict, detail)
            self._save()
            suspects.mark(commit, verdict)
            skips_in_a_row = skips_in_a_row + 1 if verdict == "skipped" else 0

        if commit is None:
            with contextlib.suppress(OSError):
                self._file.unlink()
        return Bisection(
            target=self._question.target,
            good=progress.good,
            bad=progress.bad,
            suspects={suspect: git.subject_of(self._top, suspect) for suspect in suspects.left},
            tested=progress.tested,
            builds=progress.builds,
            failure=progress.failure,
            slowdown=progress.slowdown,
            is_finished=commit is None,
        )

    def _check_ends_of_failure(self) -> None:
        question, bad = self._question, self._question.bad
        with self._bench(bad) as bench:
            bad_runs = RunTally(bench, self._id)
            bad_runs.run_as_end(question.signature if question.needs_signature else None)
        wanted = question.signature or ""
        if not bad_runs.failures[wanted] and bad_runs.failures and not question.needs_signature:
            [(wanted, _)] = bad_runs.failures.most_common(1)
        if not bad_runs.failures[wanted]:
            expected = f"the failure {wanted!r}" if question.needs_signature else "a failure"
            raise InputError(
                f"the bad end, {bad[:10]}, does not show {expected} here ({bad_runs.describe(wanted)}). "
                "It may need another device, or files that are not committed"
            )
        self._note(bad, "bad", bad_runs.describe(wanted))

        for good in question.good:
            try:
                with self._bench(good) as bench:
                    good_runs = RunTally(bench, self._id)
                    if bad_runs.can_repeat:
                        good_runs.run_as_end(wanted, at_least=bad_runs.runs)
                    else:
                        good_runs.run()
            except UntestableCommitError as error:
                detail = str(error)
                self._note(good, "skipped", detail)
                continue
            # The commonest failure may be flakiness that both ends share, and a rarer one the real fault.
            others = [] if question.needs_signature else bad_runs.failures.most_common()
            for signature in [wanted, *dict(others)]:
                if criterion := FailureCriterion.of(signature, good_runs, bad_runs):
                    self._note(good, "good", good_runs.describe(signature))
                    self._say(f"Following {signature}")
                    self._progress.good, self._progress.bad, self._progress.failure = good, bad, criterion
                    return
            detail = good_runs.describe(wanted)
            # A guess that fails every time is a closer bad end.
            if good_runs.failures[wanted] and not good_runs.passes:
                bad = good
            self._note(good, "bad" if bad == good else "skipped", detail)
        raise InputError(
            f"the good end, {good[:10]}, is not good ({detail}). Name an older commit with --good; if every "
            "commit fails, the cause is outside the repository, such as a tool or an installed library"
        )

    def _check_ends_of_slowdown(self, threshold: float) -> None:
        progress = self._progress
        progress.good, progress.bad = self._question.good[0], self._question.bad
        sides = ComparedSide("good", progress.good), ComparedSide("bad", progress.bad)
        with self._bench(progress.bad) as bench:
            comparison = Interleaving(self._reference(), bench, [self._question.target], threshold).compare(
                sides
            )
        if not comparison.series:
            [pair] = comparison.statuses
            raise InputError(
                f"the two ends have no timing in common: the good one is {pair.base.status}, "
                f"and the bad one {pair.head.status}"
            )
        surest = max(comparison.series, key=lambda series: series.ratio.low)
        if surest.ratio.verdict(threshold) != "slower":
            raise InputError(
                f"the bad end, {progress.bad[:10]}, is not clearly slower than {progress.good[:10]} here: "
                f"it takes {surest.ratio} the time"
            )
        progress.slowdown = SlowdownCriterion(surest.problem, surest.ratio.value)
        self._note(progress.bad, "bad", str(surest.ratio))
        self._note(progress.good, "good", "the others are timed against it")

    def _judge(self, commit: str) -> tuple[CommitVerdict, str]:
        failure, slowdown = self._progress.failure, self._progress.slowdown
        reference = self._reference() if slowdown else None
        try:
            with self._bench(commit) as bench:
                if slowdown and reference:
                    return slowdown.judge(reference, bench, self._id)
                assert failure
                return failure.judge(bench, self._id)
        except UntestableCommitError as error:
            return "skipped", str(error).partition("\n")[0]

    def _reference(self) -> Bench:
        """The good end, which stays built and warm for the whole search."""
        if self._good_bench is None:
            self._good_bench = self.enter_context(self._bench(self._progress.good, "good"))
        return self._good_bench

    def _bench(self, commit: str, folder: str = "work") -> Bench:
        bench = self._build(commit, folder)
        self._progress.builds += 1
        # Half a search with one compiler and half with another could blame any commit.
        for tool, version in bench.tool_versions().items():
            if self._earlier_tools.get(tool, version) != version:
                bench.close()
                raise InputError(f"{tool} has changed since this search began; pass --restart")
            self._progress.tools[tool] = version
        return bench

    def _note(self, commit: str, verdict: CommitVerdict, detail: str) -> None:
        self._progress.tested.append(JudgedCommit(commit, verdict, detail))
        self._say(f"{commit[:10]} is {verdict}: {detail}")

    def _save(self) -> None:
        try:
            write_atomically(self._file, msgspec.json.encode(self._progress))
        except OSError as error:
            self._say(f"This search cannot be resumed: {error.filename}: {error.strerror}")
