"""A damaged or read-only history gives no traceback, and costs a run nothing."""

import contextlib
import os
import random
import tempfile
from pathlib import Path

import pytest

from ck_matrix import Project
from ck_matrix.api.reporting import report
from ck_matrix.history.file import HistoryError, add_run, writing
from ck_matrix.reports.terminal import terminal_report
from tests.history.nights import day, failing_where, night, passing, released_history, results_for

FLIPS = int(os.environ.get("CK_MATRIX_TEST_FLIPS", "30"))


def flipped(content, draw):
    """Most of the file is padding, so the bit is chosen in or next to a byte that is in use."""
    while not any(content[(offset := draw.randrange(len(content))) : offset + 2]):
        pass
    damaged = bytearray(content)
    damaged[offset] ^= 1 << draw.randrange(8)
    return damaged


@pytest.mark.parametrize("stored_format", [1, 2])
def test_no_flipped_bit_gives_a_traceback(cli, tiny, tmp_path, stored_format):
    project, draw = Project.open(tiny), random.Random(stored_format)
    path = released_history(project)
    if stored_format == 2:
        with writing(path, "command"):
            pass
    sound, resolver, noticed = path.read_bytes(), project.resolver(), 0
    fault = failing_where(lanes=2, unroll=4)

    def judge(target):
        return fault(target) if fault(target).failed else passing(target, latency_ms=1.5)

    for _ in range(FLIPS):
        path.write_bytes(flipped(sound, draw))
        assert cli("history", "--date", day(4), root=tiny).exit_code in (0, 2)
        assert cli("render", "--history", "--out", "-", root=tiny).exit_code in (0, 2)
        plan = project.sample(history=True, date=day(4), budget=16)
        results = results_for(plan, 4, judge, started="2999-01-01T00:00:00.000+00:00")
        findings = report(resolver, plan, results, tmp_path / "out", path)
        assert "16 targets" in terminal_report(findings)
        noticed += bool(findings.history_error)
    assert noticed


def test_a_night_is_planned_and_passes_without_its_damaged_history(cli, tiny, caplog):
    path = released_history(Project.open(tiny))
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE TAB\xccE", 1))
    shown = cli("daily", "--history", "--budget", 2, root=tiny)
    assert shown.exit_code == 0
    assert f"the plan is made without the history: {path}: the history is damaged" in caplog.text
    assert cli("sample", "--time-budget", "1h", root=tiny).exit_code == 2


@contextlib.contextmanager
def read_only_copy(path):
    """Root may write anywhere, so it becomes another user meanwhile."""
    with tempfile.TemporaryDirectory() as name:
        copy, user = Path(name, "history.sqlite"), os.geteuid()
        copy.write_bytes(path.read_bytes())
        copy.chmod(0o444)
        copy.parent.chmod(0o555)
        os.seteuid(user or 65534)
        try:
            yield copy
        finally:
            os.seteuid(user)


@pytest.mark.parametrize("stored_format", [1, 2])
def test_a_read_only_history_can_be_read(tiny, stored_format):
    project = Project.open(tiny)
    path, plan = released_history(project), project.sample(budget=1)
    if stored_format == 2:
        night(project, 4, plan=plan)
    expected = project.history()
    with read_only_copy(path) as copy:
        assert project.history(history_file=copy) == expected
        with pytest.raises(HistoryError, match="attempt to write a readonly database"):
            add_run(copy, project.resolver(), plan, results_for(plan, 5))
