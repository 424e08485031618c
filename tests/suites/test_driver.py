"""How the `pytest` back end could be green on a broken kernel, or blame the wrong case."""

import pytest

from tests.helpers import edit, results_of
from tests.suites.running import plant, tally

ONE_CASE = "if (size, factor, dtype) == (3, 1, int):"


@pytest.fixture
def run(cli, adopted, tmp_path):
    def run_all(*words):
        result = cli("daily", "--tier", "weekly", "--out", tmp_path / "out", *words, root=adopted)
        return result, tally(tmp_path / "out")

    return run_all


def test_all_cases_share_one_session(run, adopted, tmp_path):
    plant(adopted, f"open({str(tmp_path / 'pids')!r}, 'a').write(f'{{os.getpid()}}\\n')")
    result, statuses = run()
    assert (result.exit_code, statuses) == (0, {"passed": 43})
    assert len(set((tmp_path / "pids").read_text().split())) == 1


def test_more_sessions_share_out_the_cases(run, adopted, tmp_path):
    plant(adopted, f"open({str(tmp_path / 'pids')!r}, 'a').write(f'{{os.getpid()}}\\n')")
    assert run("--set", "sessions=2")[1] == {"passed": 43}
    pids = (tmp_path / "pids").read_text().split()
    assert (len(pids), len(set(pids))) == (30, 2)


@pytest.mark.parametrize(
    ("fault", "status", "exit_code"),
    [
        ("return []", "wrong", 1),
        ("os.abort()", "crashed", 1),
        ("os._exit(0)", "crashed", 1),
        ("pytest.exit('enough', returncode=0)", "crashed", 1),
        ("time.sleep(600)", "timed-out", 1),
        ("pytest.skip('not here')", "skipped", 0),
        ("pytest.xfail('known')", "known-failure", 0),
    ],
)
def test_a_fault_costs_one_case(run, adopted, tmp_path, fault, status, exit_code):
    plant(adopted, f"{ONE_CASE} {fault}")
    result, statuses = run("--timeout", "5s" if status == "timed-out" else "600s")
    assert (result.exit_code, statuses) == (exit_code, {"passed": 42, status: 1})
    [other] = [result for result in results_of(tmp_path / "out") if result["status"] != "passed"]
    assert "factor=1,size=3" in other["id"]
    assert not other["verified"]


def test_after_a_device_fault_later_cases_get_a_new_session(run, adopted):
    poison = f"{ONE_CASE} os.environ['POISONED'] = '1'\n"
    plant(
        adopted, f"{poison}    if 'POISONED' in os.environ: raise RuntimeError('CUDA error: illegal address')"
    )
    assert run()[1] == {"passed": 42, "crashed": 1}


def test_an_error_in_a_fixture_is_no_wrong_result(run, adopted, tmp_path):
    edit(adopted / "tests" / "test_reverse.py", "return request.param", "assert request.param == 'rows'")
    assert run()[1] == {"passed": 37, "crashed": 6}
    assert "setup error" in (tmp_path / "out" / "summary.md").read_text()


def test_a_file_that_cannot_be_collected_fails_its_own_cases(run, adopted):
    edit(adopted / "tests" / "test_reverse.py", "import library", "import absent_library")
    result, statuses = run()
    assert (result.exit_code, statuses) == (1, {"passed": 30, "build-failed": 13})
    assert "absent_library" in result.stdout


def test_a_supported_cell_in_which_every_case_skips_is_a_finding(run, adopted):
    plant(adopted, "if dtype is float: pytest.skip('needs a newer GPU')")
    result, statuses = run()
    assert (result.exit_code, statuses) == (1, {"passed": 28, "skipped": 15})
    assert "scale float" in result.stdout


def test_a_stale_list_fails_the_run_and_says_what_changed(run, adopted):
    edit(adopted / "tests" / "test_reverse.py", "(7, 128)", "(9, 9)")
    result, statuses = run()
    assert (result.exit_code, statuses) == (1, {"passed": 39, "skipped": 4})
    assert "4 added (tests/test_reverse.py::test_twice[" in result.stdout
    assert "4 removed" in result.stdout


def test_a_new_test_file_makes_the_list_stale_whatever_the_plan(run, adopted):
    (adopted / "tests" / "test_new.py").write_text("def test_new(): assert 0\n")
    result, _ = run("--op", "scale")
    assert result.exit_code == 1
    assert "1 added (tests/test_new.py::test_new)" in result.stdout


def test_the_suites_own_options_cannot_thin_out_the_session(run, adopted):
    edit(adopted / "pytest.ini", "markers", "addopts = -x -n 2 --matrix-budget 3\nmarkers")
    plant(adopted, "assert size != 1")
    assert run()[1] == {"passed": 37, "wrong": 6}


def test_a_session_that_fails_outside_any_test_is_not_green(run, adopted):
    (adopted / "conftest.py").write_text("def pytest_sessionfinish(session): session.exitstatus = 1\n")
    result, statuses = run()
    assert (result.exit_code, statuses) == (1, {"passed": 43})
    assert "Outside any test" in result.stdout


def test_a_session_that_cannot_start_is_not_tried_for_each_case(run, adopted, tmp_path):
    (adopted / "conftest.py").write_text(f"open({str(tmp_path / 'starts')!r}, 'a').write('.')\n1 / 0\n")
    assert run()[1] == {"crashed": 43}
    assert (tmp_path / "starts").read_text() == "."


def test_a_detected_gpu_becomes_the_device_and_only_it_can_verify(cli, suite, tmp_path, h100, monkeypatch):
    plant(suite, "assert os.environ['CUDA_VISIBLE_DEVICES'] == 'GPU-1234'")
    assert "gpu (the device): sm_90" in cli("init", suite, "--pytest", suite / "tests").output
    assert "9 verified on NVIDIA H100" in cli("daily", root=suite).stdout

    monkeypatch.setenv("TRITON_INTERPRET", "1")
    result = cli("daily", root=suite)
    assert (result.exit_code, "TRITON_INTERPRET is set" in result.stdout) == (1, True)

    h100.unlink()
    result = cli("daily", root=suite)
    assert (result.exit_code, "Nothing was executed" in result.stdout) == (1, True)
