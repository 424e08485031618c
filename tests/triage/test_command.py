"""`triage` on real runs."""

import json
import os

from tests.helpers import edit, plant

FAULT = 'case $id in *fused=true*lanes=4*) echo "a.c:$$: error: no such intrinsic"; exit 1;; esac'


def test_with_no_run_or_no_failure(cli, tiny):
    shown = cli("triage", root=tiny)
    assert shown.exit_code == 2
    assert shown.stderr == f"error: there is no run in {tiny}/reports/runs; name a run's folder\n"
    cli("daily", "--budget", 1, root=tiny)
    assert cli("triage", "--confirm", root=tiny).stdout == "The run has no failures.\n"
    assert cli("triage", "--format", "yaml", root=tiny).stdout == "format: 1\n"


def test_confirming_keeps_the_runs_settings_and_stays_out_of_the_history(cli, tiny, tmp_path):
    out, log = tmp_path / "out", tmp_path / "ran"
    plant(tiny, "build", FAULT)
    plant(tiny, "run", f"touch {log}")
    cli("daily", "--build-only", "--build-timeout", 50, "--date", "2026-01-01", "--out", out, root=tiny)
    history = (tiny / "reports" / "history.sqlite").read_bytes()

    assert "It is a guess from one sample" in cli("triage", out / "results.json", root=tiny).stdout
    [group] = json.loads(cli("triage", out, "--confirm", "--format", "json", root=tiny).stdout)["groups"]
    assert group["condition"] == {"fused": [True], "lanes": [4]}
    assert group["settled"]
    assert not log.exists()
    assert (tiny / "reports" / "history.sqlite").read_bytes() == history
    assert (
        "not settled: 1 further run left"
        in cli("triage", out, "--confirm", "--max-runs", 1, root=tiny).stdout
    )

    edit(tiny / "kernel.sh", FAULT, ":")
    shown = cli("triage", out, "--confirm", root=tiny).stdout
    assert "not confirmed: a second run of one of them ended otherwise (built)" in shown
    assert "known_failures" not in shown

    cli("triage", out, "--format", "yaml", "--out", tiny / "matrix" / "known.yaml", root=tiny)
    assert cli("check", root=tiny).exit_code == 0


def test_a_signal_ends_the_confirming(cli, tiny):
    plant(tiny, "build", FAULT)
    cli("daily", "--build-only", "--date", "2026-01-01", root=tiny)
    edit(tiny / "kernel.sh", FAULT, f"kill -INT {os.getpid()}; sleep 30")
    shown = cli("triage", "--confirm", root=tiny)
    assert shown.exit_code == 2
    assert shown.stderr.endswith("error: the confirming runs stopped, because it received SIGINT\n")
