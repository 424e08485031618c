"""The `pr` tier with recorded builds and code paths: sharp where it knows, and broad where it does not."""

import shutil
from collections import Counter

import pytest

from ck_matrix import InputError, Project, RunOptions
from tests.helpers import add, commit_all, edit, git, write_root

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

FILES = {
    ".gitignore": "reports/\n",
    "gemm.c": '#include "all.h"\n#define INSTANCE(name, loop, n) int name(int x) { return loop(x) + n; }\n'
    '#include "list"\n',
    "scan.c": '#include "carry.h"\n#if TILE == 99\n#include "rare.h"\n#endif\n',
    "include/all.h": '#include "fast.h"\n#include "slow.h"\n',
    "include/fast.h": "static inline __attribute__((always_inline)) int fast(int x) { return x * x * 7; }\n",
    "include/slow.h": "static inline __attribute__((always_inline)) int slow(int x) { return 999 / x; }\n",
    "include/carry.h": "",
    "include/rare.h": "",
    "include/unused.h": "",
    "check.sh": "",
}
COMPILE = [
    "cc",
    "-O1",
    "-g",
    "-S",
    "-Iinclude",
    "-I{out}",
    "-MD",
    "-MF",
    "{out}/d",
    "-o",
    "{out}/s",
    "{op}.c",
]
BUDGET = 16


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    settings = {"build": COMPILE, "run": ["sh", "check.sh"], "depfile": "d", "assembly": "s"}
    batch = {"file": "list", "line": "INSTANCE({instance}, {loop}, {tile})", "size": 32}
    tiles = {"min": 1, "max": 12}
    write_root(
        root,
        axes={"dtype": {"values": ["f16", "f32"]}},
        ops={"gemm": {"dtype": ["f16", "f32"]}, "scan": {"dtype": ["f16", "f32"]}},
        backends={"command": {"settings": settings}},
        spaces={
            "gemm": {
                "ops": "gemm",
                "sources": ["gemm.c", "check.sh"],
                "params": {"loop": ["fast", "slow"], "tile": tiles},
                "settings": {"batch": batch},
            },
            "scan": {"ops": "scan", "sources": ["scan.c", "check.sh"], "params": {"tile": tiles}},
        },
    )
    (root / "include").mkdir()
    for name, text in FILES.items():
        (root / name).write_text(text)
    commit_all(root)
    return root


def night(root, **sampling):
    project = Project.open(root)
    plan = project.sample("daily", **{"budget": 24, "seed": 1, **sampling})
    assert project.run(plan, options=RunOptions(build_only=True, jobs=1)).ok


def append(root, name, text="// edited\n"):
    with (root / name).open("a") as file:
        file.write(text)


def pr_after_editing(root, name, **sampling):
    append(root, name)
    return Project.open(root).sample("pr", since="main", budget=BUDGET, **sampling)


def by_op(plan):
    return Counter(target.cell.op for target in plan.targets)


def test_a_header_that_one_op_includes_plans_that_op_alone(root):
    assert by_op(pr_after_editing(root, "include/carry.h")).keys() == {"gemm", "scan"}
    git(root, "checkout", ".")
    night(root)
    plan = pr_after_editing(root, "include/carry.h")
    assert by_op(plan) == {"scan": BUDGET}
    assert set(plan.reasons.values()) == {"changed, and read by its builds: include/carry.h"}


@pytest.mark.parametrize("name", ["include/unused.h", "include/new.h"])
def test_a_header_that_no_build_read_plans_one_target_a_cell_and_says_why(root, cli, name):
    night(root)
    plan = pr_after_editing(root, name)
    assert sorted(target.cell for target in plan.targets) == sorted(Project.open(root).cells())
    assert set(plan.reasons.values()) == {
        f"changed, but read by no recorded build, so one target will do: {name}"
    }
    assert f"no recorded build read {name}" in cli("sample", "--tier", "pr", root=root).stderr


def test_line_tables_steer_the_budget(root):
    night(root)
    plan = pr_after_editing(root, "include/slow.h")
    assert by_op(plan) == {"gemm": BUDGET}
    assert sum(target.params["loop"] == "slow" for target in plan.targets) >= 0.8 * BUDGET
    assert "changed, and part of builds with loop=slow: include/slow.h" in plan.reasons.values()
    assert all("include/slow.h" in plan.reasons[target.id] for target in plan.targets)


CODE_PATH = "code_paths: {fast: {files: '**/fast.h', when: loop == 'fast', cells: {dtype: f16}}}"


def test_a_code_path_steers_the_budget_and_leaves_every_cell_a_target(root):
    add(root, CODE_PATH)
    commit_all(root)
    plan = pr_after_editing(root, "include/fast.h")
    assert {target.cell for target in plan.targets} == set(Project.open(root).cells())
    inside = [target for target in plan.targets if str(target.cell) == "gemm f16"]
    assert len(inside) == BUDGET - 3
    assert sum(target.params["loop"] == "fast" for target in inside) == 12


def test_a_branch_cannot_steer_with_a_code_path_that_it_adds(root):
    add(root, CODE_PATH)
    assert by_op(pr_after_editing(root, "include/fast.h")) == {"gemm": 8, "scan": 8}


def test_a_code_path_that_fits_no_space_is_an_error(root):
    add(root, "code_paths: {fast: {files: fast.h, when: lop == 'fast'}}")
    with pytest.raises(InputError, match=r"extra\.yaml:2.*'lop'"):
        Project.open(root)


def test_a_file_that_is_no_header_still_plans_every_cell_in_full(root):
    night(root)
    assert by_op(pr_after_editing(root, "table.csv")) == {"gemm": 8, "scan": 8}


def test_an_include_that_no_recorded_target_reached_gets_the_budget(root):
    night(root)
    assert by_op(pr_after_editing(root, "include/rare.h")) == {"gemm": 2, "scan": BUDGET - 2}


SCAN = "  scan:\n    ops: scan\n    sources:\n    - scan.c\n    - check.sh\n"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("include/carry.h", "", '#if TILE == 99\n#include "all.h"\n#endif\n'),
        ("include/carry.h", "", "#if TILE == 99\n#include CHOSEN\n#endif\n"),
        ("check.sh", "", "cat include/fast.h"),
        ("check.sh", "", "cat include/*.h"),
        ("matrix/matrix.yaml", SCAN, "  scan:\n    ops: scan\n"),
        ("matrix/matrix.yaml", SCAN, SCAN + "    settings: {run: [sh, check.sh, include]}\n"),
    ],
)
def test_an_op_that_may_read_the_header_in_another_way_stays_in(root, name, old, new):
    edit(root / name, old, new)
    commit_all(root)
    night(root, budget=8)
    assert "scan" in by_op(pr_after_editing(root, "include/fast.h"))


@pytest.mark.parametrize(
    ("name", "text"), [("include/carry.h", '#include "all.h"\n'), ("flags.rsp", ""), ("more.c", "")]
)
def test_a_commit_after_the_night_may_have_changed_what_an_op_includes(root, name, text):
    night(root)
    append(root, name, text)
    commit_all(root)
    assert "scan" in by_op(pr_after_editing(root, "include/fast.h"))


@pytest.mark.parametrize(
    "text", ['#define CHOSEN "carry.h"\n#include CHOSEN\n', '#include "reports/made.h"\n']
)
def test_a_computed_or_generated_include_needs_a_night_that_speaks_for_the_cell(root, text):
    (root / "reports").mkdir()
    (root / "reports" / "made.h").touch()
    append(root, "scan.c", text)
    commit_all(root)
    night(root, budget=8)
    assert "scan" in by_op(pr_after_editing(root, "include/fast.h"))
    git(root, "checkout", ".")
    night(root, budget=48)
    assert "scan" not in by_op(pr_after_editing(root, "include/fast.h"))


def test_a_harmless_commit_after_the_night_keeps_the_plan_sharp(root):
    night(root)
    append(root, "include/carry.h")
    commit_all(root)
    assert "scan" not in by_op(pr_after_editing(root, "include/fast.h"))


def test_a_night_of_uncommitted_code_leaves_no_cell_out(root):
    append(root, "scan.c")
    night(root)
    git(root, "checkout", ".")
    assert "scan" in by_op(pr_after_editing(root, "include/fast.h"))


def test_an_op_that_no_night_built_stays_in(root):
    night(root, where={"op": "gemm"})
    assert "scan" in by_op(pr_after_editing(root, "include/fast.h"))


def test_a_damaged_history_means_more_tests(root):
    night(root)
    (root / "reports" / "history.sqlite").write_text("damaged" * 100)
    assert by_op(pr_after_editing(root, "include/carry.h")) == {"gemm": 8, "scan": 8}


def test_a_filter_on_a_parameter_holds_for_a_pull_request(root):
    assert not Project.open(root).sample("pr", since="main", where={"loop": "slow"}).targets
    plan = pr_after_editing(root, "gemm.c", where={"loop": "slow"})
    assert Counter(target.params["loop"] for target in plan.targets) == {"slow": BUDGET}
