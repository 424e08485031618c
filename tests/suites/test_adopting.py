"""`init --pytest` and `collect`, and then the rest of the product on such a root."""

import json

import pytest

from ck_matrix import Project
from tests.helpers import add, commit_all, edit, git, results_of
from tests.suites.running import chosen, plant, run_pytest, tally


def ops_of(root):
    return {cell.op for cell in Project.open(root).cells()}


def test_the_root_copies_no_value_and_is_clean(cli, adopted):
    written = (adopted / "matrix" / "matrix.yaml").read_text()
    assert not any(value in written for value in ("float", "128", "1e-06"))
    assert cli("check", "--strict", root=adopted).exit_code == 0
    assert cli("render", "--check", root=adopted).exit_code == 0
    assert cli("targets", "--count", root=adopted).stdout == "43\n"


def test_ops_come_from_files_functions_or_marks(cli, adopted):
    assert ops_of(adopted) == {"scale", "reverse"}
    edit(adopted / "matrix" / "matrix.yaml", "ops: file", "ops: function")
    assert ops_of(adopted) == {"values", "twice", "empty"}
    edit(adopted / "matrix" / "matrix.yaml", "ops: function", "ops: mark")
    for name in ("scale", "reverse"):
        edit(
            adopted / "tests" / f"test_{name}.py",
            "import pytest",
            "import pytest\npytestmark = pytest.mark.copy",
        )
    cli("collect", root=adopted)
    assert "copy" in ops_of(adopted)
    assert not {"scale", "reverse"} & ops_of(adopted)


def test_reviewers_commands_import_none_of_the_suite(cli, adopted):
    commit_all(adopted)
    for path in (adopted / "library.py", adopted / "conftest.py"):
        path.write_text(f"open({str(adopted / 'imported')!r}, 'w')\n")
    for words in (["check"], ["diff", "HEAD"], ["sample", "--out", adopted / "plan.json"], ["render"]):
        assert cli(*words, root=adopted).exit_code == 0
    assert not (adopted / "imported").exists()


def test_one_more_value_is_a_small_change_and_one_less_is_a_loss(cli, adopted):
    commit_all(adopted)
    assert cli("collect", "--check", root=adopted).exit_code == 0
    edit(adopted / "tests" / "test_scale.py", "[1, 2, 3,", "[1, 2, 3, 5,")
    result = cli("collect", "--check", root=adopted)
    assert (result.exit_code, "6 added" in result.stdout) == (1, True)
    assert cli("collect", root=adopted).exit_code == 0
    assert git(adopted, "diff", "--numstat", "matrix").split()[:2] == ["1", "0"]
    assert cli("diff", "HEAD", root=adopted).exit_code == 0

    edit(adopted / "tests" / "test_scale.py", "[1, 2, 3, 5,", "[1, 2,")
    cli("collect", root=adopted)
    assert cli("diff", "HEAD", root=adopted).exit_code == 1


def test_collect_keeps_the_cases_of_a_file_that_it_cannot_read_here(cli, adopted):
    saved = (adopted / "matrix" / "pytest.cases.json").read_text()
    file = adopted / "tests" / "test_reverse.py"
    edit(file, "import pytest", "import pytest\npytest.importorskip('absent_library')")
    assert cli("collect", root=adopted).exit_code == 0
    edit(file, "pytest.importorskip('absent_library')", "import absent_library")
    assert cli("collect", root=adopted).exit_code == 1
    assert json.loads((adopted / "matrix" / "pytest.cases.json").read_text()) == json.loads(saved)


def test_collect_mends_a_list_that_a_merge_broke(cli, adopted):
    edit(adopted / "matrix" / "pytest.cases.json", ' "tests"', '<<<<<<< HEAD\n "tests"')
    result = cli("check", root=adopted)
    assert (result.exit_code, "pytest.cases.json:3" in result.output) == (2, True)
    assert cli("collect", root=adopted).exit_code == 0
    assert cli("check", root=adopted).exit_code == 0


def test_init_writes_nothing_while_a_file_cannot_be_collected(cli, suite):
    (suite / "tests" / "test_broken.py").write_text("import absent_library\n")
    words = ["init", suite, "--pytest", suite / "tests"]
    result = cli(*words)
    assert (result.exit_code, "tests/test_broken.py" in result.stderr) == (2, True)
    assert not (suite / "matrix").exists()
    assert cli(*words, "--", "--ignore=tests/test_broken.py").exit_code == 0
    assert cli("daily", root=suite).exit_code == 0


def test_notes_rules_and_known_failures_apply_to_driver_and_plugin(cli, adopted, tmp_path):
    plant(adopted, "assert dtype is int and size != 17")
    add(
        adopted,
        """
notes:
  1: {text: Floats are not done yet., unsupported: {op: scale, dtype: float}}
rules:
  small: {require: size < 100, reason: Too slow.}
spaces:
  scale: {ops: [scale], rules: [small]}
known_failures:
  odd-size: {cells: {op: scale}, when: size == 17, status: wrong, reason: Open fault., link: "#1"}
""",
    )
    assert cli("daily", "--tier", "weekly", "--out", tmp_path / "out", root=adopted).exit_code == 0
    assert tally(tmp_path / "out") == {"passed": 22, "known-failure": 3}
    assert len(chosen(adopted, "--matrix-tier", "weekly")) == 25


def test_triage_history_and_the_page_follow_a_planted_fault(cli, adopted, tmp_path):
    commit_all(adopted)
    assert cli("daily", "--tier", "weekly", root=adopted).exit_code == 0
    plant(adopted, "assert not (dtype is float and size >= 17)")
    commit_all(adopted)
    assert cli("daily", "--tier", "pairwise", "--out", tmp_path / "out", root=adopted).exit_code == 1
    assert "size>=17" in cli("triage", tmp_path / "out", "--confirm", root=adopted).stdout
    failing = cli("history", "--failing", root=adopted).stdout
    assert "scale float" in failing
    assert "scale int" not in failing


def test_the_pr_tier_follows_imports_to_the_ops_that_a_change_can_break(cli, adopted):
    (adopted / "reversing.py").write_text("WIDTH = 1\n")
    edit(adopted / "tests" / "test_reverse.py", "import library", "import library\nimport reversing")
    commit_all(adopted)
    edit(adopted / "reversing.py", "1", "2")
    plan = Project.open(adopted).sample("pr", since="HEAD")
    assert {target.cell.op for target in plan.targets} == {"reverse"}


def test_shards_merge_into_the_whole_run(cli, adopted, tmp_path):
    plant(adopted, "assert size != 17")
    cli("sample", "--tier", "weekly", "--out", tmp_path / "plan.json", root=adopted)
    for part in (1, 2):
        cli(
            "run", tmp_path / "plan.json", "--shard", f"{part}/2", "--out", tmp_path / str(part), root=adopted
        )
    assert (
        cli("merge", tmp_path / "1", tmp_path / "2", "--out", tmp_path / "all", root=adopted).exit_code == 1
    )
    assert tally(tmp_path / "all") == {"passed": 37, "wrong": 6}


def test_the_plugin_runs_a_roots_plan_and_feeds_its_history(cli, adopted, tmp_path):
    cli("sample", "--budget", "8", "--out", tmp_path / "plan.json", root=adopted)
    finished = run_pytest(adopted, f"--matrix-plan={tmp_path}/plan.json", "--matrix-out", tmp_path / "out")
    assert finished.returncode == 0
    planned = [target["id"] for target in json.loads((tmp_path / "plan.json").read_text())["targets"]]
    assert [result["id"] for result in results_of(tmp_path / "out")] == planned
    assert "1 run of pytest" in cli("history", root=adopted).stdout


@pytest.mark.parametrize("new_list", ["[1, 2, 3, 5,", "[1, 2,"])
def test_the_plugin_fails_on_a_stale_list(adopted, new_list):
    edit(adopted / "tests" / "test_scale.py", "[1, 2, 3,", new_list)
    finished = run_pytest(adopted, "--matrix-tier", "smoke")
    assert (finished.returncode, "is stale" in finished.stdout) == (1, True)
