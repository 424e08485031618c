import random
import re
import shutil
import subprocess

import pytest

from tests.helpers import write_root

FORMAT = {
    "codes": {"prefix": "Lib_FORMAT", "mask": 0x0F, "reserved": {"none": 0}},
    "values": {"wide": {"code": 2}, "narrow": {"code": 1}, "draft": {}},
}
SPEED = {"values": {"careful": {}, "fast": {"code": 0x100}}}
OPS = {"copy": {"kind": ["wide"], "speed": ["fast"]}, "fill": {"kind": ["narrow"]}}


@pytest.fixture
def export(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(axes, ops, *words):
        root = write_root(tmp_path, axes=axes, ops=ops)
        return cli("export", "--format", "c-header", *words, root=root)

    return invoke


def macros_in(header):
    """As a C compiler sees them. Any warning fails, and so does any text outside comments and directives."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")

    def preprocess(text, option):
        command = ["cc", "-std=c11", "-Wall", "-Werror", "-E", option, "-xc", "-"]
        return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout.decode()

    text = header.replace("#pragma once", "", 1)
    assert not preprocess(text, "-P").strip()
    added = set(preprocess(text, "-dM").splitlines()) - set(preprocess("", "-dM").splitlines())
    return {line.split()[1]: int(line.split()[2], 0) for line in added}


def test_the_whole_header(export):
    done = export({"kind": FORMAT, "order": {"values": ["up"]}, "speed": SPEED}, OPS)
    assert done.exit_code == 0
    assert done.stdout == (
        "/* Written by `ck-matrix export --format c-header`. Make changes in matrix/.\n"
        " * Programs rely on these numbers, so none may change or go. */\n"
        "\n"
        "#pragma once\n"
        "\n"
        "/* kind, an axis of copy, fill */\n"
        "#define Lib_FORMAT_MASK 0x0F\n"
        "#define Lib_FORMAT_NONE 0x00 /* reserved */\n"
        "#define Lib_FORMAT_NARROW 0x01\n"
        "#define Lib_FORMAT_WIDE 0x02\n"
        "\n"
        "/* speed, an axis of copy */\n"
        "#define SPEED_FAST 0x0100\n"
    )


def test_a_filter_on_ops_keeps_their_axes_whole(export):
    done = export({"kind": FORMAT, "speed": SPEED}, OPS, "--op", "fill")
    assert macros_in(done.stdout) == {
        "Lib_FORMAT_MASK": 15,
        "Lib_FORMAT_NONE": 0,
        "Lib_FORMAT_NARROW": 1,
        "Lib_FORMAT_WIDE": 2,
    }


def test_an_axis_that_no_op_has_keeps_its_codes(export):
    done = export({"kind": FORMAT, "speed": SPEED}, {"fill": OPS["fill"]})
    assert done.stdout.endswith("\n/* speed */\n#define SPEED_FAST 0x0100\n")


def test_a_filter_on_values_is_refused(export):
    done = export({"kind": FORMAT, "speed": SPEED}, OPS, "--where", "kind=wide")
    assert done.exit_code == 2
    assert done.stdout == ""
    assert done.stderr == "error: a C header holds whole axes, so it takes no plan and no filter but --op\n"


def test_a_plan_is_refused(tiny, cli, tmp_path):
    cli("sample", "--tier", "smoke", "--out", tmp_path / "plan.json", root=tiny)
    done = cli("export", tmp_path / "plan.json", "--format", "c-header", root=tiny)
    assert done.stderr == "error: a C header holds whole axes, so it takes no plan and no filter but --op\n"


def test_a_matrix_without_codes_is_refused(tiny, cli):
    done = cli("export", "--format", "c-header", root=tiny)
    assert done.exit_code == 2
    assert done.stderr == "error: no axis has codes to export; give an axis `codes` and its values a `code`\n"


@pytest.mark.parametrize(
    ("prefix", "value", "name"),
    [
        ("P", "e4m3-fn", "P_E4M3-FN"),
        ("P", "groß", "P_groß"),
        ("P", "a\n#include <x>", "P_A\n#INCLUDE <X>"),
        ("8BIT", "a", "8BIT_A"),
        ("P(x)", "a", "P(x)_A"),
    ],
)
def test_a_name_must_be_a_c_identifier(export, tmp_path, prefix, value, name):
    axes = {"kind": {"codes": {"prefix": prefix}, "values": {value: {"code": 1}}}}
    done = export(axes, {"copy": {"kind": [value]}}, "--out", tmp_path / "codes.h")
    assert done.exit_code == 2
    assert done.stderr.startswith("error: matrix/matrix.yaml:7: ")
    assert done.stderr.endswith(
        f": the value {value!r} of kind would be named {name!r}, which is not a C identifier\n"
    )
    assert not (tmp_path / "codes.h").exists()


def test_every_collision_of_names_is_reported(export):
    axes = {
        "kind": {
            "codes": {"prefix": "P", "mask": 15, "reserved": {"END": 9}},
            "values": {"mask": {"code": 1}, "end": {"code": 2}, "x_fast": {"code": 3}},
        },
        "speed": SPEED | {"codes": {"prefix": "P_X"}},
    }
    done = export(axes, {"copy": {"kind": ["mask"], "speed": ["fast"]}})
    assert done.exit_code == 2
    assert done.stderr.splitlines() == [
        "error: matrix/matrix.yaml:10: axes.kind.values.mask: the value 'mask' of kind would be named "
        "'P_MASK', as is the mask of kind (matrix/matrix.yaml:5)",
        "error: matrix/matrix.yaml:5: axes.kind.codes: the reserved name 'END' of kind would be named "
        "'P_END', as is the value 'end' of kind (matrix/matrix.yaml:12)",
        "error: matrix/matrix.yaml:19: axes.speed.values.fast: the value 'fast' of speed would be named "
        "'P_X_FAST', as is the value 'x_fast' of kind (matrix/matrix.yaml:14)",
    ]


def test_codes_that_check_rejects_are_not_written(export):
    speed = {"codes": {"prefix": "SPEED"}, "values": {"fast": {"code": 8}, "quick": {"code": 8}}}
    done = export({"kind": FORMAT, "speed": speed}, OPS)
    assert done.exit_code == 2
    assert done.stdout == ""
    assert [line.split(": ", 3)[3] for line in done.stderr.splitlines()] == [
        "the code 0x8 of quick is also that of fast",
        "in copy, the codes of kind and speed share the bits 0x8",
    ]


def test_no_name_of_an_op_leaves_its_comment(export):
    chance = random.Random(0)
    pieces = ["*/", "/*", "*", "/", "\\\n", "??/\n", "\n#define X 1\n", "\r", "\u202e", "é", " int x; "]
    names = {f"op{number}{''.join(chance.choices(pieces, k=4))}end" for number in range(200)}
    done = export({"speed": SPEED}, {name: {"speed": ["fast"]} for name in sorted(names)})
    assert len(re.findall(r"op\d+", done.stdout)) == 200
    assert macros_in(done.stdout) == {"SPEED_FAST": 0x100}


def test_codes_of_any_width_arrive(export):
    chance = random.Random(0)
    codes = {f"v{bits}": 1 << bits | chance.getrandbits(bits) for bits in range(59)}
    axes = {"kind": {"values": {name: {"code": code} for name, code in codes.items()}}}
    done = export(axes, {"copy": {"kind": ["v0"]}})
    assert macros_in(done.stdout) == {f"KIND_{name.upper()}": code for name, code in codes.items()}
