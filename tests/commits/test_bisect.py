import json
import re
import shlex

import pytest

from ck_matrix import InputError, Project
from tests.commits.changes import CRASH, NORM, WRONG, commit_kernel, every_other_time, state_of, takes
from tests.helpers import commit_all, edit, git

BROKEN = {"build": "echo 'error: no such type'; exit 1"}
BAD = {"run": WRONG}


def commits_of(root, *kernels):
    return [commit_kernel(root, **kernel) for kernel in kernels]


def bisected(cli, root, commits, *words):
    done = cli("bisect", NORM, "--good", commits[0], "--format", "json", *words, root=root)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_it_skips_other_failures_and_touches_nothing(cli, repository):
    commits = commits_of(repository, {}, {}, {"run": CRASH}, BROKEN, {}, BAD, BAD)
    edit(repository / "kernel.sh", "mismatch", "an edit")
    before = state_of(repository)
    record = bisected(cli, repository, commits)
    assert record["first_bad"] == commits[5]
    assert record["signature"] == "wrong: mismatch at #"
    assert state_of(repository) == before


def test_broken_commits_beside_the_culprit_leave_a_range(cli, repository):
    commits = commits_of(repository, {}, BROKEN, BAD)
    done = cli("bisect", NORM, "--good", commits[0], root=repository)
    assert done.exit_code == 1
    assert re.findall(r"\b[0-9a-f]{40}\b", done.stdout) == commits[1:]
    assert "skipped: build-failed: " in done.stdout


def test_a_commit_whose_matrix_does_not_load_is_skipped(cli, repository):
    good = commit_kernel(repository)
    edit(repository / "matrix/matrix.yaml", "axes:", "axis:")
    unreadable = commit_all(repository)
    edit(repository / "matrix/matrix.yaml", "axis:", "axes:")
    bad = commit_kernel(repository, **BAD)
    assert bisected(cli, repository, [good])["suspects"] == [unreadable, bad]


def test_a_broken_build_is_followed_past_failing_runs(cli, repository):
    commits = commits_of(repository, {}, BAD, BROKEN, BROKEN)
    assert bisected(cli, repository, commits)["first_bad"] == commits[2]


def test_a_flaky_fault_is_not_cleared_by_a_pass(cli, repository, tmp_path):
    flaky = {"run": every_other_time(tmp_path / "turn", takes(1)) + "; " + WRONG}
    commits = commits_of(repository, {}, {}, flaky, flaky)
    record = bisected(cli, repository, commits)
    assert record["first_bad"] == commits[2]
    assert record["flaky"]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ({}, r"the bad end, \w+, does not show a failure"),
        (BAD, r"the good end, \w+, is not good \(failed in 12"),
    ],
)
def test_ends_that_do_not_differ_are_refused(repository, kernel, message):
    commits = commits_of(repository, kernel, kernel)
    with pytest.raises(InputError, match=message):
        Project.open(repository).bisect(NORM, commits[0])


def test_ends_that_make_no_range_are_refused(repository):
    commit_kernel(repository)
    project = Project.open(repository)
    with pytest.raises(InputError, match="is not an ancestor of the bad end"):
        project.bisect(NORM, "HEAD", "HEAD~1")
    with pytest.raises(InputError, match="the history knows no good commit"):
        project.bisect(NORM)


def test_a_stopped_search_goes_on_without_testing_a_commit_again(cli, repository, tmp_path):
    log, once = tmp_path / "log", tmp_path / "once"
    # The build's parent is the worker, and the worker's is this process.
    interrupt = f"[ -e {once} ] || {{ touch {once}; kill -INT $(cut -d' ' -f4 /proc/$PPID/stat); sleep 5; }}"
    commits = commits_of(
        repository,
        {"build": f"printf a >> {log}"},
        {"build": f"{interrupt}; printf b >> {log}", "run": WRONG},
        {"build": f"printf c >> {log}", "run": WRONG},
    )
    stopped = cli("bisect", NORM, "--good", commits[0], root=repository)
    assert "it received SIGINT; repeat the command to go on" in stopped.stderr
    assert bisected(cli, repository, commits)["first_bad"] == commits[1]
    assert log.read_text() == "cab"


def night(root, op="norm"):
    project = Project.open(root)
    project.run(project.sample("smoke", where={"op": op}, seed=1), root.parent / "night")
    return project.sample("smoke", where={"op": op}, seed=1).targets[0].id


def test_the_summarys_command_finds_the_commit_and_records_nothing(cli, repository):
    night(repository)
    commits = commits_of(repository, {}, BAD, BAD)
    night(repository)
    summary = (repository.parent / "night/summary.md").read_text()
    _, _, _, *words = shlex.split(re.search("to find the commit: `(.*)`", summary)[1])
    before = state_of(repository)
    assert f"The first bad commit:\n  {commits[1]} A change" in cli(*words).stdout
    assert state_of(repository) == before

    night(repository)
    assert "to find the commit" not in (repository.parent / "night/summary.md").read_text()


def test_a_target_that_never_ran_before_is_sought_in_earlier_nights(repository):
    night(repository, "scan")
    commits = commits_of(repository, BAD, BAD)
    night(repository, "scan")
    commit_kernel(repository, **BAD)
    target = night(repository)
    commit_kernel(repository)  # the history's bad end counts, and not HEAD
    assert Project.open(repository).bisect(target).first_bad == commits[0]


def test_a_slowdown_is_found_between_the_nights_that_show_it(repository):
    commit_kernel(repository, run=takes(1))
    night(repository)
    commits = commits_of(repository, {"run": takes(1.02)}, {"run": takes(1.3)}, {"run": takes(1.3)})
    bisection = Project.open(repository).bisect(night(repository), slower=True)
    assert bisection.first_bad == commits[1]
    assert bisection.slowdown.ratio == pytest.approx(1.3)


def test_no_commit_is_blamed_for_a_slowdown_that_is_not_there(repository):
    commit_kernel(repository)
    with pytest.raises(InputError, match="is not clearly slower"):
        Project.open(repository).bisect(NORM, "HEAD~1", slower=True)


def test_a_shallow_clone_will_do_if_it_holds_the_range(cli, repository, tmp_path):
    commits = commits_of(repository, {}, BAD)
    git(tmp_path, "clone", "-q", "--depth=2", repository.as_uri(), "shallow")
    assert bisected(cli, tmp_path / "shallow", commits)["first_bad"] == commits[1]
