"""`bisect` on seeded histories with unrelated broken builds and flaky runs, beside `git bisect run`."""

from __future__ import annotations

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figures import ROOT, Figure
from ck_matrix import InputError, Project, RunOptions
from ck_matrix.commits.bench import InterruptedRunError

COMMITS = 64
TARGET = "command:norm:single:lanes=2,unroll=1"

# Each run draws a number from 0 to 99, which depends only on the seed and on how many runs came before.
KERNEL = """
if [ "$1" = build ]; then
  [ {is_broken} = 0 ] || {{ echo "error: unknown type name 'tile_t'"; exit 1; }}
else
  echo >> {counter}
  draw=$(( 0x$( (echo {seed}; cat {counter}) | md5sum | cut -c1-7) % 100 ))
  [ $draw -ge {crashes} ] || {{ echo "the device was lost"; exit 3; }}
  [ $draw -lt $((100 - {mismatches})) ] || {{ echo "mismatch at $draw"; exit 1; }}
  echo correct
fi
# commit {number}
"""


@dataclass(frozen=True, slots=True)
class SeededHistory:
    """Commit 0 is good and the last is bad. Rates are percentages of runs."""

    seed: int
    culprit: int
    broken: frozenset[int]
    crashes: int
    """On any commit, with another message than the fault's."""
    mismatches_if_good: int
    mismatches_if_bad: int

    @classmethod
    def of(cls, seed: int) -> SeededHistory:
        generator = random.Random(seed)
        broken: set[int] = set()
        for _ in range(generator.randint(1, 3)):
            start = generator.randrange(1, COMMITS - 1)
            broken.update(range(start, min(start + generator.randint(1, 6), COMMITS - 1)))
        # In turn: a steady fault, a flaky one, and one whose message good commits also give at times.
        if_good, if_bad = [(0, 100), (0, generator.randint(25, 75)), (5, 100)][seed % 3]
        return cls(seed, generator.randrange(1, COMMITS), frozenset(broken), 10, if_good, if_bad)

    def write(self, root: Path) -> list[str]:
        """Make the repository, and return its commits, oldest first."""
        shutil.copytree(ROOT / "tests/roots/tiny", root)
        git(root, "init", "--quiet")
        git(root, "add", "--all")
        for number in range(COMMITS):
            kernel = KERNEL.format(
                is_broken=int(number in self.broken),
                counter=root.with_name("runs"),
                seed=self.seed,
                crashes=self.crashes,
                mismatches=self.mismatches_if_bad if number >= self.culprit else self.mismatches_if_good,
                number=number,
            )
            (root / "kernel.sh").write_text(kernel)
            git(root, "commit", "--quiet", "--all", "--no-gpg-sign", "--message", f"Change {number}")
        return git(root, "rev-list", "--reverse", "HEAD").split()

    def best_answer(self) -> range:
        """The commits that nobody could tell apart: the culprit, and broken ones next to it."""
        first = last = self.culprit
        while first - 1 in self.broken:
            first -= 1
        while last in self.broken:
            last += 1
        return range(first, last + 1)


def git(root: Path, *words: str) -> str:
    command = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", *words]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def git_bisect(root: Path, commits: list[str]) -> str:
    """With the usual script: build, and run once."""
    git(root, "bisect", "start", commits[-1], commits[0])
    git(root, "bisect", "run", "sh", "-c", "sh kernel.sh build && sh kernel.sh run")
    return git(root, "rev-parse", "refs/bisect/bad").strip()


def measure() -> list[Figure]:
    histories = int(os.environ.get("CK_MATRIX_BENCH_TRIES", "50"))
    exact = ranges = narrowest = right_by_git = 0
    builds, runs = [], []
    for seed in range(histories):
        history = SeededHistory.of(seed)
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "root")
            commits = history.write(root)
            options = RunOptions(cache=Path(scratch, "cache"))
            try:
                bisection = Project.open(root).bisect(TARGET, commits[0], commits[-1], options=options)
            except InterruptedRunError:
                raise
            except InputError as error:  # it counts as a miss
                print(f"seed {seed}: {error}", file=sys.stderr, flush=True)
                continue
            builds.append(bisection.builds)
            runs.append(root.with_name("runs").stat().st_size)
            right_by_git += git_bisect(root, commits) == commits[history.culprit]
        suspects = list(map(commits.index, bisection.suspects))
        exact += suspects == [history.culprit]
        ranges += len(suspects) > 1 and history.culprit in suspects
        narrowest += suspects == list(history.best_answer())
        outcome = f"{history.culprit} planted, {suspects} named, {bisection.builds} builds"
        print(f"seed {seed}: {outcome}", file=sys.stderr, flush=True)
    return [
        Figure(
            f"{histories} histories of {COMMITS} commits",
            f"{exact} right commits, {ranges} ranges that hold it, {histories - exact - ranges} misses",
            f"`git bisect run`: {right_by_git} right commits",
            "no miss",
        ),
        Figure("Answers as narrow as the broken builds allow", f"{narrowest} of {histories}"),
        Figure(
            "Builds, with both ends",
            f"{statistics.fmean(builds):.1f} on average, {max(builds)} at most",
            "6, with neither end",
            "at most 10 on average",
        ),
        Figure("Runs", f"{statistics.fmean(runs):.0f} on average", "6"),
    ]
