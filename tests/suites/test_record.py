"""JUnit XML from somebody else's CI."""

import json

import pytest

from tests.helpers import add, edit, results_of
from tests.suites.running import plant, run_pytest, tally

COMMIT = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture
def report(adopted, tmp_path):
    def write(*words, name="report.xml"):
        run_pytest(adopted, f"--junitxml={tmp_path / name}", *words)
        return tmp_path / name

    return write


def test_a_report_gives_the_drivers_results_with_triage_and_history(cli, adopted, report, tmp_path):
    plant(adopted, "assert size != 17\n    if size == 1: pytest.skip()\n    if size == 2: pytest.xfail()")
    cli("daily", "--tier", "weekly", "--no-record", "--out", tmp_path / "driven", root=adopted)
    result = cli("record", report(), "--commit", COMMIT, "--out", tmp_path / "recorded", root=adopted)
    assert (result.exit_code, "all 6 have size=17" in result.stdout) == (1, True)
    driven, recorded = (
        {one["id"]: one["status"] for one in results_of(tmp_path / name)} for name in ("driven", "recorded")
    )
    assert recorded == driven
    assert COMMIT[:10] in cli("history", "--failing", root=adopted).stdout


def test_the_same_report_twice_is_one_run(cli, adopted, report):
    file = report()
    for _ in range(2):
        assert cli("record", file, root=adopted).exit_code == 0
    assert "1 run of pytest" in cli("history", root=adopted).stdout


def test_a_pass_on_a_second_try_does_not_hide_the_failure(cli, adopted, report, tmp_path):
    passing = report(name="second.xml")
    plant(adopted, "assert size != 17")
    assert cli("record", report(), passing, "--out", tmp_path / "out", root=adopted).exit_code == 1
    assert tally(tmp_path / "out") == {"passed": 37, "wrong": 6}


@pytest.mark.parametrize(("body", "exit_code"), [("pass", 0), ("assert 0", 1)])
def test_cases_that_match_no_target_are_listed(cli, adopted, report, tmp_path, body, exit_code):
    (adopted / "tests" / "test_new.py").write_text(f"def test_new(): {body}\n")
    result = cli("record", report(), "--out", tmp_path / "out", root=adopted)
    assert (result.exit_code, "test_new" in result.stdout) == (exit_code, True)
    assert list(json.loads((tmp_path / "out" / "results.json").read_text())["unmatched"]) == [
        "tests.test_new.test_new"
    ]


def test_a_matrix_with_devices_needs_to_be_told_which(cli, adopted, report, tmp_path):
    add(adopted, "axes:\n  gfx: {device: true, values: [gfx942, gfx950]}")
    file = report()
    assert "--device" in cli("record", file, root=adopted).stderr
    assert cli("record", file, "--device", "GFX950", "--out", tmp_path / "out", root=adopted).exit_code == 0
    assert {(one["gfx"], one["verified"]) for one in results_of(tmp_path / "out")} == {("gfx950", True)}


def test_a_prefix_a_bom_and_crlf_change_nothing(cli, adopted, report, tmp_path):
    file = report("--junit-prefix", "linux")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"><", b">\r\n<"))
    assert cli("record", file, "--out", tmp_path / "out", root=adopted).exit_code == 0
    assert tally(tmp_path / "out") == {"passed": 43}


def test_a_list_that_was_edited_since_collect_gives_no_false_evidence(cli, adopted, report, tmp_path):
    edit(adopted / "tests" / "test_reverse.py", "[(1, 8),", "[(2, 2), (1, 8),")
    result = cli("record", report(), "--out", tmp_path / "out", root=adopted)
    assert (result.exit_code, "ck-matrix collect" in result.stdout) == (1, True)
    assert not [one for one in results_of(tmp_path / "out") if "test_twice" in one["id"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<testsuites><testsuite>", "report.xml:1"),
        ("<html/>", "not JUnit XML"),
        ("<testsuites/>", "none of the 0 cases"),
        ('<testsuite><testcase classname="a" name="b"/></testsuite>', "such as a.b"),
    ],
)
def test_a_report_that_proves_nothing_is_refused(cli, adopted, tmp_path, text, message):
    (tmp_path / "report.xml").write_text(text)
    result = cli("record", tmp_path / "report.xml", root=adopted)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (adopted / "reports" / "history.sqlite").exists()
