"""The plugin on a suite with no YAML."""

import json
import re

import pytest

from tests.helpers import edit, results_of
from tests.suites.running import chosen, plant, run_pytest, tally

DAY = ("--matrix-date", "2027-03-01")


def test_a_budget_runs_just_so_many_cases_and_says_what_they_cover(suite):
    finished = run_pytest(suite, "--matrix-budget", 9, *DAY)
    assert finished.returncode == 0
    assert "9 passed, 34 deselected" in finished.stdout
    assert "Chose 9 of 43 cases, in 3 of 3 functions" in finished.stdout
    assert "100.0% of the values" in finished.stdout


def test_the_date_alone_fixes_the_choice(suite):
    first = chosen(suite, "--matrix-budget", 12, *DAY, PYTHONHASHSEED="1")
    assert chosen(suite, "--matrix-budget", 12, "--matrix-date", "2027/03/01", PYTHONHASHSEED="2") == first
    assert chosen(suite, "--matrix-budget", 12, "--matrix-date", "2027-03-02") != first


def test_every_case_is_reached_within_the_stated_days(suite):
    words = ["--matrix-budget", 32]
    days = int(re.search(r"within (\d+) days", run_pytest(suite, "--collect-only", *words).stdout)[1])
    reached = set()
    for day in range(1, days + 1):
        reached.update(chosen(suite, *words, "--matrix-date", f"2027-03-{day:02}"))
    assert reached == set(chosen(suite))


def test_smoke_takes_one_case_of_each_function(suite):
    functions = [
        name.partition("::")[2].partition("[")[0] for name in chosen(suite, "--matrix-tier", "smoke")
    ]
    assert sorted(functions) == ["test_empty", "test_twice", "test_values"]


def test_the_budget_is_spent_on_what_k_and_m_leave(suite):
    names = chosen(suite, "--matrix-budget", 10, "-k", "float or empty", "-m", "not slow")
    assert len(names) == 10
    assert all("float" in name for name in names)


def test_a_case_that_a_mark_skips_wastes_no_slot(suite):
    skipped = "pytest.param(100, marks=pytest.mark.skipif(True, reason='too large'))"
    edit(suite / "tests" / "test_scale.py", "100]", f"{skipped}]")
    finished = run_pytest(suite, "--matrix-budget", 30)
    assert "30 passed, 13 deselected" in finished.stdout
    assert "Left out 6 cases marked to be skipped." in finished.stdout


def test_xdist_gives_the_results_of_one_process(suite):
    plant(suite, "assert size != 17")
    for name, words in {"alone": [], "spread": ["-n", 2]}.items():
        assert run_pytest(suite, "--matrix-budget", 15, *DAY, "--matrix-out", name, *words).returncode == 1
    alone, spread = (
        [(result["id"], result["status"]) for result in results_of(suite / name)]
        for name in ("alone", "spread")
    )
    assert len(alone) == 15
    assert alone == spread


def test_triage_speaks_in_the_names_of_the_tests_parameters(suite):
    plant(suite, "assert not (dtype is float and factor == -2)")
    finished = run_pytest(suite, "--matrix-tier", "weekly", "--matrix-out", "out")
    assert finished.returncode == 1
    assert "all 5 have dtype=float and factor=-2" in finished.stdout
    assert {"results.json", "junit.xml", "summary.md", "report.html"} <= {
        path.name for path in (suite / "out").iterdir()
    }
    node_id = re.search(r"^ +pytest '(.+)'$", finished.stdout, re.MULTILINE)[1]
    assert "1 failed" in run_pytest(suite, node_id).stdout


def test_triage_does_not_blame_a_parameter_that_the_failing_function_lacks(suite):
    extra = "\n\n@pytest.mark.parametrize('stride', [1, 2])\ndef test_strided(stride): pass\n"
    extra += "\n\ndef test_a(): assert 0\n\n\ndef test_b(): assert 0\n"
    (suite / "tests" / "test_more.py").write_text(f"import pytest{extra}")
    finished = run_pytest(suite, "tests/test_more.py", "--matrix-tier", "weekly", "--matrix-out", "out")
    assert "test in (test_a, test_b)" in finished.stdout or "test!=test_strided" in finished.stdout
    assert "n/a" not in finished.stdout


def test_editing_a_list_changes_no_other_cases_id(suite):
    run_pytest(suite, "--matrix-tier", "weekly", "--matrix-out", "before")
    edit(suite / "tests" / "test_reverse.py", "[(1, 8),", "[(2, 2), (1, 8),")
    run_pytest(suite, "--matrix-tier", "weekly", "--matrix-out", "after", "-k", "twice")
    before, after = ({result["id"] for result in results_of(suite / name)} for name in ("before", "after"))
    assert len(after & before) == 12
    assert len(after - before) == 4


def test_values_that_print_an_address_or_repeat_get_stable_and_distinct_ids(suite):
    values = "[object(), object(), lambda: 0, 'a,b=c', '', 1, 1, 1.0, True, None, {'k': {2, 1}}, 'x' * 500]"
    text = f"import pytest\n@pytest.mark.parametrize('op', {values})\ndef test_odd(op): pass\n"
    (suite / "tests" / "test_odd.py").write_text(text)
    ids = []
    for name in ("first", "second"):
        finished = run_pytest(suite, "tests/test_odd.py", "--matrix-tier", "weekly", "--matrix-out", name)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        ids.append([result["id"] for result in results_of(suite / name)])
    assert ids[0] == ids[1]
    assert len(set(ids[0])) == 12


def test_a_saved_plan_runs_the_same_cases(suite):
    run_pytest(suite, "--matrix-budget", 7, *DAY, "--matrix-out", "out")
    assert chosen(suite, "--matrix-plan", "out/plan.json") == chosen(suite, "--matrix-budget", 7, *DAY)


def test_a_sample_in_which_everything_skips_is_not_green(suite):
    plant(suite, "pytest.skip('no GPU')")
    finished = run_pytest(suite, "tests/test_scale.py", "--matrix-budget", 5)
    assert finished.returncode == 1
    assert "Nothing was executed." in finished.stdout


def test_a_file_that_cannot_be_collected_fails_the_reports_too(suite):
    (suite / "tests" / "test_broken.py").write_text("import absent_library\n")
    finished = run_pytest(
        suite, "--matrix-budget", 5, "--continue-on-collection-errors", "--matrix-out", "out"
    )
    assert finished.returncode == 1
    assert "test_broken.py cannot be collected" in (suite / "out" / "summary.md").read_text().replace(
        "\\", ""
    )


def test_an_interrupted_case_is_not_blamed(suite):
    plant(suite, "if size == 3: raise KeyboardInterrupt")
    finished = run_pytest(suite, "tests/test_scale.py", "--matrix-tier", "weekly", "--matrix-out", "out")
    assert finished.returncode == pytest.ExitCode.INTERRUPTED
    assert tally(suite / "out") == {"passed": 2, "skipped": 28}
    assert json.loads((suite / "out" / "results.json").read_text())["partial"]


def test_passes_in_tritons_interpreter_verify_no_gpu(suite, h100):
    words = ["--matrix-tier", "smoke", "--matrix-out"]
    run_pytest(suite, *words, "real")
    run_pytest(suite, *words, "interpreted", TRITON_INTERPRET="1")
    assert {result["ran_on"] for result in results_of(suite / "real")} == {"NVIDIA H100"}
    assert {result["ran_on"] for result in results_of(suite / "interpreted")} == {"host"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--matrix-budget", "0"], "at least 1"),
        (["--matrix-tier", "smoky"], "smoke"),
        (["--matrix-tier", "smoke", "--matrix-budget", "3"], "no meaning"),
        (["--matrix-tier", "pr"], "needs a root"),
        (["--matrix-date", "03/01/2027"], "not a date"),
        (["--matrix-plan", "absent.json"], "absent.json"),
        (["--matrix-budget", "3", "--matrix-out", "."], ""),
    ],
)
def test_bad_options_are_refused_before_anything_runs(suite, words, message):
    (suite / "summary.md").write_text("Somebody's own notes.\n")
    finished = run_pytest(suite, *words)
    assert finished.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in finished.stderr
    assert "Traceback" not in finished.stderr


def test_switched_off_it_imports_nothing_and_changes_nothing(suite):
    check = "sorted(name for name in sys.modules if name.startswith(('ck_matrix', 'numpy')))"
    text = f"import sys\ndef test_imports(): assert {check} == ['ck_matrix', 'ck_matrix.plugin']\n"
    (suite / "tests" / "test_imports.py").write_text(text)
    finished = run_pytest(suite)
    assert "44 passed" in finished.stdout
    assert "ck-matrix" not in finished.stdout


def test_a_path_that_would_hide_pytests_configuration_is_refused(suite, tmp_path):
    (tmp_path / "out").mkdir()
    finished = run_pytest(suite, "--matrix-budget", 3, "--matrix-out", tmp_path / "out")
    assert finished.returncode == pytest.ExitCode.USAGE_ERROR
    assert f"--matrix-out={tmp_path}/out" in finished.stderr
