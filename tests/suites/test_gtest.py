"""A real GoogleTest program through the driver, and through the reports of GoogleTest and CTest."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import REPO, edit, results_of
from tests.suites.running import tally

SOURCE = REPO / "tests" / "roots" / "gtest"
FAULTY = "value0=17,value1=float32"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not shutil.which("c++") or not Path("/usr/include/gtest/gtest.h").exists():
        pytest.skip("needs c++ and GoogleTest")
    folder = shutil.copytree(SOURCE, tmp_path_factory.mktemp("gtest") / "root")
    (folder / "build").mkdir()
    command = [
        "c++",
        "-std=c++17",
        "kernels.cpp",
        "-o",
        "build/kernels",
        "-lgtest_main",
        "-lgtest",
        "-pthread",
    ]
    subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture
def root(cli, built, tmp_path):
    root = shutil.copytree(built, tmp_path / "root")
    assert cli("init", root, "--gtest", root / "build" / "kernels").exit_code == 0
    return root


@pytest.fixture
def run(cli, root, tmp_path):
    def run_all(*words):
        result = cli("daily", "--tier", "weekly", "--out", tmp_path / "out", *words, root=root)
        return result, tally(tmp_path / "out")

    return run_all


def test_types_and_values_name_the_targets(cli, root):
    targets = cli("targets", root=root).stdout.splitlines()
    assert len(targets) == 9
    assert sum("type0=float,type1=double" in target for target in targets) == 1
    assert sum(FAULTY in target for target in targets) == 1


@pytest.mark.parametrize(
    ("fault", "status", "exit_code"),
    [("wrong", "wrong", 1), ("crash", "crashed", 1), ("exit", "crashed", 1), ("skip", "skipped", 0)],
)
def test_a_fault_costs_one_case(run, tmp_path, monkeypatch, fault, status, exit_code):
    monkeypatch.setenv("FAULT", fault)
    result, statuses = run()
    assert (result.exit_code, statuses) == (exit_code, {"passed": 8, status: 1})
    [other] = [result for result in results_of(tmp_path / "out") if result["status"] != "passed"]
    assert FAULTY in other["id"]


def test_an_op_whose_only_case_skips_is_a_finding(run, monkeypatch):
    monkeypatch.setenv("FAULT", "skip-plain")
    result, statuses = run()
    assert (result.exit_code, statuses) == (1, {"passed": 8, "skipped": 1})


def test_a_filter_that_matches_nothing_is_no_pass(run, root):
    program = root / "build" / "kernels"
    program.rename(root / "build" / "real")
    listing = 'case "$*" in *list_tests*) exec build/real "$@";; esac'
    program.write_text(f'#!/bin/sh\n{listing}\nexec build/real "$@" --gtest_filter=NoSuch.Test\n')
    program.chmod(0o755)
    result, statuses = run()
    assert (result.exit_code, statuses) == (1, {"crashed": 9})


def test_the_environment_cannot_hide_cases(run, monkeypatch):
    variables = {
        "GTEST_TOTAL_SHARDS": "3",
        "GTEST_SHARD_INDEX": "0",
        "GTEST_FILTER": "No",
        "GTEST_BRIEF": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert run()[1] == {"passed": 9}


def test_a_program_that_is_older_than_its_source_is_refused(cli, root):
    edit(root / "kernels.cpp", "total = size", "total = 0")
    result = cli("daily", root=root)
    assert (result.exit_code, "kernels.cpp is newer" in result.stderr) == (2, True)


def test_a_program_is_built_once_for_all_its_cases(run, root, monkeypatch):
    (root / "build.sh").write_text("echo built >> builds.log\n")
    edit(root / "matrix" / "matrix.yaml", '"programs"', '"build": ["sh", "build.sh"], "programs"')
    monkeypatch.setenv("FAULT", "crash")
    assert run()[1] == {"passed": 8, "crashed": 1}
    assert (root / "builds.log").read_text() == "built\n"

    (root / "build.sh").write_text("echo 'error: no such type' && exit 1\n")
    assert run()[1] == {"build-failed": 9}


def test_googletests_own_report_is_recorded(cli, root, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULT", "skip")
    subprocess.run([root / "build" / "kernels", f"--gtest_output=xml:{tmp_path}/report.xml"], check=True)
    assert cli("record", tmp_path / "report.xml", "--out", tmp_path / "out", root=root).exit_code == 0
    assert tally(tmp_path / "out") == {"passed": 8, "skipped": 1}


@pytest.mark.skipif(not shutil.which("ctest"), reason="needs CTest")
@pytest.mark.parametrize(
    ("fault", "statuses"),
    [("skip", {"passed": 8, "skipped": 1}), ("crash", {"passed": 6, "crashed": 1})],
)
def test_ctests_report_is_recorded_case_by_case(cli, root, tmp_path, monkeypatch, fault, statuses):
    monkeypatch.setenv("FAULT", fault)
    words = ["ctest", "--output-junit", tmp_path / "ctest.xml", "--test-output-size-passed", "100000"]
    ctest = subprocess.run(words, cwd=root, check=False)
    assert (ctest.returncode == 0) == (fault == "skip")  # CTest minds neither a skip nor an empty filter
    result = cli("record", tmp_path / "ctest.xml", "--out", tmp_path / "out", root=root)
    assert (result.exit_code, tally(tmp_path / "out")) == (1, statuses)
    assert "renamed" in result.stdout
