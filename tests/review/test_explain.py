import re

from tests.helpers import REPO, add


def test_an_op(cli, tiny, monkeypatch):
    monkeypatch.chdir(tiny)
    text = cli("explain", "sum", "--where", "order=forward").stdout
    assert text.startswith(
        "sum (matrix/matrix.yaml:14), weight 0.5\n\n"
        "Supported, 2 cells:\n  {single, double} × forward\n\n"
        "Not supported, 1 cell:\n  half × forward\n    note 1 (matrix/matrix.yaml:27): Half precision overflows.\n\n"
        "Back end command, space loops (matrix/matrix.yaml:47): 34 valid targets of 48 candidates\n"
    )
    assert re.findall(r"(\d+)  ([a-z-]+)  +matrix", text) == [
        ("6", "fits-register"),
        ("8", "unroll-needs-lanes"),
    ]


def test_the_build_options_that_a_cell_needs(cli):
    text = cli("explain", "gemm_universal", "--dtype", "bf8", root=REPO).stdout
    assert "pass '-DGEMM_UNIVERSAL_DATATYPE=fp16;fp8;bf16;bf8' (note 1" in text


def test_a_value_or_an_axis_that_the_op_lacks(cli):
    text = cli("explain", "--op", "fmha", "--dtype", "fp4", "--layout", "rcr", root=REPO).stdout
    assert "Not implemented: fp4. Its dtype list at" in text
    assert "It has no layout axis." in text


def test_an_empty_cell_names_its_rule_and_its_known_gap(cli):
    text = cli("explain", "mx_gemm", "--backend", "ck", root=REPO).stdout
    assert "emptied by mx-needs-gfx950. Known gap: The table claims" in text


def test_an_op_with_no_space(cli, tiny):
    add(tiny, "ops: {o: }")
    assert "Back end command has no space for it" in cli("explain", "o", root=tiny).stdout
    assert "o has no space for the back end command" in cli("explain", "command:o", root=tiny).stderr


def test_a_subject_is_required(cli, tiny):
    assert cli("explain", root=tiny).exit_code == 2


def test_a_target(cli, tiny, monkeypatch):
    monkeypatch.chdir(tiny)
    assert cli("explain", "command:scan:forward:double:lanes=8,unroll=1").stdout.endswith(
        "Rejected by the rule fits-register (matrix/matrix.yaml:38): The lanes must fit one register.\n"
        "  require: lanes * precision.bits <= 256\n"
        "  here:    8 * 64 <= 256\n"
    )
    assert (
        "  when:    unroll > 1\n  here:    2 > 1\n"
        in cli("explain", "command:norm:single:lanes=1,unroll=2").stdout
    )
    assert "lanes=3. It lists 1, 2, 4, 8." in cli("explain", "command:norm:single:lanes=3,unroll=1").stdout
    add(tiny, "known_failures: {k: {when: fused, reason: Rounds twice., link: 'https://example.com/1'}}")
    assert cli("explain", "command:norm:single:fused=true,lanes=2,unroll=2").stdout.endswith(
        "Valid. It runs 1 problem:\n  length=12\n"
        "Known failure k (matrix/extra.yaml:2): Rounds twice. https://example.com/1\n"
    )


def test_tables_keep_their_names(cli):
    point = "epilogue=default,pipeline=mem,scheduler=intrawave,tile_k=64,tile_m=64,tile_n=64,warp_k=1,warp_m=1,warp_n=1"
    text = cli(
        "explain",
        f"ck:batched_gemm:fp16:942:rcr:{point},warp_tile_k=16,warp_tile_m=16,warp_tile_n=16",
        root=REPO,
    ).stdout
    assert "here:    (1, 1, 1) in warp_shapes['gfx942']" in text
