"""The entries that triage writes, and the files that it must not harm."""

import dataclasses
import json

import pytest
import yaml

from ck_matrix import Project, Result
from ck_matrix.model.results import Attempt
from ck_matrix.triage.grouping import triage
from ck_matrix.triage.quarantine import entries_yaml
from tests.helpers import plant
from tests.triage.helpers import judging, passing

BY_HAND = (
    "format: 1\n# Ask first.\nknown_failures:\n  mine: {when: lanes == 1, reason: A week of debugging.}\n"
)


@pytest.fixture
def red(cli, tiny):
    """A root whose last run has a fault at lanes=8."""
    plant(tiny, "run", "case $id in *lanes=8*) echo mismatch; exit;; esac")
    cli("daily", "--tier", "weekly", "--op", "norm", root=tiny)
    return tiny


def entry_for(project, failure):
    """The entry where each target with lanes=2 ends as `failure(target)`."""
    results = [
        failure(target) if target.params["lanes"] == 2 else passing(target) for target in project.targets()
    ]
    text = entries_yaml(project.matrix, triage(project.resolver(), results))
    [entry] = yaml.safe_load(text)["known_failures"].values()
    return entry


def test_an_entry_lists_what_every_problem_of_the_last_attempt_did(tiny):
    runs = (
        Attempt("n=1", "timed-out", 1, "after 60 s"),
        Attempt("n=1", "wrong", 2, "tail is off by 3"),
        Attempt("n=2", "passed", 2),
        Attempt("n=3", "crashed", 2, "SIGSEGV"),
    )
    entry = entry_for(
        Project.open(tiny),
        lambda target: Result(target, "wrong", "host", error="tail is off by 3", runs=runs, attempts=2),
    )
    assert entry["status"] == ["crashed", "wrong"]
    assert entry["signature"] == ["crashed: SIGSEGV", "wrong: tail is off by #"]


def test_an_entry_for_a_build_that_failed_on_the_retry_ignores_the_earlier_runs(tiny):
    runs = (Attempt("n=1", "wrong", 1, "mismatch"),)
    entry = entry_for(
        Project.open(tiny),
        lambda target: Result(target, "build-failed", error="a.c:7: error: no", runs=runs, attempts=2),
    )
    assert entry["status"] == "build-failed"
    assert entry["signature"] == "build-failed: a.c:#: error: no"


def test_an_entry_has_the_signatures_that_only_confirming_met(tiny):
    project = Project.open(tiny)
    run = judging(lambda op, lanes, **_: lanes == 2 and f"{op[::-1]} has a bad element")
    night = [
        result for result in run(project.targets()) if not result.failed or result.target.cell.op == "sum"
    ]
    groups = triage(project.resolver(), night, run)
    [entry] = yaml.safe_load(entries_yaml(project.matrix, groups))["known_failures"].values()
    assert entry["signature"] == [f"wrong: {name} has a bad element" for name in ("mron", "mus", "nacs")]


@pytest.mark.parametrize("error", ["it's: #", "[a, b] {c} *d &e", "caf\xe9 \x00 \\", "true", "x" * 500])
def test_the_loader_reads_a_signature_back_unchanged(tiny, error):
    project = Project.open(tiny)
    results = judging(lambda lanes, **_: lanes == 2)(project.targets())
    [group] = triage(project.resolver(), [dataclasses.replace(result, error=error) for result in results])
    (tiny / "matrix" / "pasted.yaml").write_text(entries_yaml(project.matrix, [group]))
    [known] = Project.open(tiny).matrix.known_failures.values()
    assert known.signatures == {group.signature}


@pytest.mark.parametrize(
    "content",
    [
        BY_HAND.encode(),
        BY_HAND.rstrip().encode(),
        BY_HAND.replace("\n", "\r\n").encode("utf-8-sig"),
        BY_HAND.replace("  mine", "    mine").encode(),
        b"format: 1\n",
        b"# Nothing is quarantined yet.\n",
    ],
    ids=["plain", "no last newline", "windows", "wide indent", "no section", "only a comment"],
)
def test_a_yaml_file_gains_the_entry_once_and_keeps_its_bytes(cli, red, content):
    file = red / "quarantine.YML"
    file.write_bytes(content)
    assert cli("triage", "--out", file, root=red).exit_code == 0
    once = file.read_bytes()
    assert once.startswith(content)
    assert yaml.safe_load(once)["known_failures"]["wrong-lanes-8"]["when"] == "lanes == 8"
    cli("triage", "--out", file, root=red)
    assert file.read_bytes() == once


@pytest.mark.parametrize(
    ("name", "content", "format_"),
    [
        ("matrix/quarantine.yaml", BY_HAND, "text"),
        ("matrix/quarantine.yaml", BY_HAND, "json"),
        ("weights.json", '{"format": 1, "sum": 2}\n', "json"),
        ("notes.txt", "3 wrong turns that we took\n", "text"),
    ],
)
def test_a_report_does_not_replace_what_people_wrote(cli, red, name, content, format_):
    (red / name).write_text(content)
    shown = cli("triage", "--format", format_, "--out", red / name, root=red)
    assert shown.exit_code == 2
    assert shown.stderr == (
        f"error: {red / name}: this is no report of triage, and --format {format_} would replace it; "
        "name another file, or use --format yaml to add entries to a matrix file\n"
    )
    assert (red / name).read_text() == content


def test_entries_are_not_added_to_prose(cli, red):
    (red / "notes.txt").write_text("Remember the milk.\n")
    shown = cli("triage", "--format", "yaml", "--out", red / "notes.txt", root=red)
    assert "this is not a matrix file" in shown.stderr
    assert (red / "notes.txt").read_text() == "Remember the milk.\n"


def test_a_report_replaces_an_earlier_one_in_either_format(cli, red):
    for format_ in ("text", "text", "json", "json"):
        assert cli("triage", "--format", format_, "--out", red / "report", root=red).exit_code == 0
    [group] = json.loads((red / "report").read_text())["groups"]
    assert group["signatures"] == ["wrong: mismatch"]
    assert group["message"] == "mismatch"
