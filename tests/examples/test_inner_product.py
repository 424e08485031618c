import json
from collections import Counter

import pytest

from tests.helpers import edit

WIDTHS = {"fp32": [1, 2, 4], "bf16": [1], "fp16": [1, 2, 4, 8], "int8": [1, 2, 4, 8, 16]}
CELLS = sorted(
    (dtype, f"x{width}", gfx)
    for dtype, widths in WIDTHS.items()
    for width in widths
    for gfx in ("gfx90a", "gfx942", "gfx950", "gfx1201")
)
ON_THE_CPU = ("--set", "device=interpreter", "-j1")


@pytest.fixture
def root(example):
    pytest.importorskip("ml_dtypes")
    return example("inner_product")


def cells_of(records):
    return sorted((record["dtype"], record["width"], record["gfx"]) for record in records)


def test_there_are_thirteen_forms_on_each_gfx(cli, root):
    assert len(CELLS) == 13 * 4
    assert cells_of(json.loads(cli("cells", "--format", "json", root=root).stdout)) == CELLS


def test_every_form_passes(root, smoke):
    exit_code, results = smoke(root, *ON_THE_CPU)
    assert exit_code == 0
    assert cells_of(results) == CELLS
    assert {(one["status"], one["ran_on"], one["verified"]) for one in results} == {
        ("passed", "interpreter", False)
    }
    assert Counter(text for one in results for text in one["differences"]) == {
        "plain arithmetic in place of dot2": 3 * 4,
        "plain arithmetic in place of dot4": 3 * 4,
    }


def outcomes(results):
    """For each cell its status, or the name of the first expectation that it missed."""
    return {
        f"{one['dtype']} {one['width']} {one['gfx']}": (
            one["error"].partition(":")[0] if one["status"] == "build-failed" else one["status"]
        )
        for one in results
    }


def test_a_silent_fall_back_fails(root, smoke):
    edit(root / "kernels/inner_product.py", 'setup.params["lanes"]', "1")
    exit_code, results = smoke(root, *ON_THE_CPU, dtype="fp16,int8", width="x4", gfx="942,1201")
    assert exit_code == 1
    assert outcomes(results) == {
        "fp16 x4 gfx942": "expectation dot2",
        "fp16 x4 gfx1201": "expectation dot2",
        "int8 x4 gfx942": "expectation dot4",
        "int8 x4 gfx1201": "expectation signed-dot4",
    }


def test_a_multiply_that_is_not_fused_fails(root, smoke):
    kernel = root / "kernels/inner_product.py"
    edit(kernel, 'options = {"num_warps"', 'options = {"enable_fp_fusion": False, "num_warps"')
    edit(kernel, "tl.fma(a.to(tl.float32), b.to(tl.float32), total)", "a * b + total")
    _, results = smoke(root, *ON_THE_CPU, dtype="fp32", width="x1", gfx="1201")
    assert outcomes(results) == {"fp32 x1 gfx1201": "expectation fma"}


def test_a_gpu_without_dot_instructions_falls_back_by_declaration(root, smoke):
    edit(root / "matrix/forms.yaml", "dot2: v_dot2_f32_f16, dot4: v_dot4_i32_i8", "dot2: none, dot4: none")
    _, results = smoke(root, *ON_THE_CPU, dtype="fp16,int8", width="x4", gfx="90a")
    assert outcomes(results) == {"fp16 x4 gfx90a": "passed", "int8 x4 gfx90a": "passed"}


@pytest.mark.parametrize(
    ("old", "new", "dtype", "width"),
    [
        ("tl.static_range(STEPS)", "tl.static_range(1)", "int8", "x8"),
        ("element(b, lane, LANES)", "element(b, 1 - lane, LANES)", "fp16", "x2"),
        ("c + rows, inside)", "c + rows, inside).to(tl.bfloat16).to(c.dtype.element_ty)", "bf16", "x1"),
    ],
    ids=["steps dropped", "halves crossed", "accumulator rounded"],
)
def test_wrong_numbers_are_caught(root, smoke, old, new, dtype, width):
    edit(root / "kernels/inner_product.py", old, new)
    _, results = smoke(root, *ON_THE_CPU, dtype=dtype, width=width, gfx="942")
    assert set(outcomes(results).values()) == {"wrong"}
