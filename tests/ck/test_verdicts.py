import json
import math
import random

import pytest

from ck_matrix.backends.process import Finished, execute
from ck_matrix.backends.protocol import Verdict
from ck_matrix.ck.verdicts import judge_benchmark, judge_gtest, judge_sweep, judge_worker

SIZES = {"m": 768, "n": 512, "k": 64}
CORRECT = "For k Relative error threshold is 0.001\nThe verification result is:correct\n"
FAIL = "The verification result is:fail\n"
REPORT = """\
{
 "name": "k",
 "problem": {
   "split_k":1,
   "m":768,
   "n":512,
   "k":64
},
 "perf_result": {
   "latency(ms)": 0.25,
   "tflops(TFlops)": 12.50,
   "bandwidth(GB/s)": 800.00
}
}
"""


def test_a_pass_records_the_figures():
    assert judge_benchmark(Finished(0, CORRECT + REPORT + "a late warning\n"), SIZES) == Verdict(
        "passed", metrics={"latency_ms": 0.25, "tflops": 12.5, "bandwidth_gbs": 800.0}
    )


def test_a_time_of_zero_passes_without_the_infinite_figures():
    report = REPORT.replace("0.25", "0.00").replace("12.50", "inf").replace("800.00", "-nan")
    assert judge_benchmark(Finished(0, CORRECT + report), SIZES) == Verdict(
        "passed", metrics={"latency_ms": 0}
    )


@pytest.mark.parametrize(
    ("code", "output", "status", "error"),
    [
        (
            0,
            f"max err: 3, number of errors: 9\n{FAIL}",
            "wrong",
            "CK's verification failed: max err: 3, number of errors: 9",
        ),
        (0, CORRECT + FAIL + CORRECT + REPORT, "wrong", "CK's verification failed"),
        (-11, "Verification failed, skip kernel: k\n", "wrong", "CK's verification failed"),
        (0, "Benchmark failed: Arguments not supported!\n", "refused", "Arguments not supported!"),
        (0, "Benchmark failed: K must be a multiple of 32\n", "refused", "K must be a multiple of 32"),
        (1, "Error: n must be divisible by group_size_n\n", "refused", "n must be divisible by group_size_n"),
        (0, "Benchmark failed: HIP out of memory\n", "crashed", "HIP out of memory"),
        (1, "Error: std::bad_alloc\nbye\n", "crashed", "exit status 1: Error: std::bad_alloc"),
        (1, "Benchmark failed: not supported\nError: not supported\n", "refused", "not supported"),
        (1, "no such arg:m\n", "crashed", "exit status 1: no such arg:m"),
        (3, CORRECT + REPORT, "crashed", "exit status 3: }"),
        (0, "", "crashed", "unrecognised output: no verification result"),
        (0, REPORT, "crashed", "unrecognised output: no verification result"),
        (
            0,
            CORRECT.replace(":correct", ":correction") + REPORT,
            "crashed",
            "unrecognised output: no verification result",
        ),
        (0, CORRECT, "crashed", "unrecognised output: no JSON result"),
        (0, CORRECT + "{\n}\n", "crashed", "unrecognised output: no JSON result"),
        (0, CORRECT + REPORT.replace("0.25", '"fast"'), "crashed", "unrecognised output: no JSON result"),
        (
            0,
            CORRECT + REPORT.replace("768", "3840"),
            "crashed",
            "unrecognised output: the result is for another problem, {'m': 3840, 'n': 512, 'k': 64}",
        ),
    ],
)
def test_what_is_no_pass(code, output, status, error):
    assert judge_benchmark(Finished(code, output), SIZES) == Verdict(status, error)


def test_output_with_a_part_missing_is_no_pass():
    verdict = judge_benchmark(Finished(0, CORRECT + REPORT, clipped=True), SIZES)
    assert verdict == Verdict("crashed", "unrecognised output: too much of it to be judged")


def test_output_cut_short_anywhere_is_no_pass():
    whole = (CORRECT + REPORT).rstrip()
    assert {judge_benchmark(Finished(0, whole[:end]), SIZES).status for end in range(len(whole))} == {
        "crashed"
    }


def test_a_failed_verification_is_seen_wherever_it_stands():
    rng = random.Random(5)
    lines = (CORRECT * 8 + REPORT).splitlines(keepends=True)
    for _ in range(50):
        place = rng.randrange(len(lines) + 1)
        output = "".join([*lines[:place], FAIL, *lines[place:]])
        assert judge_benchmark(Finished(0, output), SIZES).status == "wrong"


@pytest.mark.parametrize(
    ("code", "output", "status", "error"),
    [
        (0, "[  PASSED  ] 12 tests.\n", "passed", ""),
        (
            1,
            "[  FAILED  ] Sum/0.Big, where TypeParam = T\n[  PASSED  ] 1 test.\n",
            "wrong",
            "Sum/0.Big failed",
        ),
        (
            1,
            'C++ exception with description "Not supported!\n" thrown in the test.\n[  FAILED  ] A.b\n',
            "refused",
            "Not supported!",
        ),
        (1, 'C++ exception with description "no GPU" thrown in the test body.\n', "crashed", "no GPU"),
        (0, "[  SKIPPED ] A.b (0 ms)\n[  PASSED  ] 1 test.\n", "refused", "A.b was skipped"),
        (0, "[  PASSED  ] 0 tests.\n", "crashed", "unrecognised output: no test passed"),
        (2, "[  PASSED  ] 1 test.\n", "crashed", "exit status 2: [  PASSED  ] 1 test."),
    ],
)
def test_googletest(code, output, status, error):
    assert judge_gtest(Finished(code, output)) == Verdict(status, error)


def sweep(*statuses, kernels=2, max_err=0.01):
    rows = []
    for index, status in enumerate(statuses):
        figures = {"tflops": index + 1, "latency_ms": 2 - index, "max_err": max_err}
        rows.append({"kernel": f"k{index}", "status": status, **figures})
    return {"metadata": {"num_kernels": kernels, "num_problems": 1}, "results": rows}


@pytest.mark.parametrize(
    ("code", "report", "verdict"),
    [
        (0, sweep("PASS", "PASS"), Verdict("passed", metrics={"latency_ms": 1, "tflops": 2})),
        (0, sweep("PASS", "FAIL"), Verdict("wrong", "1 of 2 results are wrong, first k1")),
        (1, sweep("FAIL", "FAIL"), Verdict("wrong", "2 of 2 results are wrong, first k0")),
        (0, sweep("PASS", "OK"), Verdict("crashed", "unrecognised output: k1 was not verified")),
        (
            0,
            sweep("PASS", "PASS", max_err=math.nan),
            Verdict("wrong", "2 of 2 results are wrong, first k0: max_err is nan, above 0.125"),
        ),
        (0, sweep("PASS", "PASS", max_err=None), Verdict("crashed", "unrecognised output: no JSON report")),
        (0, sweep("PASS"), Verdict("refused", "only 1 of 2 launches gave a result")),
        (0, sweep(kernels=0), Verdict("refused", "only 0 of 0 launches gave a result")),
        (1, sweep("PASS", "PASS"), Verdict("crashed", "exit status 1: no output")),
        (1, None, Verdict("crashed", "exit status 1: no output")),
        (0, {"results": []}, Verdict("crashed", "unrecognised output: no JSON report")),
    ],
)
def test_the_fmha_report(code, report, verdict):
    assert judge_sweep(Finished(code, ""), report, max_err=0.125) == verdict


def answer(**changes):
    """A worker's line for a kernel that passed. A key that is set to None is left out."""
    keys = {"idx": 0, "ok": True, "ms": 2, "tflops": 3, "kernel": "k", "max_rel": 0.001, "verified": True}
    return json.dumps({key: value for key, value in (keys | changes).items() if value is not None}) + "\n"


@pytest.mark.parametrize(
    ("code", "output", "status", "error"),
    [
        (0, f"a warning\n{answer()}", "passed", ""),
        (0, answer(verified=False, max_rel=1.0), "wrong", "max_rel is 1, and the tolerance 0.02"),
        (0, answer(max_rel=0.5), "wrong", "max_rel is 0.5, and the tolerance 0.02"),
        (0, answer(max_rel=math.nan), "wrong", "max_rel is nan, and the tolerance 0.02"),
        (0, answer(verified=None), "crashed", "unrecognised output: no verification result"),
        (0, answer(ok=False, error="kernel returned status -3"), "refused", "kernel returned status -3"),
        (0, answer(ok=False, error="kernel returned status -2"), "crashed", "kernel returned status -2"),
        (0, answer(kernel="j"), "crashed", "unrecognised output: the result is for another kernel, j"),
        (0, answer(verified=False) + answer(), "crashed", "unrecognised output: no JSON result"),
        (0, "", "crashed", "unrecognised output: no JSON result"),
        (1, f"{answer()}bye", "crashed", "exit status 1: bye"),
    ],
)
def test_the_dispatchers_worker(code, output, status, error):
    verdict = judge_worker(Finished(code, output), "k", 0.02, refusals=[-3])
    assert verdict.status == status
    assert verdict.error == error


def test_a_line_of_stderr_inside_the_json_result_does_not_spoil_it(tmp_path):
    half = REPORT.index("\n", len(REPORT) // 2) + 1
    script = 'printf %s "$1"; sleep 0.1; printf %s "$2" >&2; sleep 0.1; printf %s "$3"'
    finished = execute(["sh", "-c", script, "sh", REPORT[:half], CORRECT, REPORT[half:]], tmp_path, log=False)
    assert judge_benchmark(finished, SIZES).status == "passed"
