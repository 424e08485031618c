"""Runs reach the history once each, and trouble with the history costs a run nothing."""

import contextlib
import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ck_matrix import InputError, Project, RunOptions
from ck_matrix.history import file
from tests.helpers import commit_all, plant
from tests.history.nights import night, query, states

REPORTS = ("results.json", "junit.xml", "summary.md", "report.html")


def runs_and_results(root):
    return query(root, "SELECT count(DISTINCT run), sum(tried) FROM batch")[0]


def test_a_resumed_and_rerun_run_is_recorded_once(cli, tiny):
    plant(tiny, "run", "[ -e calm ] || { echo mismatch; exit 0; }")
    commit = commit_all(tiny)
    cli("daily", "--budget", 4, "--max-time", 0, root=tiny)
    assert not (tiny / "reports" / "history.sqlite").exists()

    cli("run", "--resume", root=tiny)
    assert runs_and_results(tiny) == (1, 4)
    assert sum(entry.failing for entry in states(Project.open(tiny)).values()) == 4

    (tiny / "calm").touch()
    assert cli("run", "--rerun-failed", root=tiny).exit_code == 0
    assert runs_and_results(tiny) == (1, 4)
    assert query(tiny, "SELECT revision, stopped FROM run") == [(commit, None)]
    assert query(tiny, "SELECT * FROM failure") == []


def test_a_merged_run_replaces_its_shards(cli, tiny, tmp_path):
    plan, parts = tmp_path / "plan.json", [tmp_path / "1", tmp_path / "2"]
    cli("sample", "--budget", 4, "--out", plan, root=tiny)
    for part in parts:
        shown = cli("run", plan, "--shard", f"{part.name}/2", "--out", part, root=tiny)
    assert "New since" not in (parts[1] / "summary.md").read_text()
    assert runs_and_results(tiny) == (2, 4)
    for _ in range(2):
        cli("merge", *parts, "--out", tmp_path / "whole", root=tiny)
        assert runs_and_results(tiny) == (1, 4)

    shown = cli("run", plan, "--shard", "1/2", "--out", parts[0], "--resume", root=tiny)
    assert "the history has this shard as part of a merged run; merge the shards again" in shown.stdout
    assert runs_and_results(tiny) == (1, 4)

    cli("run", plan, "--shard", "2/2", "--out", parts[1], root=tiny)
    Project.open(tiny).merge(parts, tmp_path / "whole")
    assert runs_and_results(tiny) == (1, 4)


def test_the_file_can_be_named_or_left_alone(cli, tiny, tmp_path, monkeypatch):
    named, from_environment = tmp_path / "a?b#c" / "named.db", tmp_path / "environment.db"
    cli("daily", "--budget", 1, "--no-record", root=tiny)
    cli("daily", "--budget", 1, "--history", "--history-file", named, root=tiny)
    monkeypatch.setenv("CK_MATRIX_HISTORY", str(from_environment))
    cli("daily", "--budget", 1, root=tiny)
    assert not (tiny / "reports" / "history.sqlite").exists()
    for path in (named, from_environment):
        shown = cli("history", "--history-file", path, "--format", "json", root=tiny)
        assert len(json.loads(shown.stdout)["runs"]) == 1
    shown = cli("history", "--history-file", tmp_path / "typo.db", root=tiny)
    assert shown.exit_code == 2
    assert shown.stderr == f"error: {tmp_path}/typo.db: there is no such file\n"


def damage(path, stack):
    path.write_bytes(path.read_bytes()[:20000])


def scramble(path, stack):
    query(path.parents[1], "UPDATE cell SET targets = x'01000000ff'")


def renew(path, stack):
    query(path.parents[1], "PRAGMA user_version = 3")


def disown(path, stack):
    query(path.parents[1], "PRAGMA application_id = 7")


def lock(path, stack):
    stack.enter_context(contextlib.closing(sqlite3.connect(path))).execute("BEGIN EXCLUSIVE")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (damage, "the history is damaged (database disk image is malformed); move it away"),
        (scramble, "the history is damaged (Error -5 while decompressing"),
        (renew, "the history has format 3, and this release reads formats 1 to 2"),
        (disown, "this database is not a ck-matrix history"),
        (lock, "the history cannot be used: database is locked"),
    ],
)
def test_a_history_in_trouble_costs_no_report(cli, tiny, tmp_path, monkeypatch, spoil, message):
    monkeypatch.setattr(file, "WAIT_SECONDS", 0.01)
    path, out = tiny / "reports" / "history.sqlite", tmp_path / "out"
    night(Project.open(tiny), 0)
    with contextlib.ExitStack() as stack:
        spoil(path, stack)
        before = path.read_bytes() if spoil is not lock else None  # closing a file would drop its lock
        shown = cli("daily", "--budget", 1, "--out", out, root=tiny)
        asked = cli("history", "--date", "2026-01-01", root=tiny)
    assert shown.exit_code == 0
    assert f"{path}: {message}" in shown.stdout
    assert all((out / name).exists() for name in REPORTS)
    assert message.partition(" (")[0] in (out / "summary.md").read_text()
    assert asked.exit_code == 2
    assert asked.stderr.startswith(f"error: {path}: {message}")
    assert before in (None, path.read_bytes())


def test_a_full_disk_leaves_the_history_as_it_was(tiny):
    project = Project.open(tiny)
    night(project, 0)

    def overfill():
        with file.writing(tiny / "reports" / "history.sqlite", "command") as store:
            store.connection.execute("PRAGMA max_page_count = 1")
            store.connection.execute("DELETE FROM run")
            store.connection.execute("INSERT INTO word (text) VALUES (zeroblob(1000000))")

    with pytest.raises(InputError, match="the history cannot be used: database or disk is full"):
        overfill()
    assert runs_and_results(tiny) == (1, 122)


def test_ctrl_c_in_the_wait_for_the_history_costs_no_report(tiny, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    project = Project.open(tiny)
    monkeypatch.setattr(sqlite3, "connect", interrupt)
    with pytest.raises(KeyboardInterrupt):
        project.run(project.sample(budget=1), tmp_path / "out", RunOptions())
    assert all((tmp_path / "out" / name).exists() for name in REPORTS)


def test_writers_take_turns_even_on_a_new_file(tiny):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: night(Project.open(tiny), number), range(6)))
    assert runs_and_results(tiny) == (6, 6 * 122)
    assert query(tiny, "PRAGMA integrity_check") == [("ok",)]


def test_a_writer_killed_half_way_changes_nothing(tiny):
    project, path = Project.open(tiny), tiny / "reports" / "history.sqlite"
    night(project, 0)
    size = path.stat().st_size
    script = f"""
import os, pathlib
from ck_matrix.history.file import writing
with writing(pathlib.Path({str(path)!r}), "command") as store:
    store.connection.execute("DELETE FROM run")
    store.connection.execute("INSERT INTO word (text) VALUES (zeroblob(8000000))")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert path.stat().st_size > size
    assert len(project.history().nights) == 1
    assert query(tiny, "PRAGMA integrity_check") == [("ok",)]
