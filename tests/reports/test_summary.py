"""`summary.md` and the terminal's report."""

import dataclasses
import random
import string

from markdown_it import MarkdownIt

from ck_matrix import Project, Result
from ck_matrix.api.history import history_path
from ck_matrix.api.reporting import report
from ck_matrix.reports.terminal import terminal_report
from tests.helpers import add, edit
from tests.history.nights import failing_where, passing, results_for, with_devices, wrong


def reports(project, number, judge):
    plan, folder = project.sample(budget=10_000), project.root / "out"
    findings = report(
        project.resolver(), plan, results_for(plan, number, judge), folder, history_path(project)
    )
    return (folder / "summary.md").read_text(), terminal_report(findings)


def section(summary, heading):
    return summary.partition(f"## {heading}\n\n")[2].partition("\n\n## ")[0]


def test_new_old_and_mended_failures_are_told_apart_though_their_message_is_one(tiny):
    project, narrow = Project.open(tiny), failing_where(lanes=1)

    def both(target):
        return result if (result := narrow(target)).failed else failing_where(unroll=4, fused=True)(target)

    summary, _ = reports(project, 0, narrow)
    assert "- **14 wrong:** all 14 have lanes=1; none of 108 passes has\n  - `mismatch`\n" in summary
    assert "## New" not in summary

    summary, terminal = reports(project, 1, both)
    assert "- **18 wrong, new:** all 18 have fused=true and unroll=4;" in summary
    assert "- **14 wrong, since 2026-01-01 (commit0):** all 14 have lanes=1;" in summary
    assert (
        section(summary, "New since 2026-01-01 (commit0)") == "- New failure in 18 targets: wrong: mismatch"
    )
    assert "14 wrong [since 2026-01-01 (commit0)]: all 14 have lanes=1;" in terminal

    summary, _ = reports(project, 2, narrow)
    assert section(summary, "New since 2026-01-02 (commit1)") == (
        "- Mended in 18 targets, after failing since 2026-01-02 (commit1): wrong: mismatch"
    )
    assert section(reports(project, 3, narrow)[0], "New since 2026-01-03 (commit2)") == "- Nothing."


def test_advice_on_a_quarantine_says_what_the_passes_prove(tiny):
    add(
        tiny,
        "known_failures: {"
        + ", ".join(f"l{n}: {{when: lanes == {n}, reason: R}}" for n in (1, 2, 4, 8))
        + "}",
    )

    def judge(target):
        lanes = target.params["lanes"]
        fails = lanes == 8 or (lanes == 2 and target.params["fused"])
        status, place = (
            "known-failure" if fails else "unexpected-pass",
            "interpreter" if lanes == 4 else "card",
        )
        return Result(target, status, place, lanes != 4 and not fails, known_failure=f"l{lanes}")

    assert section(reports(with_devices(tiny), 0, judge)[0], "New").splitlines() == [
        "- The known failure l1 passed in 14 of 14 targets. It can go.",
        "- The known failure l2 passed in 21 of 42 targets. Narrow its condition.",
        "- The known failure l4 passed in 42 of 42 targets. "
        "It can go, unless it needs the real device: these ran on interpreter.",
    ]


def test_a_tools_output_stays_text(tiny):
    project, error = Project.open(tiny), "<script>x</script> `a` **b** [c](d) | \x1b[31m\x00"
    reports(project, 0, passing)
    for number, judge in enumerate([lambda target: wrong(target, error), passing], 1):
        summary, terminal = reports(project, number, judge)
        page = MarkdownIt().render(summary)
        assert "&lt;script&gt;x&lt;/script&gt; `a` **b** [c](d) |" in page
        assert "<script>" not in page
        assert not {"\x1b", "\x00"} & set(summary + terminal)


def test_the_reports_stay_short_when_each_of_a_thousand_failures_has_its_own_message(tiny):
    edit(tiny / "matrix" / "matrix.yaml", "      unroll:", "      depth: {min: 1, max: 16}\n      unroll:")
    project, draw = Project.open(tiny), random.Random(0)

    def judge(target):
        error = "".join(draw.choices(string.ascii_letters, k=500))
        return (
            wrong(target, error)
            if target.params["fused"]
            else dataclasses.replace(passing(target, latency_ms=1.0), flaky=True)
        )

    reports(project, 0, passing)
    summary, terminal = reports(project, 1, judge)
    assert "- **976 wrong, new:** all 976 have fused=true; none of 976 passes has" in summary
    assert "  - the message takes 976 forms\n" in summary
    assert "junit.xml has the commands for the other 973 failures." in terminal
    assert len(summary) < 60_000
    assert len(terminal.splitlines()) < 40
