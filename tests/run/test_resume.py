import json
import random
import resource
import signal
import sqlite3
import subprocess
import time
from collections import Counter

import pytest

from tests.helpers import plant, results_of


def journal_ids(folder):
    path = folder / "journal.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [record["id"] for record in map(json.loads, lines) if "id" in record]


def test_killed_at_20_random_moments_nothing_is_lost_or_repeated(cli, tiny, tmp_path, processes):
    out, rng = tmp_path / "out", random.Random(0)
    cli("sample", "--tier", "weekly", "--out", tmp_path / "plan.json", root=tiny)
    plant(tiny, "run", "echo $id >> ran; sleep 0.05")
    (tiny / "ran").touch()
    for _ in range(20):
        finished, ran = journal_ids(out), len((tiny / "ran").read_text().split())
        run = processes.start(
            "--root", tiny, "run", tmp_path / "plan.json", "--out", out, "--resume", "-j", "2"
        )
        if rng.random() < 0.7:
            processes.wait_until(
                lambda run=run, old=finished: journal_ids(out) != old or run.poll() is not None
            )
        time.sleep(rng.random() * 0.15 if len(journal_ids(out)) > len(finished) else rng.random())
        run.kill()
        run.wait()
        processes.wait_until(lambda: not processes.alive())
        assert set((tiny / "ran").read_text().split()[ran:]).isdisjoint(finished)
    assert journal_ids(out)
    assert cli("run", "--out", out, "--resume", root=tiny).exit_code == 0
    assert Counter(record["status"] for record in results_of(out)) == {"passed": 122}
    assert sorted(journal_ids(out)) == sorted(record["id"] for record in results_of(out))
    history = sqlite3.connect(tiny / "reports" / "history.sqlite")
    assert history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    history.close()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_the_run_and_the_report_says_that_it_is_partial(
    cli, tiny, plan, tmp_path, processes, number
):
    out = tmp_path / "out"
    plant(
        tiny,
        "run",
        "case $id in *norm*) [ -e go ] || { trap '' TERM INT; (sleep 600 &); touch stuck; sleep 600; };; esac",
    )
    run = processes.start("--root", tiny, "run", plan, "--out", out)
    processes.wait_until(lambda: (tiny / "stuck").exists() and journal_ids(out))
    assert "another run is using this folder" in cli("run", plan, "--out", out, root=tiny).stderr
    run.send_signal(number)
    assert run.wait() == (-number if number == signal.SIGKILL else 1)
    processes.wait_until(lambda: not processes.alive())
    if number == signal.SIGKILL:
        cli("run", "--out", out, "--resume", "--max-time", "0", root=tiny)
    assert {record["status"] for record in results_of(out)} == {"passed", "skipped"}
    assert "Partial run, because" in (out / "summary.md").read_text()
    assert 'name="partial"' in (out / "junit.xml").read_text()
    (tiny / "go").touch()
    assert cli("daily", "--out", out, "--resume", "--date", "2027-01-03", root=tiny).stdout.endswith(
        "12 targets: 12 passed.\n"
    )


def test_a_write_that_fails_part_way_stops_the_run_and_resume_finishes_it(
    cli, tiny, tmp_path, processes, monkeypatch
):
    out = tmp_path / "out"
    cli("sample", "--tier", "weekly", "--out", tmp_path / "plan.json", root=tiny)
    words = ["--root", tiny, "run", tmp_path / "plan.json", "--out", out]
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # its own file would not fit either
    no_room = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))  # noqa: E731
    run = processes.start(*words, preexec_fn=no_room, stderr=subprocess.PIPE, text=True)
    errors = run.communicate()[1]
    assert run.returncode == 2
    assert errors.endswith("File too large\n")
    assert "Traceback" not in errors
    assert 0 < len(journal_ids(out)) < 122
    assert cli(*words, "--resume").exit_code == 0
    assert len(journal_ids(out)) == 122


def test_a_full_disk_is_no_verdict_on_a_target(cli, tiny, plan, tmp_path, monkeypatch):
    plant(tiny, "build", "[ -e room ] || { echo No space left on device; exit 1; }")
    with monkeypatch.context() as patch:
        patch.setattr("ck_matrix.run.machine._NEARLY_FULL_BYTES", 1 << 60)
        result = cli("run", plan, "--out", tmp_path / "out", root=tiny)
    assert result.exit_code == 1
    assert "No space left on device. 12 targets: 12 skipped" in result.stdout
    (tiny / "room").touch()
    assert cli("run", "--out", tmp_path / "out", "--resume", root=tiny).exit_code == 0


def test_the_time_limit_stops_cleanly(cli, tiny, plan, tmp_path):
    plant(tiny, "run", "case $id in *sum*) sleep 600;; esac")
    result = cli("run", plan, "--out", tmp_path / "out", "--max-time", "6s", "-j", "2", root=tiny)
    assert result.exit_code == 0
    assert "Partial run, because the time limit was reached." in result.stdout


def test_resume_refuses_another_plan_and_a_damaged_journal(cli, tiny, plan, tmp_path):
    out = tmp_path / "out"
    cli("run", plan, "--out", out, root=tiny)
    assert (
        "had no filter and no shard; give the same"
        in cli("run", plan, "--out", out, "--resume", "--shard", "1/2", root=tiny).stderr
    )
    assert (
        "a run of another plan"
        in cli("run", "--target", results_of(out)[0]["id"], "--out", out, "--resume", root=tiny).stderr
    )
    lines = (out / "journal.jsonl").read_text().splitlines(keepends=True)
    (out / "journal.jsonl").write_text("".join([*lines[:2], "\0\0\n", *lines[3:-1]]))
    assert "journal.jsonl:3: this line is damaged" in cli("run", "--out", out, "--resume", root=tiny).stderr
    assert len(results_of(out)) == 12
    cli("run", plan, "--out", out, root=tiny)
    assert (out / "earlier" / "run-1" / "journal.jsonl").is_file()  # the unfinished run's results are kept
