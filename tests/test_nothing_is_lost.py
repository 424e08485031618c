"""Commands that write where people have written, or that go on with earlier work."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from ck_matrix import Project
from tests.helpers import REPO, add, commit_all, edit, plant, results_of


def fail(root, pattern):
    plant(root, "run", f"case $id in {pattern}) echo mismatch; exit;; esac\n: RUN-FAULT")


def test_triage_adds_to_a_quarantine_file_and_never_empties_it(cli, tiny):
    file = tiny / "matrix" / "quarantine.yaml"

    def night():
        cli("daily", "--tier", "weekly", "--op", "norm", "--out", tiny / "night", root=tiny)
        return cli("triage", "--format", "yaml", "--out", file, root=tiny)

    fail(tiny, "*lanes=8*")
    night()
    edit(file, "known_failures:", "# Ask before removing.\nknown_failures:")
    first = file.read_text()
    assert night().exit_code == 0
    assert file.read_text() == first
    fail(tiny, "*lanes=2*")
    night()
    assert file.read_text().startswith(first)
    assert len(Project.open(tiny).matrix.known_failures) == 2

    add(tiny, "known_failures: {}\ntables: {}", "quarantine.yaml")
    assert "only where `known_failures` comes last" in night().stderr
    assert file.read_text().endswith("tables: {}\n")


def test_the_last_run_is_the_last_night_wherever_it_lies(cli, tiny, tmp_path):
    cli("daily", root=tiny)
    fail(tiny, "*")
    cli("daily", "--out", tmp_path / "night", root=tiny)
    cli("run", "--target", results_of(tmp_path / "night")[0]["id"], root=tiny)
    result = cli("triage", root=tiny)
    assert result.stderr == f"The last run is {tmp_path}/night\n"
    assert result.stdout.startswith("12 wrong")


def test_a_run_is_not_resumed_on_another_commit(cli, tiny, tmp_path):
    plant(tiny, "run", "case $id in *sum*) [ -e go ] || { touch go; kill -TERM $RUN; sleep 600; };; esac")
    commit_all(tiny)
    words = ["--root", str(tiny), "daily", "--out", str(tmp_path / "night"), "-j", "1", "--resume"]
    subprocess.run(
        ["sh", "-c", 'RUN=$$ exec "$@"', "sh", sys.executable, "-m", "ck_matrix", *words], capture_output=True
    )
    commit_all(tiny)
    result = cli(*words)
    assert result.exit_code == 2
    assert "this run began on commit" in result.stderr


def test_a_job_that_always_resumes_still_runs_each_night(cli, tiny, tmp_path):
    words = ["daily", "--out", tmp_path / "night", "--resume", "--date"]
    assert cli(*words, "2027-01-02", root=tiny).exit_code == 0
    assert "it was already finished" in cli(*words, "2027-01-02", root=tiny).stderr
    fail(tiny, "*")
    assert cli(*words, "2027-01-02", root=tiny).stdout.endswith("12 targets: 12 wrong.\n")
    assert cli(*words, "2027-01-03", root=tiny).stdout.endswith("12 targets: 12 wrong.\n")


def test_resume_keeps_the_filter_the_shard_and_why_nothing_ran(cli, tiny, tmp_path):
    cli("sample", "--out", tmp_path / "plan.json", root=tiny)
    cli("run", tmp_path / "plan.json", "--op", "sum", "--shard", "1/2", "--build-only", root=tiny)
    text = cli("run", "--resume", root=tiny).stdout
    assert "3 built and not run: --build-only was given." in text
    assert text.endswith("3 targets with op=sum in shard 1/2: 3 built.\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_while_workers_start_blames_no_target(cli, tiny, tmp_path, number):
    command = [sys.executable, "-m", "ck_matrix", "--root", tiny, "daily", "--out", tmp_path / "night"]
    with subprocess.Popen(
        command, start_new_session=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        while not (tmp_path / "night" / "plan.json").exists() or len(psutil.Process(run.pid).children()) < 3:
            assert run.poll() is None
        os.killpg(run.pid, number)
        output = run.communicate()[0]
    assert "Partial run" in output, output
    assert "Traceback" not in output, output
    assert cli("run", "--resume", root=tiny).stdout.endswith("12 targets: 12 passed.\n")


@pytest.mark.parametrize("line", ["<!-- ck-matrix: table -->", "<!-- ck-matrix: start table -->"])
def test_render_replaces_no_template_and_no_page_with_a_mistyped_region(cli, tiny, line):
    (tiny / "mine.md").write_text(f"My words.\n\n{line}\n")
    result = cli("render", "--out", tiny / "mine.md", root=tiny)
    assert result.exit_code == 2
    assert "mine.md:3: this is a template or a hand-written page" in result.stderr
    assert (tiny / "mine.md").read_text().startswith("My words.")


def test_a_forced_import_that_would_break_a_root_writes_nothing(cli, tiny):
    cli("render", root=tiny)
    before = sorted(tiny.rglob("*"))
    result = cli("import", tiny / "reports" / "operation_support_matrix.md", "--out", tiny, "--force")
    assert result.exit_code == 2
    assert "nothing was written" in result.stderr
    assert sorted(tiny.rglob("*")) == before


def test_skipped_targets_say_why_and_only_a_pr_plan_may_be_empty(cli, tiny, tmp_path):
    commit_all(tiny)
    cli("sample", "--tier", "pr", "--out", tmp_path / "pr.json", root=tiny)
    assert json.loads(cli("export", tmp_path / "pr.json", "--format", "github", root=tiny).stdout) == {
        "include": []
    }
    edit(tmp_path / "pr.json", '"pr"', '"daily"')
    assert cli("run", tmp_path / "pr.json", root=tiny).stderr == "error: the plan has no target\n"
    cli("sample", "--tier", "weekly", "--op", "norm", "--out", tmp_path / "plan.json", root=tiny)
    edit(tiny / "matrix" / "matrix.yaml", "<= 256", "<= 128")
    assert (
        "6 skipped. The rule fits-register rejects it."
        in cli("run", tmp_path / "plan.json", root=tiny).stdout
    )


def test_a_closed_pipe_is_no_finding():
    command = [sys.executable, "-m", "ck_matrix", "--root", REPO, "targets"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.stderr.read() == b""
        assert run.wait() == 141
