import json

import pytest

from ck_matrix import Project
from tests.helpers import REPO, edit


def test_the_bundled_matrix_has_the_published_numbers(cli):
    cells = json.loads(cli("cells", "--format", "json", root=REPO).stdout)
    matrix = Project.open(REPO).matrix
    assert len(matrix.ops) == 36
    assert len({cell["op"] for cell in cells}) == 18
    assert len(cells) == 224
    assert len(matrix.weights) == 15
    assert sum(cell["op"] in matrix.weights for cell in cells) == 197
    assert {"op": "fmha", "dtype": "bf16", "layout": None, "gfx": "gfx90a"} in cells


def test_deleting_note_7_turns_streamk_on(cli, bundled):
    assert cli("cells", "--op", "gemm_streamk", "--gfx", "950", root=bundled).exit_code == 2
    notes = bundled / "matrix" / "notes.yaml"
    text = notes.read_text()
    notes.write_text(text[: text.index("  7:")] + text[text.index("  8:") :])
    edit(bundled / "matrix" / "ops.yaml", "[5, 6, 7]", "[5, 6]")
    assert cli("cells", "--op", "gemm_streamk", "--gfx", "950", "--count", root=bundled).stdout == "8\n"
    assert cli("check", "--strict", root=bundled).exit_code == 0


def test_note_9_keeps_only_rowcolquant_off_gfx90a():
    cells = Project.open(REPO).cells({"op": ["gemm_rowcolquant", "gemm_tensor_quant"], "gfx": "90a"})
    assert {cell.op for cell in cells} == {"block_scale_gemm/gemm_tensor_quant"}


def test_a_note_guards_its_limit_against_later_edits(cli, bundled):
    edit(
        bundled / "matrix" / "ops.yaml",
        "[fp16, fp8, bf16, bf8]\n    layout: [rcr]",
        "[fp16]\n    layout: [rcr, rrr]",
    )
    assert "rrr" not in cli("cells", "--op", "gemm_preshuffle", root=bundled).stdout
    assert "note 4" in cli("explain", "gemm_preshuffle", "--layout", "rrr", root=bundled).stdout


@pytest.mark.parametrize("gfx", ["gfx942", "942", "GFX942", "gfx942:sramecc+:xnack-"])
@pytest.mark.parametrize("op", ["block_scale_gemm/gemm_aquant", "GEMM_AQUANT"])
def test_accepted_spellings(cli, op, gfx):
    result = cli("cells", "--op", op, "--gfx", gfx, "--where", "dtype=fp16,fp8", root=REPO)
    assert result.stdout == "block_scale_gemm/gemm_aquant fp8 rcr gfx942\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--gfx", "gfx1100"], "unknown gfx 'gfx1100'; did you mean 'gfx1201'?"),
        (["--where", "gpu=942"], "unknown axis 'gpu'; choose from dtype, gfx, layout, op"),
        (
            ["--op", "fmha", "--layout", "rcr"],
            "no supported cell matches the selection; `ck-matrix explain OP` says why",
        ),
    ],
)
def test_a_bad_or_empty_selection_fails(cli, words, message):
    result = cli("cells", *words, root=REPO)
    assert result.exit_code == 2
    assert result.stderr == f"error: {message}\n"
