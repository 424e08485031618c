import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

import ck_matrix
from tests.helpers import REPO, results_of


def test_the_wheel_runs_the_main_job_in_an_empty_folder(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, REPO]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    empty = tmp_path / "empty"
    empty.mkdir()
    command = [sys.executable, "-m", "ck_matrix", "daily", "--budget", "1", "--gfx", "942", "--out", "out"]
    done = subprocess.run(
        command,
        cwd=empty,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "the bundled matrix is used" in done.stderr
    assert [result["status"] for result in results_of(empty / "out")] == ["passed"]
    page = "reports/operation_support_matrix.md"
    assert (empty / page).read_text() == (REPO / page).read_text()
    assert not (tmp_path / "site" / "ck_matrix" / "bundled" / "reports").exists()


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ck_matrix", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"numpy", "yaml", "jsonschema", "jinja2"})


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ck-matrix ex", ["explain", "export"]),
        ("ck-matrix run --res", ["--resume"]),
        ("ck-matrix nothing x", []),
    ],
)
def test_shell_completion(line, offered):
    request = {"_CK_MATRIX_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    done = subprocess.run(
        [sys.executable, "-m", "ck_matrix"],
        env=os.environ | request,
        capture_output=True,
        text=True,
        check=True,
    )
    assert [word.removeprefix("plain,") for word in done.stdout.split()] == offered


def test_a_misspelt_command(cli):
    assert "unknown command 'chek'; did you mean 'check'?" in cli("chek").stderr


def test_an_unwritable_file_gives_an_error_and_leaves_nothing_behind(cli, tiny):
    result = cli("sample", "--out", tiny / "matrix", root=tiny)
    assert result.exit_code == 2
    assert result.stderr.splitlines()[-1] == f"error: {tiny}/matrix: Is a directory"
    assert list(tiny.glob(".*")) == []


def test_every_public_name_loads():
    assert [getattr(ck_matrix, name).__name__ for name in ck_matrix.__all__] == ck_matrix.__all__
    assert not hasattr(ck_matrix, "Nothing")


def test_the_pre_commit_hooks_run(cli, tiny):
    for hook in yaml.safe_load((REPO / ".pre-commit-hooks.yaml").read_text()):
        assert cli(*hook["entry"].split()[1:], "--root", tiny).exit_code == 0


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
@pytest.mark.parametrize("name", ["matrix.yml", "nightly.yml"])
def test_the_workflow_passes_actionlint_and_only_reads_by_default(name):
    workflow = REPO / ".github" / "workflows" / name
    subprocess.run(["actionlint", workflow], check=True)
    assert yaml.safe_load(workflow.read_text())["permissions"] == {"contents": "read"}


@pytest.mark.parametrize("labels", [[], ["allow-loss"], ["allow-breaking"], ["allow-loss", "allow-breaking"]])
def test_each_label_of_a_pull_request_passes_its_flag_to_diff(tmp_path, labels):
    workflow = yaml.safe_load((REPO / ".github" / "workflows" / "matrix.yml").read_text())
    step = workflow["jobs"]["review"]["steps"][-1]
    environment = {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    for name, expression in step["env"].items():
        # This stands in for GitHub's evaluation of `contains(LABELS, 'LABEL') && 'FLAG' || ''`.
        label, flag, otherwise = expression.split("'")[1::2]
        environment[name] = flag if label in labels else otherwise
    script = 'ck-matrix() { printf "%s\\n" "$@"; }\n' + step["run"]
    subprocess.run(["bash", "-c", script], env=environment, check=True)
    assert (tmp_path / "summary").read_text().splitlines() == ["diff", *(f"--{label}" for label in labels)]
