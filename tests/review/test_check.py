import json

import pytest

from tests.helpers import REPO, add, edit


def findings(cli, root):
    return json.loads(cli("check", "--format", "json", root=root).stdout)


def messages_of(found, check):
    return [finding["message"] for finding in found if finding["check"] == check]


def test_the_bundled_and_the_tiny_root_are_clean(cli, tiny):
    for root in (REPO, tiny):
        result = cli("check", "--strict", root=root)
        assert result.exit_code == 0
        assert result.stdout == ""
        assert result.stderr == "0 errors, 0 warnings.\n"


def test_an_undeclared_gap_names_the_rule_that_made_it(cli, bundled):
    (bundled / "matrix" / "ck" / "known.yaml").unlink()
    assert [finding["message"] for finding in findings(cli, bundled)] == [
        f"{cells} is supported but has no valid ck target: the rule {rule} removes the last"
        for cells, rule in [
            ("block_scale_gemm/gemm_tensor_quant: {fp8, bf8} × rcr × gfx1201", "warp-shape"),
            ("block_scale_gemm/gemm_tensor_quant: {fp8, bf8} × rcr × gfx90a", "warp-tile-shape"),
            ("mx_gemm: {fp8, fp4} × rcr × gfx942", "mx-needs-gfx950"),
            ("fmha: fp8 × gfx90a", "fmha-has-dtype"),
        ]
    ]


CODES = "axes: {t: {codes: {mask: 0x0F, reserved: {OLD: 2}}, values: {a: {code: 1}, b: {code: %s}}}}"


@pytest.mark.parametrize(
    ("text", "severity", "check", "message"),
    [
        ("notes: {2: {text: t}}", "warning", "uncited-note", "no op cites note 2"),
        (
            "notes: {2: {text: t, only: {order: forward}}}",
            "error",
            "never-matches",
            "no op cites the note or is named",
        ),
        (
            "notes: {2: {text: t, unsupported: {op: scan, precision: half}}}",
            "error",
            "never-matches",
            "has these values",
        ),
        (
            "ops: {o: {unsupported: {order: forward}}}",
            "error",
            "never-matches",
            "this constraint of o can never",
        ),
        ("ops: {o: }", "warning", "unweighted-op", "o has no weight, so no daily run tests it"),
        (
            "ops: {o: }",
            "warning",
            "no-space",
            "o is supported, but no space of the back end command lists it",
        ),
        ("rules: {r: {require: true, reason: r}}", "warning", "unused-rule", "no space lists the rule r"),
        (
            "known_gaps: {g: {cells: {op: norm}, reason: r}}",
            "error",
            "stale-exception",
            "norm: single has valid targets",
        ),
        (
            "known_gaps: {g: {cells: {precision: half}, reason: r}}",
            "error",
            "stale-exception",
            "names no supported cell",
        ),
        (
            "known_failures: {k: {when: lanes == 1 and unroll == 2, reason: r}}",
            "error",
            "stale-exception",
            "covers no valid",
        ),
        (
            "accepted_warnings: [{check: weights-sum, reason: r}]",
            "error",
            "stale-exception",
            "weights-sum no longer occurs",
        ),
        (
            CODES % 1 + "\naccepted_warnings: [{check: code-collision, reason: r}]",
            "error",
            "stale-exception",
            "cannot be accepted",
        ),
        (CODES % 1, "error", "code-collision", "the code 0x1 of b is also that of a"),
        (CODES % 2, "error", "reserved-code", "the code 0x2 of b is reserved, as OLD"),
        (CODES % "0x10", "error", "code-outside-mask", "the code 0x10 of b is outside the mask 0xf"),
        (
            "axes: {t: {codes: {mask: 3}, values: [a]}, u: {codes: {}, values: {b: {code: 6}}}}\nops: {o: {t: a, u: b}}",
            "error",
            "code-collision",
            "in o, the codes of t and u share the bits 0x2",
        ),
    ],
)
def test_what_an_addition_brings(cli, tiny, text, severity, check, message):
    add(tiny, text)
    found = [finding for finding in findings(cli, tiny) if finding["severity"] == severity]
    assert message in "\n".join(messages_of(found, check))
    assert cli("check", root=tiny).exit_code == (1 if severity == "error" else 0)
    assert cli("check", "--strict", root=tiny).exit_code == 1


@pytest.mark.parametrize(
    ("old", "new", "check", "message"),
    [
        ("<= 256", "<= 2", "rejects-everything", "the rule fits-register rejects every candidate"),
        (
            "when: unroll > 1",
            "when: unroll > 4",
            "never-matches",
            "the condition of the rule unroll-needs-lanes",
        ),
        ("lanes > 1", "lanes > 1 or precision == 'singel'", "unknown-value", "did you mean 'single'?"),
        (
            "lanes > 1",
            "lanes > 1 or precision in (32, 'half')",
            "unknown-value",
            "the values of an axis are text",
        ),
        (
            "  norm:",
            "  norm:\n    supported: false",
            "idle-weight",
            "norm has a weight but no supported cell",
        ),
    ],
)
def test_what_an_edit_brings(cli, tiny, old, new, check, message):
    edit(tiny / "matrix" / "matrix.yaml", old, new)
    [reported] = messages_of(findings(cli, tiny), check)
    assert message in reported


def test_weights_and_accepting_a_warning(cli, tiny, monkeypatch):
    monkeypatch.chdir(tiny)
    edit(tiny / "sampling" / "op_weights.json", "0.5", "0.75")
    assert (
        cli("check").stdout
        == "sampling/op_weights.json:1: warning: the weights sum to 1.25, not 1; they are normalised [weights-sum]\n"
    )
    add(tiny, "accepted_warnings: [{check: weights-sum, reason: As published.}]")
    assert findings(cli, tiny) == []


def test_annotations_cannot_be_broken_out_of(cli, tiny, monkeypatch):
    monkeypatch.chdir(tiny)
    add(tiny, 'notes: {"a%\\n::error::b": {text: t}}', "x,y.yaml")
    expected = (
        "::warning file=matrix/x%2Cy.yaml,line=2,title=uncited-note::no op cites note a%25%0A::error::b\n"
    )
    assert cli("check", "--format", "github").stdout == expected
    add(tiny, "opps: {}", "x,y.yaml")
    result = cli("check", "--format", "github")
    assert result.exit_code == 2
    assert (
        result.stdout
        == "::error file=matrix/x%2Cy.yaml,line=2,title=invalid::unknown key 'opps'; did you mean 'ops'?\n"
    )


def test_no_review_command_runs_anything_that_the_matrix_names(cli, tiny, tmp_path):
    (tiny / "kernel.sh").write_text(f"touch {tmp_path}/ran")
    (tiny / "k.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit(tiny / "matrix" / "matrix.yaml", "[kernel.sh]", "[kernel.sh, k.py]")
    for words in (
        ["check"],
        ["render"],
        ["diff", tiny, tiny],
        ["explain", "command:norm:single:lanes=1,unroll=1"],
        ["sample"],
    ):
        assert cli(*words, root=tiny).exit_code == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("partial", "count"), [("true", 0), ("false", 12)])
def test_a_partial_back_end_need_not_have_a_space_for_every_op(cli, bundled, partial, count):
    edit(bundled / "matrix/ck/build.yaml", "partial: true", f"partial: {partial}")
    assert len(findings(cli, bundled)) == count
