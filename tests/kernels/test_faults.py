"""Faults planted in each op's own maths must show under the default tolerances."""

import pytest

from tests.kernels.workshop import build, cells, find, interpret, needs_triton, short_name, with_edit

pytestmark = needs_triton

DROPPED_STEP = "tiles.py", "range(k_begin // T.k, tl.cdiv", "range(k_begin // T.k + 1, tl.cdiv"
SWAPPED_STRIDE = (
    "tiles.py",
    "(row * matrix.row_stride + column * matrix.column_stride)",
    "(row * matrix.column_stride + column * matrix.row_stride)",
)
LOST_ROW_SCALE = "output_scale_gemm.py", "total * of_rows[:, None] * of_columns", "total * of_columns"
CROSSED_SCALES = "output_scale_gemm.py", "[:, None] * of_columns[None, :]", "[None, :] * of_columns[:, None]"
FIRST_COLUMN_SCALES = "output_scale_gemm.py", "factors[1], columns,", "factors[1], columns - column,"
LOST_TENSOR_SCALE = "output_scale_gemm.py", "tl.load(factors[0]) * tl.load(factors[1])", "tl.load(factors[0])"
ADDED_TENSOR_SCALES = "output_scale_gemm.py", "(factors[0]) * tl.load(", "(factors[0]) + tl.load("
DIVIDED_BY_SCALES = "output_scale_gemm.py", "total * (tl.load", "total / (tl.load"
FIRST_GROUPS_SCALE = "grouped_gemm.py", "tl.load(entry + 13)", "tl.load(table + 13)"
STUCK_GROUP = "block_scale_gemm.py", "group = k // GROUP_K", "group = 0 * k"
LOST_A_SCALE = "block_scale_gemm.py", "if operands[2] is not None:", "if False:"
LOST_B_SCALE = "block_scale_gemm.py", "if operands[3] is not None:", "if False:"
ONE_ROWS_SCALE = "block_scale_gemm.py", "rows * a_scales.row_stride", "rows // 2 * 2 * a_scales.row_stride"
FIRST_COLUMNS_SCALE = "block_scale_gemm.py", "columns // operands[4]", "(columns - column) // operands[4]"
MX_FAULTS = [
    ("mx_gemm.py", "operands[2], row, k // BLOCK", "operands[2], row, 0"),
    ("mx_gemm.py", "operands[3], column, k // BLOCK", "operands[3], 0, k // BLOCK"),
    DROPPED_STEP,
]
ATTENTION_FAULTS = [
    ("fmha.py", "total * fade[:, None]", "total"),
    ("fmha.py", "weight_sum * fade + ", "weight_sum + "),
    ("fmha.py", "(scale * LOG2_E)", "scale"),
    ("fmha.py", "positions <= row", "positions - 1 <= row"),
    ("fmha.py", "lengths + tl.program_id(2)", "lengths"),
]

# For an op and some values of a target: the file, the right text and the wrong text of each fault.
FAULTS = [
    *[
        ("gemm_universal", {"dtype": dtype}, [DROPPED_STEP, SWAPPED_STRIDE])
        for dtype in ("bf16", "fp8", "bf8")
    ],
    (
        "gemm_universal",
        {"k_splits": 2, "group_m": 4, "schedule": "persistent"},
        [
            ("gemm_universal.py", "range(splits)", "range(splits - 1)"),
            ("gemm_universal.py", "tl.minimum(k_begin + share, a.columns)", "a.columns"),
            ("tiles.py", "place // height", "place // T.group_m"),
            ("tiles.py", "if T.persistent else 1", "if False else 1"),
        ],
    ),
    (
        "gemm_multi_d",
        {"combine": "add"},
        [
            ("gemm_multi_d.py", "total + first + second", "total + first"),
            ("gemm_multi_d.py", "load_tile(d1, row, column", "load_tile(d1, 0, column"),
        ],
    ),
    ("gemm_multi_d", {"combine": "multiply"}, [("gemm_multi_d.py", "first * second", "first * first")]),
    (
        "gemm_multi_abd",
        {},
        [
            ("gemm_multi_abd.py", "+ load_a(a1", "- load_a(a1"),
            ("gemm_multi_abd.py", "load_b(b1", "load_b(b0"),
            ("gemm_multi_abd.py", "load_tile(d1", "load_tile(d0"),
        ],
    ),
    *[
        (
            "gemm_preshuffle",
            {"dtype": dtype},
            [
                ("gemm_preshuffle.py", "along % SIDE * SIDE", "along % SIDE"),
                ("gemm_preshuffle.py", "down // SIDE * b.row_stride + down % SIDE", "down"),
                ("gemm_preshuffle.py", "k // SIDE * b.row_stride", "k"),
            ],
        )
        for dtype in ("fp16", "fp8")
    ],
    (
        "batched_gemm",
        {},
        [("batched_gemm.py", f"member * batch_strides[{operand}]", "member * 0") for operand in range(3)],
    ),
    (
        "batched_contraction",
        {},
        [
            ("batched_contraction.py", "rows // tensor.inner_rows * strides[1]", "0"),
            ("batched_contraction.py", "columns // tensor.inner_columns * strides[3]", "0"),
            ("batched_contraction.py", "depth[:, None]", "(depth ^ 1)[:, None]"),
        ],
    ),
    (
        "streamk_gemm",
        {"dtype": "fp8", "fix_up": "reduction"},
        [
            ("streamk_gemm.py", "range(first + 1, last + 1)", "range(first + 1, last)"),
            ("streamk_gemm.py", "(first == 0).to", "(first != 0).to"),
            ("streamk_gemm.py", "first * T.k, last * T.k", "0, last * T.k"),
        ],
    ),
    (
        "streamk_gemm",
        {"fix_up": "atomic"},
        [("streamk_gemm.py", "tl.atomic_add(", "(lambda slot, total, sem: tl.store(slot, total))(")],
    ),
    ("gemm_aquant", {"dtype": "fp8"}, [LOST_A_SCALE, STUCK_GROUP, ONE_ROWS_SCALE]),
    ("gemm_bquant", {"dtype": "bf8"}, [LOST_B_SCALE, STUCK_GROUP, FIRST_COLUMNS_SCALE]),
    ("gemm_abquant", {"scale_width": 128}, [LOST_A_SCALE, LOST_B_SCALE, STUCK_GROUP, FIRST_COLUMNS_SCALE]),
    ("gemm_rowcolquant", {"dtype": "fp8"}, [LOST_ROW_SCALE, CROSSED_SCALES, FIRST_COLUMN_SCALES]),
    ("gemm_tensor_quant", {"dtype": "bf8"}, [LOST_TENSOR_SCALE, ADDED_TENSOR_SCALES, DIVIDED_BY_SCALES]),
    (
        "grouped_gemm",
        {"dtype": "fp8", "schedule": "persistent"},
        [
            ("grouped_gemm.py", "_read_matrix(entry + 4", "_read_matrix(table + 4"),
            ("grouped_gemm.py", "tile -= tiles", "tile -= tiles - 1"),
            ("grouped_gemm.py", "range(groups if", "range(groups - 1 if"),
        ],
    ),
    ("grouped_gemm_rowcolquant", {"dtype": "bf8"}, [LOST_ROW_SCALE, CROSSED_SCALES, FIRST_GROUPS_SCALE]),
    (
        "grouped_gemm_tensorquant",
        {"dtype": "fp8"},
        [LOST_TENSOR_SCALE, DIVIDED_BY_SCALES, FIRST_GROUPS_SCALE],
    ),
    *[("mx_gemm", {"dtype": dtype, "gfx": "gfx950"}, MX_FAULTS) for dtype in ("fp4", "fp8")],
    (
        "mx_gemm",
        {"dtype": "fp4", "gfx": "gfx942"},
        [
            ("mx_gemm.py", "(bits & 8) << 12 | ", ""),
            ("mx_gemm.py", "(bits & 7) << 9", "(bits & 6) << 9"),
            ("mx_gemm.py", "b >> shift", "b >> (4 - shift)"),
        ],
    ),
    (
        "mx_gemm",
        {"dtype": "fp8", "gfx": "gfx942"},
        [
            ("mx_gemm.py", "(bits & 127) << 7", "(bits & 126) << 7"),
            ("mx_gemm.py", "blocks * factors[:, :, None]", "blocks"),
        ],
    ),
    (
        "multi_reduce2d",
        {"blocks_per_row": 2},
        [
            ("multi_reduce2d.py", "values * values", "tl.abs(values)"),
            ("multi_reduce2d.py", "slices * across, BLOCKS", "slices * across - 1, BLOCKS"),
            ("multi_reduce2d.py", "step // across * slice_stride", "step * 0"),
            (
                "multi_reduce2d.py",
                "total += values",
                "total = (total + values).to(tl.float16).to(tl.float32)",
            ),
        ],
    ),
    *[("fmha", {"dtype": dtype, "causal": True}, ATTENTION_FAULTS) for dtype in ("fp16", "fp8")],
]


def test_every_op_has_three_faults():
    for op in {short_name(cell) for cell in cells()}:
        planted = set()
        for name, _, faults in FAULTS:
            if name == op:
                planted.update(faults)
        assert len(planted) >= 3, op


@pytest.mark.parametrize(("op", "values", "faults"), FAULTS, ids=[op for op, *_ in FAULTS])
def test_planted_faults_are_wrong(tmp_path, op, values, faults):
    job = find(op, **values)
    assert next(interpret(job)).status == "passed"
    for number, fault in enumerate(faults):
        verdict = next(interpret(job, with_edit(tmp_path / str(number), *fault)))
        assert verdict.status == "wrong", (fault, verdict.error)


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("< matrix.rows - row", "<= matrix.rows - row", "read past the end of a"),
        ("rounded, _inside(matrix, row,", "rounded, _inside(matrix, row - 1,", "wrote past the end of c"),
    ],
)
def test_an_access_beyond_the_edge_is_wrong(tmp_path, old, new, error):
    job = find("gemm_universal", layout="rcr", padding="element")
    verdict = next(interpret(job, with_edit(tmp_path, "tiles.py", old, new)))
    assert verdict.status == "wrong"
    assert verdict.error.startswith(error)


@pytest.mark.parametrize(
    ("values", "expectation"),
    [({"dtype": "fp8", "gfx": "gfx942"}, "native-fp8"), ({"dtype": "bf8", "gfx": "gfx1201"}, "native-bf8")],
)
def test_a_detour_through_fp16_is_found_in_the_binary(tmp_path, values, expectation):
    product = "load_a(operands[0], row, k, T), load_b(operands[1], k, column, T), total"
    detour = product.replace("T),", "T).to(tl.float16),")
    job, root = find("gemm_universal", **values), with_edit(tmp_path, "tiles.py", product, detour)
    assert next(interpret(job, root)).status == "passed"
    assert build(job, root)[1].startswith(f"expectation {expectation}: ")


def test_scalar_arithmetic_is_found_in_the_binary(tmp_path):
    old = "tl.dot(load_a(operands[0], row, k, T), load_b(operands[1], k, column, T), total)"
    new = "total + tl.sum(load_a(operands[0], row, k, T)[:, None] * load_b(operands[1], k, column, T).T[None], 2)"
    built, fault = build(
        find("gemm_universal", dtype="fp16", gfx="gfx90a", num_warps=4),
        with_edit(tmp_path, "tiles.py", old, new),
    )
    assert built.facts["instruction"] is None
    assert fault.startswith("expectation ")
    assert "mfma-16" in fault
