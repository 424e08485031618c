import pytest

from ck_matrix import InputError, Project, RunOptions
from tests.helpers import add, commit_all, edit, git, write_root
from tests.standin.fixtures import ck  # noqa: F401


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
        target.id for target in fresh
    }


def test_a_change_that_affects_nothing_passes(cli, tiny):
    commit_all(tiny)
    result = cli("daily", "--tier", "pr", root=tiny)
    assert result.exit_code == 0
    assert "The plan is empty" in result.stderr


@pytest.fixture
def library(tmp_path):
    """A root inside a larger repository. `a` claims what is common, and `c` reads nothing of it."""
    top = tmp_path / "library"
    files = {
        "tools/generate.py": "",
        "root/a.c": '#include "common/tile.h"',
        "root/b.c": '#include "b.h"',
        "root/b.h": '#include "common/tile.h"',
        "root/c.c": "/* Nothing to make sure of; see NOTES.md. */",
        "root/common/tile.h": "",
        "root/common/deep/util.cu": "",
        "root/common/table.md": "",
        "root/NOTES.md": "The tile is in tile.h.",
        "root/expected.log": "",
        "root/Makefile": "all: $(wildcard common/deep/*.cu)",
    }
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"{text}\n")
    spaces = {op: {"ops": [op], "sources": [f"{op}.c"]} for op in "abc"}
    spaces["a"]["sources"] += ["common", "Makefile"]
    backends = {"command": {"settings": {"run": ["cc", "{op}.c"]}}}
    axes, ops = {"dtype": {"values": ["fp32"]}}, {op: {"dtype": ["fp32"]} for op in "abc"}
    write_root(top / "root", axes=axes, ops=ops, backends=backends, spaces=spaces, irrelevant=["*.ipynb"])
    commit_all(top)
    return top / "root"


def planned_ops(root):
    return "".join(sorted({cell.op for cell in planned(root)[0]}))


def touch_up(path):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write("\n")


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("c.c", "c"),
        ("common/tile.h", "ab"),
        ("common/new.h", "a"),
        ("common/table.md", "a"),
        ("README.md", ""),
        ("notes.ipynb", ""),
        ("build.log", ""),
        ("reports/operation_support_matrix.md", ""),
    ],
)
def test_claimed_and_irrelevant_files(library, name, ops):
    touch_up(library / name)
    assert planned_ops(library) == ops


@pytest.mark.parametrize("name", ["b.h", "new.h", "expected.log", "../tools/generate.py"])
def test_a_file_that_nothing_claims_plans_every_cell_and_is_named(library, name):
    touch_up(library / name)
    assert planned_ops(library) == "abc"
    assert Project.open(library).sample("pr").unplaced_files == (name,)


def test_a_mode_change_and_a_deletion_count(library):
    (library / "c.c").chmod(0o755)
    assert planned_ops(library) == "c"
    (library / "common" / "tile.h").unlink()
    assert planned_ops(library) == "abc"


def test_a_branch_cannot_call_its_own_change_irrelevant(library):
    edit(library / "matrix" / "matrix.yaml", "*.ipynb", "*.h")
    touch_up(library / "b.h")
    assert planned_ops(library) == "abc"


@pytest.mark.parametrize("glob", ["*.h", "**/b.h", "[b].*"])
def test_a_glob_may_start_at_the_top_of_the_root(library, glob):
    edit(library / "matrix" / "matrix.yaml", "- b.c", f"- b.c\n    - '{glob}'")
    commit_all(library.parent)
    (library / "reports" / "runs").mkdir(parents=True)
    (library / "reports" / "runs" / "latest").symlink_to(library.parent)
    touch_up(library / "b.h")
    assert planned_ops(library) == "b"


def test_a_change_is_followed_through_a_link(library):
    (library / "alias.h").symlink_to("common/deep/util.cu")
    (library / "c.c").write_text('#include "alias.h"\n')
    commit_all(library.parent)
    touch_up(library / "common" / "deep" / "util.cu")
    assert planned_ops(library) == "ac"


@pytest.mark.parametrize("name", ["Makefile", "common/deep/util.cu"])
def test_make_reads_its_makefile_and_whatever_that_matches(library, name):
    edit(library / "matrix" / "matrix.yaml", "    - c.c", "    - c.c\n    settings: {build: [make]}")
    commit_all(library.parent)
    touch_up(library / name)
    assert planned_ops(library) == "ac"


def test_a_change_to_a_ck_checkout_plans_every_cell(ck, root):  # noqa: F811
    commit_all(ck.checkout)
    project, settings = Project.open(root), {"ck_root": str(ck.checkout)}
    where = {"op": "gemm_universal", "gfx": "942", "dtype": "fp16"}
    assert project.sample("pr", backend="ck", where=where, settings=settings).targets == ()

    touch_up(ck.checkout / "include" / "ck_tile" / "core.hpp")
    plan = project.sample("pr", backend="ck", where=where, settings=settings)
    assert {target.cell for target in plan.targets} == set(project.cells(where))
    assert plan.unplaced_files == ("include/ck_tile/core.hpp",)
    with pytest.raises(InputError, match="this plan was made without the changes in"):
        project.run(project.sample("pr", backend="ck", where=where), options=RunOptions(settings))
