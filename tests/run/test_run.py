import json
import shlex
import subprocess

import pytest
from junitparser import JUnitXml

from ck_matrix import Project, Results, RunOptions
from tests.helpers import add, commit_all, edit, plant, results_of

FAULTS = {
    "wrong": ("run", "echo mismatch at 3; exit"),
    "refused": ("run", "echo unsupported size; exit"),
    "crashed": ("run", "kill -SEGV $$"),
    "timed-out": ("run", "sleep 600"),
    "build-failed": ("build", "echo 'error: no such type'; exit 3"),
}


def ids(plan):
    return [target["id"] for target in json.loads(plan.read_text())["targets"]]


def on(target, code):
    return f'if [ "$id" = "{target}" ]; then {code}; fi'


def test_the_main_job_leaves_its_files_and_a_second_run_builds_nothing(cli, tiny):
    commit = commit_all(tiny)
    first, second = cli("daily", root=tiny), cli("daily", root=tiny)
    assert first.exit_code == 0
    assert second.exit_code == 0
    assert "12 compiled, 0 from the cache.\n12 targets: 12 passed." in first.stdout
    assert "0 compiled, 12 from the cache." in second.stdout
    latest = tiny / "reports" / "runs" / "latest"
    assert {"plan.json", "results.json", "junit.xml", "summary.md", "report.html"} <= {
        path.name for path in latest.iterdir()
    }
    assert len(list(latest.parent.glob("*-daily-*"))) == 2
    assert cli("render", "--check", root=tiny).exit_code == 0
    results = Results.load(latest)
    assert results.commit == commit
    assert {(result.ran_on, result.verified) for result in results.results} == {("host", True)}
    assert [result.target.id for result in results.results] == ids(latest / "plan.json")


def test_each_fault_gets_its_status_and_costs_one_target(cli, tiny, plan, tmp_path):
    hit = dict(zip(ids(plan), FAULTS, strict=False))
    for target, (step, code) in zip(hit, FAULTS.values(), strict=True):
        plant(tiny, step, f"{on(target, code)}\n: {step.upper()}-FAULT")
    result = cli("run", plan, "--out", tmp_path / "out", "--timeout", "3", root=tiny)
    assert result.exit_code == 1
    assert {record["id"]: record["status"] for record in results_of(tmp_path / "out")} == dict.fromkeys(
        ids(plan), "passed"
    ) | hit
    report = JUnitXml.fromfile(str(tmp_path / "out" / "junit.xml"))
    assert report.tests == 12
    assert report.failures == 3
    assert report.errors == 2

    lines = result.stdout.splitlines()
    repeat = next(line for line in lines if "--target" in line and ids(plan)[0] in line)
    again = subprocess.run(shlex.split(repeat), capture_output=True, text=True)
    assert again.returncode == 1
    assert again.stdout.splitlines()[-1] == "1 target: 1 wrong."


@pytest.mark.parametrize(
    ("step", "code", "status", "error"),
    [
        ("build", "kill -9 $PPID", "build-failed", "the worker died: SIGKILL(-9)"),
        ("run", "kill -9 $PPID", "crashed", "the worker died: SIGKILL(-9)"),
        ("build", "sleep 600", "timed-out", "the build gave no result within 2 s"),
    ],
)
def test_a_dead_or_stuck_worker_is_replaced(cli, tiny, plan, tmp_path, step, code, status, error):
    plant(tiny, step, on(ids(plan)[0], code))
    cli("run", plan, "--out", tmp_path / "out", "-j", "1", "--build-timeout", "2", root=tiny)
    first, *rest = results_of(tmp_path / "out")
    assert first["status"] == status
    assert first["error"] == error
    assert {record["status"] for record in rest} == {"passed"}


def test_junit_stays_valid_and_small_with_colours_nuls_and_100_mb_of_output(cli, tiny, plan, tmp_path):
    noise = (
        r"printf '\033[31merror: <a>&\000\377]]>\033[0m\n'; head -c 100000000 /dev/zero; echo the end; exit 1"
    )
    plant(tiny, "build", noise)
    cli("run", "--target", ids(plan)[0], "--out", tmp_path / "out", root=tiny)
    [[case]] = JUnitXml.fromfile(str(tmp_path / "out" / "junit.xml"))
    assert "error: <a>&\ufffd\ufffd]]>\n" in case.result[0].text
    assert case.result[0].text.endswith("the end\n")
    assert (tmp_path / "out" / "junit.xml").stat().st_size < 100_000


def test_build_only_runs_nothing(cli, tiny, plan, tmp_path):
    plant(tiny, "run", "exit 1")
    result = cli("run", plan, "--build-only", "--out", tmp_path / "out", root=tiny)
    assert result.exit_code == 0
    assert {(record["status"], record["ran_on"]) for record in results_of(tmp_path / "out")} == {
        ("built", None)
    }


def test_a_known_failure_is_reported_until_it_passes(cli, tiny, tmp_path):
    def run():
        result = cli("daily", "--tier", "weekly", "--op", "norm", "--out", tmp_path / "out", root=tiny)
        return result.exit_code, {
            (record["params"]["lanes"] == 8, record["status"]) for record in results_of(tmp_path / "out")
        }

    add(tiny, "known_failures: {wide: {when: lanes == 8, status: wrong, reason: It overflows.}}")
    assert run() == (1, {(True, "unexpected-pass"), (False, "passed")})
    plant(tiny, "run", "case $id in *lanes=8*) echo mismatch; exit;; esac")
    assert run() == (0, {(True, "known-failure"), (False, "passed")})
    assert "It overflows." in (tmp_path / "out" / "summary.md").read_text()
    edit(tiny / "kernel.sh", "echo mismatch", "kill -SEGV $$")
    assert run() == (1, {(True, "crashed"), (False, "passed")})


def test_a_pass_on_a_retry_is_flaky(cli, tiny, plan):
    plant(tiny, "run", f"echo $id >> ran; {on(ids(plan)[3], '[ -e mended ] || { echo mismatch; exit; }')}")
    assert cli("run", plan, root=tiny).exit_code == 1
    (tiny / "mended").touch()
    assert cli("run", "--rerun-failed", root=tiny).exit_code == 0
    retried = results_of(tiny / "reports" / "runs" / "latest")[3]
    assert retried["status"] == "passed"
    assert retried["flaky"]
    assert [(run["attempt"], run["status"]) for run in retried["runs"]] == [(1, "wrong"), (2, "passed")]
    assert len((tiny / "ran").read_text().split()) == 13


def test_a_retry_that_runs_nothing_clears_no_failure(cli, tiny, plan):
    plant(tiny, "run", "echo mismatch; exit")
    cli("run", plan, root=tiny)
    assert "12 wrong" in cli("run", "--rerun-failed", "--build-only", root=tiny).stdout


def test_an_old_plan_runs_what_the_matrix_still_has_and_fails(cli, tiny, tmp_path):
    cli(
        "sample",
        "--tier",
        "weekly",
        "--where",
        "precision=single",
        "--where",
        "order=forward",
        "--out",
        tmp_path / "p",
        root=tiny,
    )
    matrix = tiny / "matrix" / "matrix.yaml"
    edit(matrix, "unroll: [1, 2, 4]", "unroll: [1, 2]\n      added: {values: [0, 1], default: 0}")
    edit(matrix, "<= 256", "<= 128")
    edit(matrix, "  scan:", "  scan:\n    supported: false")
    assert cli("run", tmp_path / "p", "--out", tmp_path / "out", root=tiny).exit_code == 1
    assert {(record["status"], record["error"]) for record in results_of(tmp_path / "out")} == {
        ("passed", ""),
        ("skipped", "The rule fits-register rejects it. The lanes must fit one register."),
        ("skipped", "The space loops does not list these values."),
        ("skipped", "The matrix does not build scan forward single: it is not supported."),
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "plan.json:1: not valid JSON: Expecting property name enclosed in double quotes"),
        ("[" * 200_000, "plan.json: not valid JSON: nested too deeply or a number too long"),
        ("[]", "plan.json: not a plan file: it has no `format`"),
        ('{"format": 2}', "plan.json: format 2 is unknown; this release reads format 1"),
        ('{"format": 1}', "plan.json: not a plan file: the key 'backend' is missing"),
        (
            '{"format": 1, "backend": "b", "axes": 5}',
            "plan.json: not a plan file: in 'axes': Expected `array`, got `int`",
        ),
    ],
    ids=range(6),
)
def test_a_bad_plan(cli, tiny, plan, content, message):
    plan.write_text(content)
    result = cli("run", plan, root=tiny)
    assert result.exit_code == 2
    assert result.stderr == f"error: {tiny}/{message}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--target", "sum"], "'sum' is not a target id"),
        (
            ["--target", "command:sum:single:lanes=1"],
            "an id of sum has one value for each of: order, precision",
        ),
        (["--target", "command:norm:single:lanes=1"], "the id gives no value for unroll"),
        (["--target", "command:norm:single:lane=1"], "unknown parameter 'lane'; did you mean 'lanes'?"),
        (["--target", "command:norm:single:lanes=1,unroll=2"], "The rule unroll-needs-lanes rejects it."),
        ([], "give a PLAN, --target or --resume"),
        (["x", "--shard", "4/3"], "'4/3' is not I/N with I from 1 to N"),
        (["x", "--max-time", "soon"], "'soon' is not a duration such as 90, 45m or 1h30m"),
        (["x", "--set", "flag"], "'flag' is not NAME=VALUE"),
        (["nothing.json"], "nothing.json: cannot be read: No such file or directory"),
    ],
)
def test_bad_usage(cli, tiny, words, message):
    result = cli("run", *words, root=tiny)
    assert result.exit_code == 2, result.stderr
    assert message in result.stderr, result.stderr


@pytest.mark.parametrize(
    ("old", "new"), [('"single"', '"Single"'), ('"lanes": ', '"lanes": 1'), ('"op": "', '"op": "x')]
)
def test_an_edited_target_does_not_run_under_its_old_id(cli, tiny, plan, old, new):
    edit(plan, old, new)
    result = cli("run", plan, root=tiny)
    assert result.exit_code == 2
    assert "does not match its target, which reads command:" in result.stderr


def test_the_python_api_and_results_that_load_whole(tiny, tmp_path):
    project = Project.open(tiny)
    results = project.run(project.sample("smoke"), tmp_path / "out", RunOptions(jobs=1))
    assert results.ok
    assert results.counts == {"passed": 7}
    assert Results.load(tmp_path / "out") == results
    best = json.loads((tmp_path / "out" / "best.json").read_text())["best"]
    assert {entry["id"] for entry in best} == {result.target.id for result in results.results}


@pytest.mark.parametrize("place", [0, -1])
def test_an_edit_that_only_changes_a_values_type_is_refused_and_blames_that_target(
    cli, tiny, tmp_path, place
):
    plan = json.loads(cli("sample", "--tier", "weekly", "--op", "sum", root=tiny).stdout)
    edited = plan["targets"][place]
    edited["params"]["lanes"] = float(edited["params"]["lanes"])
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    result = cli("run", tmp_path / "plan.json", "--out", tmp_path / "out", root=tiny)
    assert result.exit_code == 2
    assert f"the id {edited['id']} does not match" in result.stderr
