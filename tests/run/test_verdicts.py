"""What a test prints decides its verdict, wherever and however it prints it."""

import json

import psutil
import pytest

from tests.run.roots import run_all, script_root

PATTERNS = {"passed": "^correct$", "wrong": "^mismatch", "skipped": "^skipping"}
FLOOD = "yes correct | head -n 300000"


@pytest.mark.parametrize(
    ("script", "status"),
    [
        pytest.param(f"{FLOOD}; echo mismatch; {FLOOD}", "wrong", id="in the middle of a flood"),
        pytest.param("printf 'working' >&2; echo mismatch; echo correct", "wrong", id="beside half a line"),
        pytest.param(
            "printf mis; echo log >&2; sleep 0.1; echo match; echo correct", "wrong", id="in pieces"
        ),
        pytest.param(r"echo correct; printf '\033[1;31mmismatch\033[0m\n'", "wrong", id="in colour"),
        pytest.param(r"echo correct; printf '50%%\rmismatch\n'", "wrong", id="after a progress bar"),
        pytest.param("echo correct; printf mismatch >&2", "wrong", id="with no line end"),
        pytest.param("echo correct; (sleep 0.02; echo mismatch) &", "wrong", id="from a late filter"),
        pytest.param(r"printf '\033[32mcorrect\033[0m\r\n'", "passed", id="a pass in colour"),
        pytest.param("printf cor; echo rect >&2", "crashed", id="a pass made of two streams"),
        pytest.param("echo skipping; echo mismatch", "wrong", id="a failure beside a skip"),
        pytest.param("echo skipping; echo correct", "skipped", id="a skip beside a pass"),
        pytest.param("echo skipping; exit 77", "skipped", id="a skip with its usual status"),
        pytest.param("echo skipping; exit 3", "crashed", id="a skip with another status"),
        pytest.param("echo skipping; kill -SEGV $$", "crashed", id="a skip and a signal"),
    ],
)
def test_the_verdict(root, script, status):
    assert run_all(script_root(root, script, verdict=PATTERNS)).counts == {status: 1}


def test_one_commands_last_line_does_not_run_into_the_next_ones_first(root):
    script_root(root, run=[["printf", "correct"], ["echo", "mismatch"]], verdict=PATTERNS)
    assert run_all(root).counts == {"wrong": 1}


def test_a_leftover_child_is_killed_and_changes_no_verdict(root, processes):
    script_root(root, "sleep 600 & echo $! > ../child; echo correct", verdict=PATTERNS)
    (result,) = run_all(root, run_timeout=60).results
    assert result.status == "passed"
    assert result.run_warnings == ("the test left a process running, which was killed",)
    child = int((root.parent / "child").read_text())
    processes.wait_until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie")


def test_a_skip_is_not_verified_and_a_run_of_skips_fails(root):
    results = run_all(script_root(root, "echo skipping", verdict=PATTERNS))
    assert not results.results[0].verified
    assert "Nothing was executed." in results.objections


def test_a_target_that_skips_one_problem_has_not_passed(root):
    problems = [{"sizes": {"size": 1}}, {"sizes": {"size": 2}}]
    script_root(
        root, "[ $2 = 1 ] && echo correct || echo skipping", verdict=PATTERNS, space={"problems": problems}
    )
    assert run_all(root).counts == {"skipped": 1}


def test_a_skip_beside_a_pass_in_the_same_cell_is_green(root):
    script_root(root, "[ $1 = 1 ] && echo correct || echo skipping", targets=2, verdict=PATTERNS)
    assert run_all(root).ok


def test_a_cell_in_which_every_test_skips_fails_the_run(root):
    run = ["sh", "k.sh", "{chip}"]
    script_root(
        root, "[ $1 = gfx942 ] && echo correct || echo skipping", chips=True, run=run, verdict=PATTERNS
    )
    assert run_all(root).objections == ["Every planned test skipped in 1 supported cell: k gfx950."]


def test_only_a_positive_time_wins_and_the_others_are_reported(root, night):
    script = "set -- $1 2.5 0 -1 nan 1,5; shift $1; echo took $1 ms"
    results = run_all(script_root(root, script, targets=5, metrics={"latency_ms": r"took (\S+) ms"}))
    assert results.counts == {"passed": 5}
    (best,) = json.loads((night / "best.json").read_text())["best"]
    assert best["metrics"] == {"latency_ms": 2.5}
    assert {result.target.params["n"]: result.run_warnings for result in results.results} == {
        1: (),
        2: ("the metric latency_ms is not a positive number",),
        3: ("the metric latency_ms is not a positive number",),
        4: ("the metric latency_ms could not be read from 'nan'",),
        5: ("the metric latency_ms could not be read from '1,5'",),
    }
    assert "could not be read from" in (night / "summary.md").read_text()


@pytest.mark.parametrize(
    ("second_problem", "status"),
    [("exit 0", "known-failure"), ("kill -SEGV $$", "crashed"), ("echo mismatch in the padding", "wrong")],
)
def test_a_known_failure_hides_no_other_problems_failure(root, second_problem, status):
    known = {
        "old": {
            "status": "wrong",
            "signature": "wrong: mismatch at #",
            "when": "n == 1",
            "reason": "It overflows.",
        }
    }
    script_root(
        root,
        f"if [ $2 = 8 ]; then echo mismatch at 5; else {second_problem}; fi",
        verdict={"wrong": "^mismatch"},
        space={"problems": [{"sizes": {"size": 8}}, {"sizes": {"size": 9}}]},
        top={"known_failures": known},
    )
    assert run_all(root).counts == {status: 1}


def test_a_known_crash_does_not_keep_the_other_problems_from_running(root):
    script_root(
        root,
        "[ $2 = 8 ] && kill -SEGV $$; exit 1",
        space={"problems": [{"sizes": {"size": 8}}, {"sizes": {"size": 9}}]},
        top={"known_failures": {"old": {"status": "crashed", "when": "n == 1", "reason": "It overflows."}}},
    )
    assert run_all(root).counts == {"wrong": 1}
