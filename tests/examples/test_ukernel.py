import re
import shutil
import subprocess
from collections import Counter

import pytest

from tests.helpers import REPO, edit

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

HEADER = "kernels/exported_bits.h"


def field(prefix, names, shift=0):
    """One byte of the flags, whose codes count up from NONE. A dash is a code with no name."""
    codes = {name: code for code, name in enumerate(["NONE", *names.split()]) if name != "-"} | {"MASK": 255}
    return {f"{prefix}_{name}": code << shift for name, code in codes.items()}


IREE_CODES = {
    f"IREE_UK_FLAG_{name}": code
    for name, code in {
        **field(
            "MMT4D_TYPE",
            "F32F32F32 S8S8S32 F16F16F32 F16F16F16 BF16BF16F32 BF16BF16BF16 S16S16S32 S16U4S32 END",
        ),
        "MMT4D_ACCUMULATE": 256,
        "MMT4D_SKIP_INTERMEDIATE_ROUNDINGS": 1024,
        **field("PACK_TYPE", "F32F32 I8I8 I32I32 F16F16 BF16BF16"),
        "PACK_TRANSPOSE_INNER": 256,
        "PACK_TRANSPOSE_OUTER": 512,
        **field("UNPACK_TYPE", "F32F32 - I32I32 F16F16 BF16BF16"),
        "UNPACK_TRANSPOSE_INNER": 256,
        "UNPACK_TRANSPOSE_OUTER": 512,
        **field("QUERY_TILE_SIZES_OPERAND_ROLE", "LHS RHS RESULT"),
        **field(
            "QUERY_TILE_SIZES_OPERATION",
            "MATMUL_F32F32F32 MATMUL_I8I8I32 MATMUL_F16F16F32 MATMUL_F16F16F16 MATMUL_BF16BF16F32 "
            "MATMUL_BF16BF16BF16",
            shift=8,
        ),
    }.items()
}


@pytest.fixture
def root(example):
    return example("ukernel")


def test_a_c_program_confirms_every_code(cli, root, tmp_path):
    assert cli("export", "--format", "c-header", "--out", tmp_path / "codes.h", root=root).exit_code == 0
    prints = "".join(f'printf("{name} %d\\n", {name});\n' for name in IREE_CODES)
    (tmp_path / "main.c").write_text(
        f'#include <stdio.h>\n#include "codes.h"\nint main(void) {{\n{prints}}}\n'
    )
    subprocess.run(["cc", "-std=c11", "-Wall", "-pedantic", "-Werror", "main.c"], cwd=tmp_path, check=True)
    lines = subprocess.check_output([tmp_path / "a.out"], text=True).splitlines()
    assert {name: int(code) for name, code in map(str.split, lines)} == IREE_CODES
    defined = set(re.findall(r"#define (\w+)", (tmp_path / "codes.h").read_text()))
    assert defined - set(IREE_CODES) == {"IREE_UK_FLAG_UNPACK_TYPE_RESERVED_I8I8"}


def test_those_codes_are_the_published_ones(reference):
    text = (reference / "brief" / "ukernel_exported_bits.txt").read_text()
    assert {name: int(code, 16) for name, code in re.findall(r"#define (\w+) (\w+)", text)} == IREE_CODES


def test_the_committed_header_is_current(cli):
    root = REPO / "examples" / "ukernel"
    assert cli("export", "--format", "c-header", root=root).stdout == (root / HEADER).read_text()


def test_every_cell_passes(root, smoke):
    exit_code, results = smoke(root)
    assert exit_code == 0
    assert {(one["status"], one["ran_on"]) for one in results} == {("passed", "host")}
    assert Counter(one["op"] for one in results) == {
        "mmt4d": 8 * 2 * 2,
        "pack": 5 * 2 * 2,
        "unpack": 4 * 2 * 2,
        "query_tile_sizes": 3 * 6,
    }


def mmt4d(types, output="accumulate", rounding="round_each_step"):
    return {"mmt4d_type": types, "mmt4d_output": output, "mmt4d_rounding": rounding}


FAULTS = {
    "accumulate ignored": (
        "mmt4d.c",
        "flags & IREE_UK_FLAG_MMT4D_ACCUMULATE",
        "0",
        mmt4d("f32f32f32"),
    ),
    "roundings always skipped": ("mmt4d.c", "? F32 : type.out", "? F32 : F32", mmt4d("f16f16f16")),
    "roundings never skipped": (
        "mmt4d.c",
        "? F32 : type.out",
        "? type.out : type.out",
        mmt4d("bf16bf16bf16", rounding="skip_intermediate_roundings"),
    ),
    "bf16 truncated": ("elements.h", " + 0x7FFF + (wide >> 16 & 1)", "", mmt4d("bf16bf16bf16")),
    "nibbles swapped": ("elements.h", "index % 2 * 4", "4 - index % 2 * 4", mmt4d("s16u4s32")),
    "padding not written": (
        "pack.c",
        "row < tiles.down * TILE_ROWS",
        "row < rows",
        {"pack_type": "i8i8", "pack_inner": "keep_inner", "pack_outer": "keep_outer"},
    ),
    "writes past the end": (
        "pack.c",
        "row = 0; row < rows;",
        "row = 0; row <= rows;",
        {"unpack_type": "f16f16", "unpack_inner": "transpose_inner", "unpack_outer": "keep_outer"},
    ),
    "tile transposed": (
        "query_tile_sizes.c",
        "tile[0] = m0, tile[1] = n0",
        "tile[0] = n0, tile[1] = m0",
        {"role": "result", "operation": "matmul_i8i8i32"},
    ),
}


@pytest.mark.parametrize(("file", "old", "new", "where"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(root, smoke, file, old, new, where):
    edit(root / "kernels" / file, old, new)
    exit_code, results = smoke(root, "-j1", **where)
    assert (exit_code, {one["status"] for one in results}) == (1, {"wrong"})


def test_a_stale_header_fails_the_run_until_it_is_exported_again(cli, root, smoke):
    where = {"role": "result", "operation": "matmul_f32f32f32"}
    edit(root / "matrix/axes.yaml", "result: {code: 0x03}", "result: {code: 0x04}")
    _, [result] = smoke(root, **where)
    assert (result["status"], result["error"]) == ("wrong", "mismatch: the kernel does not know these flags")
    cli("export", "--format", "c-header", "--out", root / HEADER, root=root)
    _, [result] = smoke(root, **where)
    assert (result["status"], result["cached"]) == ("passed", False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0x02", "0x01", "the code 0x1 of s8s8s32 is also that of f32f32f32"),
        ("0x02", "0x202", "the code 0x202 of s8s8s32 is outside the mask 0xff"),
        ("0x02", "0x09", "the code 0x9 of s8s8s32 is reserved, as END"),
        ("0x100", "0x80", "in mmt4d, the codes of mmt4d_type and mmt4d_output share the bits 0x80"),
    ],
)
def test_check_rejects_a_bad_code(cli, root, old, new, message):
    edit(root / "matrix/axes.yaml", f"code: {old}", f"code: {new}")
    done = cli("check", root=root)
    assert done.exit_code == 1
    assert f": error: {message} [" in done.stdout


def test_diff_calls_a_changed_code_breaking(cli, root):
    edit(root / "matrix/axes.yaml", "result: {code: 0x03}", "result: {code: 0x04}")
    done = cli("diff", REPO / "examples" / "ukernel", root, root=root)
    assert done.exit_code == 1
    assert "breaking" in done.stdout.lower()
