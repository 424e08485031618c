"""A value that is `like` another."""

import random

import pytest

from ck_matrix import InputError, Project
from ck_matrix.resolve.cells import standings
from ck_matrix.resolve.jobs import make_jobs
from tests.helpers import add, edit, write_root

LAST_GPU = "      gfx1201: {label: 1201, wave_size: 32, lds_bytes: 65536}\n"


@pytest.fixture
def with_gpu(bundled):
    """The bundled project with one more line, for the GPU `gfx999`."""

    def open_project(details):
        edit(bundled / "matrix/axes.yaml", LAST_GPU, f"{LAST_GPU}      gfx999: {{{details}}}\n")
        return Project.open(bundled)

    return open_project


def cells_on(project, gfx):
    """Whether each cell of the GPU is supported, by its op and its other values."""
    found = {}
    for standing in standings(project.matrix, project.matrix.selector({"gfx": gfx})):
        cell = standing.cell
        found[cell.op, cell.get("dtype"), cell.get("layout")] = standing.supported
    return found


def test_its_cells_start_as_unsupported_wherever_the_other_is_implemented(with_gpu, cli, bundled):
    project = with_gpu("like: 950")
    assert cells_on(project, "gfx999") == dict.fromkeys(cells_on(project, "gfx950"), False)
    assert cli("check", "--strict", root=bundled).exit_code == 0
    explanation = cli("explain", "batched_gemm", "--gfx", "gfx999", root=bundled).stdout
    assert "does not name the op under `supported` yet" in explanation


@pytest.mark.parametrize("original", ["gfx90a", "gfx942", "gfx950", "gfx1201"])
def test_one_line_gives_a_gpu_all_the_targets_of_another(with_gpu, cli, bundled, original):
    project = with_gpu(f"like: {original}, supported: true")
    assert cells_on(project, "gfx999") == cells_on(project, original)
    for backend in project.matrix.backends:
        counts = [list(project.count(backend, {"gfx": gfx}).values()) for gfx in ("gfx999", original)]
        assert counts[0] == counts[1]
    assert cli("check", "--strict", root=bundled).exit_code == 0


def test_only_the_named_ops_are_switched_on(with_gpu):
    cells = cells_on(with_gpu("like: gfx942, supported: [gemm_streamk]"), "gfx999")
    assert {op for (op, _, _), supported in cells.items() if supported} == {"streamk_gemm"}


def test_an_op_that_lists_it_does_not_inherit_the_others_exclusions(with_gpu, bundled):
    ops = bundled / "matrix/ops.yaml"
    edit(
        ops,
        "gfx1201]\n    unsupported: {gfx: gfx1201}\n    notes: [3]",
        "gfx1201, gfx999]\n    unsupported: {gfx: gfx1201}\n    notes: [3]",
    )
    assert cells_on(with_gpu("like: gfx1201"), "gfx999")["gemm_multi_d", "fp16", "rcr"]


def test_what_it_states_wins_over_all_that_it_inherits(with_gpu):
    project = with_gpu("like: gfx950, lds_bytes: 1024, vgprs: 128, supported: true")
    (cell,) = project.cells({"op": "batched_gemm", "gfx": "gfx999"})
    attributes = project.matrix.attributes(cell, "triton")["gfx"]
    assert attributes["lds_bytes"] == 1024
    assert attributes["vgprs"] == 128  # the back end sets this one for gfx950
    assert attributes["wave_size"] == 64
    assert attributes["scaled_mma"] is True


def test_a_row_of_its_own_wins_over_the_others(with_gpu, bundled):
    edit(
        bundled / "matrix/ck/rules.yaml",
        "    gfx950: *cdna_warps",
        "    gfx950: *cdna_warps\n    gfx999: [[2, 2, 1]]",
    )
    targets = with_gpu("like: gfx950, supported: true").targets("ck", {"op": "batched_gemm", "gfx": "gfx999"})
    assert {target.params["warp_m"] for target in targets} == {2}


def test_a_known_failure_is_not_inherited(with_gpu, bundled):
    add(bundled, "known_failures: {old: {backend: ck, cells: {op: fmha, gfx: gfx950}, reason: It hangs.}}")
    project = with_gpu("like: gfx950, supported: true")
    targets = list(project.targets("ck", {"op": "fmha", "dtype": "fp16", "gfx": ["gfx950", "gfx999"]}))
    assert list(make_jobs(project.resolver("ck"), targets).known_failures) == ["ck:fmha:fp16:gfx950"]


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ("like: gfx9500", "like: unknown gfx 'gfx9500'; did you mean 'gfx950'?"),
        ("like: gfx999", "like: gfx999 is itself like another value; name one that is not"),
        ("like: gfx950, supported: [fhma]", "unknown op 'fhma'; did you mean 'fmha'?"),
        ("like: gfx950, supported: {op: fmha}", "supported: expected true, false or names of ops"),
    ],
)
def test_mistakes_are_located(with_gpu, details, message):
    with pytest.raises(InputError) as caught:
        with_gpu(details)
    assert "matrix/axes.yaml:32: " in str(caught.value)
    assert str(caught.value).endswith(message)


def test_with_heirs_on_two_axes_each_cell_stands_as_its_originals(tmp_path):
    rng = random.Random(14)
    names = {"size": ["s", "m", "l"], "kind": ["x", "y", "z"]}

    def some_cells():
        return {
            axis: rng.sample(names[axis], rng.randint(1, 2))
            for axis in rng.sample(list(names), rng.randint(1, 2))
        }

    for _ in range(25):
        originals = {f"new_{axis}": rng.choice(values) for axis, values in names.items()}
        axes = {}
        for axis, values in names.items():
            heir = {f"new_{axis}": {"like": originals[f"new_{axis}"], "supported": True}}
            axes[axis] = {"values": {value: {} for value in values} | heir}
        ops = {"copy": {**names, "unsupported": some_cells(), "notes": [1]}}
        write_root(tmp_path, axes=axes, ops=ops, notes={1: {"text": "A note.", "only": some_cells()}})

        supported = {}
        for standing in standings(Project.open(tmp_path).matrix):
            supported[standing.cell.get("size"), standing.cell.get("kind")] = standing.supported
        assert len(supported) == 16
        for (size, kind), is_supported in supported.items():
            assert is_supported == supported[originals.get(size, size), originals.get(kind, kind)]
