"""The owner of the nightly run finds a fault, quarantines it, fixes it, and is told to lift the quarantine."""

import re

from tests.helpers import commit_all, edit, plant, results_of

FAULT = 'case $id in *lanes=2,unroll=4*) echo "mismatch at element $$"; exit 0;; esac'


def test_from_a_fault_to_the_end_of_its_quarantine(cli, tiny):
    latest, quarantine = tiny / "reports" / "runs" / "latest", tiny / "matrix" / "quarantine.yaml"

    def run_night(day):
        shown = cli("daily", "--history", "--budget", 32, "--date", f"2026-01-0{day}", root=tiny)
        return shown, (latest / "summary.md").read_text()

    assert run_night(1)[0].exit_code == 0

    plant(tiny, "run", FAULT)
    bad_commit = commit_all(tiny)[:10]
    shown, summary = run_night(2)
    assert shown.exit_code == 1
    assert re.match(
        r"# .*\n\n.*\n\n## Failures\n\n- \*\*\d+ wrong, new:\*\* "
        r"all \d+ have lanes=2 and unroll=4; none of \d+ passes has\n  - `mismatch at element \d+`\n",
        summary,
    )
    assert "## New since 2026-01-01\n\n- New failure in" in summary
    assert "have lanes=2 and unroll=4" in shown.stdout
    assert f"2026-01-02 ({bad_commit})" in cli("history", "--failing", root=tiny).stdout

    shown = cli("triage", "--confirm", root=tiny)
    assert "settled by" in shown.stdout
    assert "not settled" not in shown.stdout
    quarantine.write_text(shown.stdout[shown.stdout.index("format: 1") :])
    assert cli("check", root=tiny).exit_code == 0

    shown, summary = run_night(3)
    assert shown.exit_code == 0
    for result in results_of(latest):
        assert (result["status"] == "known-failure") == ("lanes=2,unroll=4" in result["id"])
    assert "| wrong-lanes-2-unroll-4 |" in summary

    edit(tiny / "kernel.sh", FAULT, ":")
    shown, summary = run_night(4)
    assert shown.exit_code == 1
    for text in (shown.stdout, summary):
        assert re.search(
            r"known failure wrong-lanes-2-unroll-4 passed in (\d+) of \1 targets?\. It can go\.", text
        )

    quarantine.unlink()
    commit_all(tiny)
    assert run_night(5)[0].exit_code == 0
    assert "cells: 7 verified." in cli("history", root=tiny).stdout
    assert "Pass rate" in (latest / "report.html").read_text()
