import pytest

from ck_matrix import Project
from tests.helpers import add, commit_all, edit, git


@pytest.fixture
def root(bundled):
    commit_all(bundled)
    return bundled


def planned(root, backend=None):
    plan = Project.open(root).sample("pr", since="main", backend=backend)
    return {target.cell for target in plan.targets}, set(plan.reasons.values())


def cells(root, **where):
    return set(Project.open(root).cells(where))


def test_a_kernel_file_plans_exactly_the_cells_that_use_it(root):
    assert planned(root) == (set(), set())
    spaces = Project.open(root).matrix.spaces
    [source] = spaces["triton", "fmha"].sources
    with (root / source).open("a") as file:
        file.write("# edited\n")
    assert planned(root) == (cells(root, op="fmha"), {f"changed: {source}"})
    assert planned(root, "ck") == (set(), set())


def test_an_imported_file_plans_the_cells_of_its_importers(tiny):
    for name, text in [("a.py", "import shared"), ("b.py", "import a"), ("c.py", ""), ("shared.py", "")]:
        (tiny / name).write_text(text)
    spaces = ", ".join(f"{name}: {{ops: {name}, sources: {name}.py}}" for name in "abc")
    add(tiny, f"ops: {{a: , b: , c: }}\nspaces: {{{spaces}}}")
    commit_all(tiny)
    (tiny / "shared.py").write_text("x = 1")
    assert planned(tiny) == (cells(tiny, op=["a", "b"]), {"changed: shared.py"})


def test_a_rule_plans_exactly_the_cells_that_obey_it(root):
    rules = root / "matrix" / "ck" / "rules.yaml"
    edit(rules, "A K step holds", "Each K step holds")
    assert planned(root, "ck")[0] == set()
    edit(rules, "tile_k % group_size_k == 0 and", "tile_k == group_size_k and")
    assert planned(root, "ck") == (
        cells(root, op=["gemm_aquant", "gemm_bquant", "gemm_abquant"]),
        {"changed: rule whole-groups"},
    )
    assert planned(root)[0] == set()


def test_one_gpus_data_plans_that_gpus_cells(root):
    edit(root / "matrix" / "axes.yaml", "163840", "131072")
    assert planned(root)[0] == cells(root, gfx="950")
    git(root, "checkout", ".")
    edit(root / "matrix" / "ck" / "rules.yaml", "1: [[16, 16, 16]]", "1: [[16, 16, 32]]")
    assert planned(root, "ck")[0] == cells(
        root, gfx="1201", dtype=["fp8", "bf8"], op=["gemm_universal", "grouped_gemm"]
    )


def test_notes_plan_the_cells_that_they_turn_on_or_give_options(root):
    edit(root / "matrix" / "notes.yaml", "{gfx: [gfx950, gfx1201]}", "{gfx: gfx1201}")
    edit(root / "matrix" / "notes.yaml", "fp16;fp8;bf16;bf8", "bf16;bf8")
    expected = cells(root, op="streamk_gemm", gfx="950") | cells(
        root, op="gemm_universal", dtype=["bf16", "bf8"]
    )
    assert planned(root) == (expected, {"new target; no longer kept off by note 7", "changed: note 1"})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<= 256", "<= 512"),
        ("unroll: [1, 2, 4]", "unroll: [1, 2, 3, 4]"),
        ("unroll: [1, 2, 4]", "unroll: [1, 2, 4]\n      added: {values: [0, 1], default: 0}"),
    ],
)
def test_new_targets_come_first(tiny, old, new):
    before = set(Project.open(tiny).targets())
    commit_all(tiny)
    edit(tiny / "matrix" / "matrix.yaml", old, new)
    fresh = set(Project.open(tiny).targets()) - before
    plan = Project.open(tiny).sample("pr", budget=1000)
    assert set(plan.targets[: len(fresh)]) == fresh != set()
    assert {name for name, why in plan.reasons.items() if why.startswith("new target")} == {
        own.id for own in fresh
    }


def test_a_change_that_affects_nothing_passes(cli, tiny):
    commit_all(tiny)
    result = cli("daily", "--tier", "pr", root=tiny)
    assert (result.exit_code, "The plan is empty" in result.stderr) == (0, True)
