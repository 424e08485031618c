import json

import pytest

from ck_matrix import InputError, Project, RunOptions
from tests.commits.changes import (
    NORM,
    SUM,
    WRONG,
    commit_kernel,
    every_other_time,
    only,
    state_of,
    takes,
)
from tests.helpers import commit_all, edit, git


def compared(cli, root, *words):
    done = cli("compare", *words, "--format", "json", root=root)
    return json.loads(done.stdout)


def test_a_commit_is_the_same_as_itself_in_every_cell(cli, repository):
    done = cli("compare", "HEAD", "main", root=repository)
    assert done.exit_code == 0
    assert done.stdout.splitlines()[-1] == "7 targets compared: no new failure and no slowdown."
    assert "one target of every cell was compared" in done.stdout


def test_a_slowdown_is_explained_by_its_parameter(cli, repository):
    commit_kernel(repository, run=takes(1))
    commit_kernel(repository, run=only("*lanes=4*", takes(1.5)) + ";" + takes(1))
    done = cli("compare", "HEAD~1", "HEAD", "--op", "norm", "--budget", 10, root=repository)
    assert done.exit_code == 1
    assert "with lanes=4: 1.500× (1.488 to 1.513)" in done.stdout


def test_new_failures_and_fixes_are_told_apart(cli, repository):
    commit_kernel(repository, run=only("*norm*", WRONG))
    commit_kernel(repository, run=only("*sum*", WRONG))
    record = compared(cli, repository, "HEAD~1", "HEAD", "--target", NORM, "--target", SUM)
    assert [failure["id"] for failure in record["new_failures"]] == [SUM]
    assert [failure["id"] for failure in record["fixed"]] == [NORM]
    assert not record["ok"]


def test_a_target_that_is_flaky_on_both_sides_is_no_new_failure(cli, repository, tmp_path):
    commit_kernel(
        repository, run=every_other_time(tmp_path / "base", ":") + f"; [ -e {tmp_path}/base ] || exit 1"
    )
    commit_kernel(repository, run=every_other_time(tmp_path / "head", WRONG))
    record = compared(cli, repository, "HEAD~1", "HEAD", "--target", NORM)
    assert record["new_failures"] == []
    assert [pair["id"] for pair in record["flaky"]] == [NORM]


def test_a_new_target_that_fails_is_a_new_failure(cli, repository):
    edit(repository / "matrix/matrix.yaml", "unroll: [1, 2, 4]", "unroll: [1, 2, 4, 8]")
    commit_kernel(repository, run=only("*unroll=8*", WRONG))
    record = compared(cli, repository, "HEAD~1", "HEAD", "--op", "norm", "--budget", 8)
    assert record["failure_groups"][0]["condition"] == {"unroll": [8]}


def test_each_side_is_built_once_and_they_take_turns_to_go_first(cli, repository, tmp_path):
    log = tmp_path / "log"
    for letter in "bh":
        commit_kernel(repository, build=f"printf {letter.upper()} >> {log}", run=f"printf {letter} >> {log}")
    cli("compare", "HEAD~1", "HEAD", "--target", NORM, root=repository)
    assert log.read_text() == "BH" + "bh" + "bhhb" * 4


def test_the_working_tree_is_neither_tested_nor_touched(cli, repository, monkeypatch):
    commit_kernel(repository)
    edit(repository / "kernel.sh", "echo correct", "echo mismatch")
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository / ".git/index"))  # as inside a hook
    git(repository, "status")
    before = state_of(repository)
    done = cli("compare", "HEAD~1", "HEAD", "--target", NORM, root=repository)
    assert done.exit_code == 0
    assert "uncommitted changes, which were not tested" in done.stdout
    assert state_of(repository) == before


def test_it_is_not_green_when_both_sides_fail_everywhere(cli, repository):
    commit_kernel(repository, build="exit 1")
    done = cli("compare", "HEAD", "HEAD", "--target", NORM, root=repository)
    assert done.exit_code == 1
    assert "Nothing could be compared" in done.stdout


def test_the_comment_keeps_messages_as_text(cli, repository):
    commit_kernel(repository, run="echo 'mismatch `<b>` | x'; exit 1")
    done = cli("compare", "HEAD~1", "HEAD", "--target", NORM, "--format", "markdown", root=repository)
    assert "**1 target compared: 1 new failure and speed not judged.**" in done.stdout
    assert "  - `` mismatch `<b>` | x ``" in done.stdout


def test_a_submodule_is_copied_at_the_commit_that_is_pinned(cli, repository, tmp_path):
    library = repository / "library"
    library.mkdir()
    (library / "check.sh").write_text(":")
    commit_all(library)
    commit_kernel(repository, run=". library/check.sh")
    (library / "check.sh").write_text(WRONG)
    commit_all(library)
    commit_all(repository)
    record = compared(cli, repository, "HEAD~1", "HEAD", "--target", NORM)
    assert [failure["id"] for failure in record["new_failures"]] == [NORM]


def test_bad_sides_are_refused(repository, tmp_path):
    project = Project.open(repository)
    with pytest.raises(InputError, match="unknown git ref 'nowhere'"):
        project.compare("nowhere", "HEAD")
    project.run(project.plan_of([NORM]), tmp_path / "run")
    with pytest.raises(InputError, match="two git refs or two run folders"):
        project.compare(tmp_path / "run", "HEAD")


@pytest.fixture
def run_with(repository, tmp_path):
    """Runs `norm`'s twenty targets on a new commit, and gives the folder."""

    def run(code, ids=()):
        folder = tmp_path / commit_kernel(repository, run=code)
        project = Project.open(repository)
        plan = project.plan_of(ids) if ids else project.sample("weekly", where={"op": "norm"})
        project.run(plan, folder, RunOptions(record=False))
        return folder

    return run


def test_two_runs_show_a_tenfold_slowdown(cli, repository, run_with):
    done = cli("compare", run_with(takes(1)), run_with(takes(10)), root=repository)
    assert done.exit_code == 1
    assert "20 targets: 10.000×" in done.stdout


def test_one_timing_that_stands_alone_is_doubted_but_a_pattern_is_not(cli, repository, run_with):
    base = run_with(takes(1))
    spike = compared(cli, repository, base, run_with(only(NORM, takes(1.5)) + ";" + takes(1)))
    assert spike["ok"]
    assert "speed unsettled in 1 of 20" in spike["summary"]
    pattern = compared(cli, repository, base, run_with(only("*unroll=2*", takes(1.5)) + ";" + takes(1)))
    assert [change["condition"] for change in pattern["slower"]] == [{"unroll": [2]}]


def test_runs_say_which_targets_they_do_not_share(cli, repository, run_with):
    done = cli("compare", run_with(":", [NORM]), run_with(WRONG, [SUM]), root=repository)
    assert done.exit_code == 1
    assert "1 target: not planned on the base, wrong (host) on the head" in done.stdout
    assert "Nothing could be compared" in done.stdout
