import shutil
import sys

import pytest

from ck_matrix import InputError, Project, RunOptions
from tests.helpers import write_root

ECHO = [sys.executable, "-c", "import sys, json; json.dump(sys.argv[1:], open('words', 'w'))"]


def run(root, settings, options=None, **space):
    write_root(
        root,
        axes={"chip": {"device": True, "values": {"a1": {"flags": ["-x", "-y z"]}, "b2": {"flags": []}}}},
        ops={"o": {"chip": ["a1", "b2"], "notes": [1]}},
        notes={1: {"text": "t", "needs": {"ON": "a;b"}}},
        backends={"command": {"settings": settings}},
        spaces={"s": {"ops": "o", "params": {"p": ["$(touch pwned); *"]}, **space}},
    )
    project = Project.open(root)
    return project.run(project.sample("weekly"), root / "out", options or RunOptions(jobs=1)).results


def test_a_value_stays_one_argument_and_meets_no_shell(tmp_path):
    settings = {"run": [*ECHO, "--p={p}", "{chip.flags}", "{needs}", "{{{d}}}", "{n}", 7]}
    options = RunOptions({"device": "a1"})
    first, second = run(
        tmp_path, settings, options, derive={"d": "chip == 'a1'"}, problems=[{"sizes": {"n": "6 / 2"}}]
    )
    assert (
        tmp_path / "words"
    ).read_text() == '["--p=$(touch pwned); *", "-x", "-y z", "-DON=a;b", "{true}", "3", "7"]'
    assert [(result.status, result.verified) for result in (first, second)] == [
        ("passed", True),
        ("built", False),
    ]


def test_a_pass_on_the_host_does_not_verify_a_device(tmp_path):
    assert {
        (result.status, result.ran_on, result.verified)
        for result in run(tmp_path, {"run": ["sh", "-c", ":"]})
    } == {("passed", "host", False)}


@pytest.mark.parametrize(
    ("script", "verdict", "status"),
    [
        ("exit 0", {}, "passed"),
        ("exit 1", {}, "wrong"),
        ("exit 2", {}, "crashed"),
        ("exit 1", {"wrong": "bad"}, "crashed"),
        ("echo garbled", {"passed": "^ok$"}, "crashed"),
        ("echo ok; exit 2", {"passed": "^ok$"}, "crashed"),
        ("echo ok; echo bad", {"passed": "^ok$", "wrong": "bad"}, "wrong"),
    ],
)
def test_verdicts(tmp_path, script, verdict, status):
    assert (
        run(tmp_path, {"run": [["sh", "-c", script], ["sh", "-c", ":"]], "verdict": verdict})[0].status
        == status
    )


def test_each_gpu_runs_one_target_at_a_time_in_its_own_environment(tmp_path):
    devices = [{"arch": "a1", "name": f"card {n}", "environment": {"CARD": n}} for n in (0, 1)]
    settings = {"run": ["sh", "-c", "mkdir busy$CARD && sleep 0.05 && rmdir busy$CARD"], "devices": devices}
    results = run(tmp_path, settings, RunOptions(jobs=4), params={"p": list(range(12))})
    assert {(result.status, result.ran_on) for result in results} == {
        ("passed", "card 0"),
        ("passed", "card 1"),
        ("built", None),
    }


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_header_that_the_compiler_read_rebuilds(tmp_path):
    (tmp_path / "main.c").write_text('#include "the answer.h"\nint main(void) { return ANSWER; }\n')
    settings = {
        "build": ["cc", "main.c", "-MMD", "-MF", "{out}/d", "-o", "{out}/main"],
        "depfile": "d",
        "reuse": True,
        "run": ["{out}/main"],
    }
    outcomes = []
    for answer in (0, 0, 1, 0):
        (tmp_path / "the answer.h").write_text(f"#define ANSWER {answer}\n")
        first = run(tmp_path, settings)[0]
        outcomes.append((first.status, first.cached))
    assert outcomes == [("passed", False), ("passed", True), ("wrong", False), ("passed", True)]


def test_a_build_that_names_no_input_is_never_reused(tmp_path):
    assert [run(tmp_path, {"build": ["sh", "-c", ":"]})[0].cached for _ in range(2)] == [False, False]


@pytest.mark.parametrize(
    ("assembly", "expect", "error"),
    [
        ("code", {"contains": "^fma", "lacks": "call"}, ""),
        ("code", {"contains": "mfma"}, "nothing in the machine code matches mfma"),
        ("code", {"lacks": "v[0-9]"}, "the machine code has v1"),
        ("other", {"lacks": "call"}, "the build gave no machine code to look at"),
        ("code", {"max_spills": 0}, "the build gave no count of spills"),
    ],
)
def test_expectations(tmp_path, assembly, expect, error):
    settings = {"build": ["sh", "-c", "echo fma v1 > $0/code", "{out}"], "assembly": assembly}
    first, second = run(
        tmp_path, settings, expect={"e": {"when": "chip == 'a1'", "reason": "Why.", **expect}}
    )
    assert (first.status, first.error) == (
        ("build-failed", f"expectation e: {error}. Why.") if error else ("built", "")
    )
    assert second.status == "built"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "it needs a `build` or a `run` command"),
        ({"run": "make test"}, "`run` is a list of arguments, never a shell string"),
        ({"run": ["x", {"out": None}]}, "`run` is a list of arguments; quote an argument that starts with {"),
        ({"rnu": ["x"]}, "unknown setting 'rnu'; did you mean 'run'?"),
        ({"run": ["{chip.flag}"]}, "unknown placeholder 'chip.flag'; did you mean 'chip.flags'?"),
        ({"run": ["{"]}, "'{' has an unpaired brace; write {{ or }} for a brace itself"),
        ({"build": ["no-such-cc"]}, "the program 'no-such-cc' was not found"),
        ({"run": ["x"], "verdict": "ok"}, "`verdict` is a mapping of regular expressions"),
        ({"run": ["x"], "verdict": {"pass": "ok"}}, "unknown verdict 'pass'; did you mean 'passed'?"),
        ({"run": ["x"], "verdict": {"passed": "("}}, "'(' under `verdict` is not a regular expression"),
        (
            {"run": ["x"], "metrics": {"ms": "took"}},
            "each pattern under `metrics` needs one group, round the number",
        ),
        ({"run": ["x"], "devices": ["a1"]}, "`devices` is a list of {arch, name, environment}"),
    ],
)
def test_bad_settings_stop_the_run_before_it_starts(tmp_path, settings, message):
    with pytest.raises(InputError) as caught:
        run(tmp_path, settings)
    assert message in str(caught.value)
    assert not (tmp_path / "out").exists()
