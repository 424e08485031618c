"""One build for several targets: those that differ only at run time, and batches of instances."""

import json
import random
import shutil
import types

import psutil
import pytest

from ck_matrix import InputError, Project, RunOptions
from ck_matrix.backends.command.listing import Disassembly
from tests.helpers import commit_all, write_root

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

# Each build appends its instances to `builds` as one line, and fails if one of them is listed in `invalid`.
BUILD = 'echo $(cut -d" " -f2- "$0/list") >> builds; ! grep -wFf invalid "$0/list"'
BATCH = {
    "build": ["sh", "-c", BUILD, "{out}"],
    "run": ["grep", "-qx", "{instance} {kind}{tile}", "{out}/list"],
    "batch": {"file": "list", "line": "{instance} {kind}{tile}", "base_mb": 1, "instance_mb": 1},
}
PARAMS = {"tile": [1, 2, 3, 4], "kind": ["a", "b"], "order": ["up", "down"]}


def project_with(root, settings, params=PARAMS, **space):
    write_root(
        root,
        ops={"op1": {}},
        backends={"command": {"settings": settings}},
        spaces={"all": {"ops": "op1", "params": params, **space}},
    )
    (root / "invalid").touch()
    return Project.open(root)


def run(project, where=None, **options):
    return project.run(project.sample("weekly", where=where), options=RunOptions(**{"jobs": 1, **options}))


def builds(root):
    return sorted((root / "builds").read_text().splitlines())


def test_targets_with_the_same_build_commands_share_one_build(tmp_path):
    build = ["sh", "-c", "echo $1 >> builds; echo $1 > $0/tile", "{out}", "{tile}"]
    project = project_with(tmp_path, {"build": build, "run": ["grep", "-qx", "{tile}", "{out}/tile"]})
    assert run(project).counts == {"passed": 16}
    assert builds(tmp_path) == ["1", "2", "3", "4"]


def test_sharing_can_be_switched_off(tmp_path):
    run(project_with(tmp_path, {"build": ["sh", "-c", "echo >> builds"], "share": False, "reuse": True}))
    assert len(builds(tmp_path)) == 16


def test_what_one_run_leaves_in_a_shared_build_does_not_reach_the_next(tmp_path):
    project = project_with(tmp_path, {"build": ["true"], "run": ["mkdir", "{out}/left-behind"]})
    assert run(project).counts == {"passed": 16}


def test_a_cached_build_serves_other_targets_with_the_same_commands(tmp_path):
    project = project_with(tmp_path, {"build": ["echo", "{tile}"], "run": ["true"], "reuse": True})
    run(project, {"order": "up"})
    assert all(result.cached for result in run(project, {"order": "down"}).results)


@pytest.mark.parametrize(
    ("jobs", "size", "expected"),
    [
        (1, 16, ["a1 a2 a3 a4 b1 b2 b3 b4"]),
        (2, 16, ["a1 a2 a3 a4", "b1 b2 b3 b4"]),
        (1, 3, ["a1 a2", "a3 a4 b1", "b2 b3 b4"]),
    ],
)
def test_batches_hold_similar_instances_and_keep_every_builder_busy(tmp_path, jobs, size, expected):
    project = project_with(tmp_path, BATCH | {"batch": BATCH["batch"] | {"size": size}})
    assert run(project, jobs=jobs).counts == {"passed": 16}
    assert builds(tmp_path) == expected


def test_batches_shrink_to_fit_the_free_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=1000 << 20))
    run(project_with(tmp_path, BATCH | {"batch": BATCH["batch"] | {"base_mb": 500, "instance_mb": 140}}))
    assert builds(tmp_path) == ["a1 a2", "a3 a4", "b1 b2", "b3 b4"]


@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_invalid_instances_fail(tmp_path, seed):
    project = project_with(tmp_path, BATCH)
    invalid = random.Random(seed).sample(["a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4"], seed + 1)
    (tmp_path / "invalid").write_text("\n".join(invalid))
    for result in run(project).results:
        name = "{kind}{tile}".format(**result.target.params)
        assert result.status == ("build-failed" if name in invalid else "passed")
        assert not result.failed or name in result.error


def test_a_repeat_builds_its_target_alone(tmp_path, cli):
    project_with(tmp_path, BATCH)
    assert cli("run", "--target", "command:op1:kind=b,order=up,tile=3", root=tmp_path).exit_code == 0
    assert builds(tmp_path) == ["b3"]


def test_a_batch_is_reused_and_another_is_not_taken_for_it(tmp_path):
    project = project_with(tmp_path, BATCH | {"reuse": True})
    for kind in ("a", "b", "a"):
        assert run(project, {"kind": kind}).counts == {"passed": 8}
    assert builds(tmp_path) == ["a1 a2 a3 a4", "b1 b2 b3 b4"]


def test_shards_batch_their_targets_and_merge(tmp_path):
    project = project_with(tmp_path / "root", BATCH)
    (project.root / ".gitignore").write_text("builds\n")
    commit_all(project.root)
    plan, parts = project.sample("weekly"), [tmp_path / "first", tmp_path / "second"]
    for index, part in enumerate(parts, 1):
        project.run(plan, part, RunOptions(jobs=1, shard=(index, 2)))
    assert project.merge(parts, tmp_path / "whole").counts == {"passed": 16}
    assert len(builds(project.root)) == 2


def test_a_cluster_batches_and_pins_a_failure(tmp_path):
    distributed = pytest.importorskip("distributed")
    project = project_with(tmp_path, BATCH, sources="invalid")
    (tmp_path / "invalid").write_text("b2")
    how = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**how) as cluster:
        results = run(project, scheduler=cluster.scheduler_address)
    assert results.counts == {"passed": 14, "build-failed": 2}


SOURCE = """
#include "marks.h"
#define INSTANCE(name, mark) void name(void) { mark(); }
#include "list"
"""
MARKS = """
static inline __attribute__((always_inline)) void inlined(void) { __asm__ volatile("nop"); }
static __attribute__((noinline)) void called(void) { __asm__ volatile("nop"); }
static inline __attribute__((always_inline)) void none(void) {}
"""


@needs_cc
@pytest.mark.parametrize(
    ("expectation", "failing"), [("contains", ["none"]), ("lacks", ["called", "inlined"])]
)
def test_an_instance_is_judged_by_its_machine_code_alone(tmp_path, expectation, failing):
    (tmp_path / "main.c").write_text(SOURCE)
    (tmp_path / "marks.h").write_text(MARKS)
    settings = {
        "build": ["cc", "-O1", "-S", "-I{out}", "main.c", "-o", "{out}/main.s"],
        "assembly": "main.s",
        "batch": {"file": "list", "line": "INSTANCE({instance}, {mark})"},
        "reuse": True,
    }
    expect = {"marked": {expectation: r"^\s*nop", "reason": "It is the mark."}}
    project = project_with(tmp_path, settings, {"mark": ["inlined", "called", "none"]}, expect=expect)
    for is_cached in (False, True):
        results = run(project).results
        assert sorted(result.target.params["mark"] for result in results if result.failed) == failing
        assert {result.cached for result in results} == {is_cached}


def test_an_instance_that_is_in_no_symbol_meets_no_expectation(tmp_path):
    settings = BATCH | {"build": ["sh", "-c", "printf 'other:\\n\\tret\\n' > $0/s", "{out}"], "assembly": "s"}
    project = project_with(tmp_path, settings, expect={"clean": {"lacks": "spill", "reason": "Slow."}})
    assert run(project).counts == {"build-failed": 16}


FIRST, SECOND = "instance_" + "1" * 16, "instance_" + "2" * 16


def test_a_disassembly_is_cut_at_its_headings():
    text = f"0010 <{FIRST}>:\n  10: call 30 <help(int)>\n0020 <{SECOND}>:\n  20: ret\n0030 <help(int)>:\n  30: fma\n"
    code = Disassembly(text).cut([FIRST, SECOND])
    assert "fma" in code[FIRST]
    assert "fma" not in code[SECOND]


def test_a_kernel_keeps_its_entry_of_the_metadata():
    text = f"{FIRST}:\n\ts_endpgm\n\t.globl {SECOND}\n{SECOND}:\n\ts_endpgm\namdhsa.kernels:\n"
    for name, spills in ((FIRST, 0), (SECOND, 7)):
        text += f"  - .agpr_count: 0\n    .name: {name}\n    .vgpr_spill_count: {spills}\n"
    code = Disassembly(text).cut([FIRST, SECOND])
    assert "spill_count: 7" in code[SECOND]
    assert "spill_count: 7" not in code[FIRST]
    assert SECOND not in code[FIRST]


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (True, "`batch` is a mapping"),
        ({"file": "../list", "line": "{instance}"}, "a plain name"),
        ({"file": "list", "line": "{tile}"}, "has the placeholder {instance}"),
        ({"file": "list", "line": "{instance} {tiles}"}, "unknown placeholder 'tiles'"),
        ({"file": "list", "line": "{instance} {out}"}, "cannot have {out}"),
        ({"file": "list", "line": "{instance}", "size": 0}, "`size` of `batch` is a whole number"),
        ({"file": "list", "line": "{instance}", "sise": 2}, "unknown key of `batch` 'sise'"),
    ],
)
def test_a_bad_batch_is_bad_input(tmp_path, batch, message):
    with pytest.raises(InputError) as raised:
        run(project_with(tmp_path, BATCH | {"batch": batch}))
    assert message in str(raised.value)


def test_equal_sets_of_files_are_stored_once_and_survive_a_resume(tmp_path):
    build = ["sh", "-c", "echo 'x: invalid /etc/hosts' > $0/d", "{out}", "{id}"]
    project = project_with(tmp_path / "root", {"build": build, "depfile": "d"})
    project.run(project.sample("weekly"), tmp_path / "out")
    resumed = project.resume(tmp_path / "out")
    assert {result.files_read.names for result in resumed.results} == {("invalid",)}
    assert list(json.loads((tmp_path / "out" / "results.json").read_text())["file_sets"].values()) == [
        ["invalid"]
    ]
    assert (tmp_path / "out" / "journal.jsonl").read_text().count('["invalid"]') == 1
