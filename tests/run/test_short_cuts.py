"""No short cut is green where a cold, full run fails.

Each case breaks one thing in a small C root, then takes every short cut on what was left by runs from before.
`CK_MATRIX_TEST_CASES=1000` runs more cases.
"""

import dataclasses
import datetime
import os
import random
import shutil
from dataclasses import dataclass

import pytest

from ck_matrix import InputError, Project, RunOptions
from tests.helpers import commit_all, git
from tests.run import c_root
from tests.run.c_root import Damage, Layout

pytestmark = pytest.mark.skipif(not (shutil.which("cc") and shutil.which("make")), reason="needs cc and make")

CASES = int(os.environ.get("CK_MATRIX_TEST_CASES", "2"))
CASES_IN_A_ROW = 4
LAYOUTS = [
    Layout(reuse=True, uses_make=False, in_git=True),
    Layout(reuse=False, uses_make=True, in_git=True),
    Layout(reuse=True, uses_make=True, in_git=True),
    Layout(reuse=False, uses_make=False, in_git=True),
    Layout(reuse=True, uses_make=False, in_git=False),
    Layout(reuse=False, uses_make=True, in_git=False),
]
DAY = datetime.date(2027, 1, 2)


@dataclass(frozen=True)
class Case:
    layout: Layout
    breakage: str
    op: str = "add"
    error: int = 1
    is_committed: bool = False
    resumes_with_daily: bool = False


def draw_case(seed):
    # Setting a layout up costs as much as a case, so the first few cases share one.
    rng, layout = random.Random(f"case {seed}"), LAYOUTS[seed // CASES_IN_A_ROW % len(LAYOUTS)]
    breakage = rng.choice(
        [name for name in c_root.BREAKAGES if layout.uses_make or name not in c_root.NEEDS_MAKE]
    )
    layout = dataclasses.replace(layout, has_second_chip=breakage == "device_option")
    op, error = rng.choice(c_root.OPS), rng.randint(1, 9)
    return Case(layout, breakage, op, error, rng.random() < 0.5, rng.random() < 0.5)


class Workshop:
    """A root, a cache and earlier runs. They are made once for each layout, and put back for each case."""

    def __init__(self, folder, layout):
        self.folder, self.root, self.layout = folder / "live", folder / "live" / "root", layout
        self.settings = {"device": "first"}
        c_root.write_c_root(self.root, layout)
        if layout.in_git:
            git(self.root, "init", "-qb", "main", "--template=")
            commit_all(self.root)
            git(self.root, "checkout", "-qb", "change")
        with pytest.MonkeyPatch.context() as patch:
            for name, value in c_root.environment_of(self.root).items():
                patch.setenv(name, value)
            self._make_earlier_runs()
        self._saved = shutil.copytree(self.folder, folder / "saved", symlinks=True)

    def _make_earlier_runs(self):
        project = Project.open(self.root)
        assert self.run(project, "finished", record=True, history_file=self.folder / "history").ok
        for index in (1, 2):
            assert self.run(project, f"shard-{index}", shard=(index, 2)).ok
        for op in c_root.OPS:
            # In these two, `op` has passed and the other has not, so no retry will come upon a broken `op`.
            (other,) = set(c_root.OPS) - {op}
            (self.folder / f"busy-{other}").touch()
            assert not self.run(project, f"flaky-beside-{op}").ok
            (self.folder / f"busy-{other}").unlink()
            killed = self.folder / f"killed-after-{op}"
            killed.mkdir()
            shutil.copy(self.folder / "finished" / "plan.json", killed)
            header, *lines = (self.folder / "finished" / "journal.jsonl").read_text().splitlines(True)
            (killed / "journal.jsonl").write_text(
                header + "".join(line for line in lines if f":{op}:" in line)
            )

    def restore(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self._saved, self.folder, symlinks=True)
        self.settings = {"device": "first"}

    def options(self, **options):
        return RunOptions(self.settings, jobs=1, cache=self.folder / "cache", **{"record": False, **options})

    def run(self, project, name, **options):
        return project.run(project.sample("weekly", date=DAY), self.folder / name, self.options(**options))


@pytest.fixture(scope="module")
def workshop_for(tmp_path_factory):
    workshops = {}

    def find(layout):
        if layout not in workshops:
            workshops[layout] = Workshop(tmp_path_factory.mktemp("workshop"), layout)
        workshops[layout].restore()
        return workshops[layout]

    return find


def take_short_cuts(case, workshop, monkeypatch):
    """The results of the cold run and of each short cut, or the error with which it was refused."""
    folder, outcomes = workshop.folder, {}

    def break_root(root):
        damage = Damage(root, case.op, case.error)
        getattr(damage, case.breakage)()
        for name, value in damage.variables.items():
            monkeypatch.setenv(name, value)
        workshop.settings = damage.settings
        if case.is_committed and case.layout.in_git and git(root, "status", "--porcelain"):
            commit_all(root)
        return Project.open(root)

    def attempt(name, action, *arguments, **options):
        try:
            outcomes[name] = action(*arguments, **options)
        except InputError as error:
            outcomes[name] = error

    for name, value in c_root.environment_of(workshop.root).items():
        monkeypatch.setenv(name, value)
    # The first checkout is still sound, so a build that looked at its files would pass.
    second = shutil.copytree(workshop.root, folder / "second", symlinks=True)
    attempt("second checkout", workshop.run, break_root(second), "of-second")

    project = break_root(workshop.root)
    outcomes["cold"] = workshop.run(project, "cold", use_cache=False)
    attempt("warm cache", workshop.run, project, "warm")
    if case.layout.in_git and case.breakage in c_root.OF_FILES_IN_GIT:
        plan = project.sample("pr", date=DAY)
        attempt("pr tier", project.run, plan, folder / "pr", workshop.options())
        # What recorded builds read can narrow the plan.
        if (narrowed := project.sample("pr", date=DAY, history_file=folder / "history")).id != plan.id:
            attempt("narrowed pr tier", project.run, narrowed, folder / "narrowed", workshop.options())
    attempt("resume unfinished", project.resume, folder / f"killed-after-{case.op}", workshop.options())
    retry = workshop.options(rerun_failed=True)
    attempt("rerun failed", project.resume, folder / f"flaky-beside-{case.op}", retry)

    # The shard with the broken op is the one from before. Shards are dealt in the order of the ops.
    old = c_root.OPS.index(case.op) + 1
    workshop.run(project, "new-shard", shard=(3 - old, 2))
    parts = [folder / f"shard-{old}", folder / "new-shard"]
    attempt("merge", project.merge, parts, folder / "merged", workshop.options())

    again = workshop.options(resume=True)
    if case.resumes_with_daily:
        attempt("resume finished", project.daily, "weekly", folder / "finished", again, date=DAY)
    else:
        attempt("resume finished", project.resume, folder / "finished", again)
    return outcomes


def green_ones(outcomes):
    return [name for name, outcome in outcomes.items() if not isinstance(outcome, InputError) and outcome.ok]


@pytest.mark.parametrize("seed", range(CASES))
def test_a_broken_case_is_green_by_no_short_cut(seed, workshop_for, monkeypatch, record_property):
    case = draw_case(seed)
    outcomes = take_short_cuts(case, workshop_for(case.layout), monkeypatch)
    record_property("case", dataclasses.asdict(case))
    record_property("short cuts", list(outcomes))
    assert case.op in {result.target.cell.op for result in outcomes["cold"].results if result.failed}, case
    assert green_ones(outcomes) == [], case


@pytest.mark.parametrize(
    "layout", list(dict.fromkeys(draw_case(seed).layout for seed in range(CASES))), ids=str
)
def test_the_sound_root_is_green_by_every_short_cut(layout, workshop_for, monkeypatch):
    workshop = workshop_for(layout)
    outcomes = take_short_cuts(Case(layout, "nothing"), workshop, monkeypatch)
    assert green_ones(outcomes) == list(outcomes), outcomes

    # They are short cuts indeed.
    assert {result.cached for result in outcomes["warm cache"].results} == {layout.reuse}
    assert {result.target.cell.op for result in outcomes["rerun failed"].results if result.flaky} == {"mul"}
    assert outcomes["resume unfinished"].run_id == outcomes["resume finished"].run_id
    if layout.in_git:
        assert Project.open(workshop.root).sample("pr").targets == ()
