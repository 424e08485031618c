import os
from pathlib import Path

import pytest

from ck_matrix import Project, RunOptions
from tests.helpers import edit, plant
from tests.run.roots import run_all, script_root

TARGET = "command:norm:single:lanes=2,unroll=1"


def is_cached(root, *ids, **options):
    project = Project.open(root)
    results = project.run(project.plan_of(ids or [TARGET]), root / "out", RunOptions(**options))
    assert results.ok
    return all(result.cached for result in results.results)


def entries():
    return list(Path(os.environ["CK_MATRIX_CACHE"]).glob("builds-*/*/*"))


@pytest.mark.parametrize(
    ("name", "old", "new", "stays"),
    [
        ("kernel.sh", "# Usage", "# usage", False),
        ("matrix/matrix.yaml", "{bits: 32}", "{bits: 31}", False),
        ("matrix/matrix.yaml", 'build, "{out}", "{id}"', 'build, "{out}", "{id}", -O2', False),
        ("matrix/matrix.yaml", "{bits: 64}", "{bits: 63}", True),
        ("matrix/matrix.yaml", "Scalar code", "Plain code", True),
    ],
)
def test_what_rebuilds(tiny, name, old, new, stays):
    assert not is_cached(tiny)
    edit(tiny / name, old, new)
    assert is_cached(tiny) == stays
    assert is_cached(tiny)
    assert not is_cached(tiny, use_cache=False)


def test_a_source_that_is_edited_during_the_build_is_not_cached(tiny):
    plant(tiny, "build", "[ -e edited ] || { touch edited; echo >> kernel.sh; }")
    assert not is_cached(tiny)
    assert entries() == []


@pytest.mark.parametrize("name", ["program", ".ck-matrix-build.json"])
def test_a_damaged_entry_is_built_again(tiny, name):
    is_cached(tiny)
    (entries()[0] / name).write_text("")
    assert not is_cached(tiny)
    is_cached(tiny)
    assert is_cached(tiny)


def test_the_entries_used_longest_ago_go_first(tiny, monkeypatch):
    old, recent, new = (TARGET.replace("=2", f"={lanes}") for lanes in (2, 4, 8))
    is_cached(tiny, old, recent)
    for entry in entries():
        os.utime(entry, (0, 0))
    assert is_cached(tiny, recent)
    monkeypatch.setenv("CK_MATRIX_CACHE_GIB", "1e-9")
    is_cached(tiny, new)
    assert is_cached(tiny, recent, new)
    assert not is_cached(tiny, old)


def test_an_entry_that_is_filled_with_zeros_is_built_again(root):
    script_root(root, "exit 1", build=["cp", "k.sh", "{out}"], run=["sh", "{out}/k.sh"], reuse=True)
    run_all(root)
    (program,) = (entry / "k.sh" for entry in entries())
    program.write_bytes(bytes(program.stat().st_size))  # an empty script would pass
    assert run_all(root).counts == {"wrong": 1}


def test_a_dependency_that_cannot_be_found_means_no_reuse(root):
    script_root(root, build=["sh", "-c", "echo 'k: elsewhere.h' > $0/d", "{out}"], depfile="d", reuse=True)
    assert run_all(root).ok
    assert entries() == []


def test_a_reusable_build_sees_only_the_variables_that_count_towards_its_key(root, monkeypatch):
    script_root(root, build=["sh", "-c", "env > ../seen"], reuse={"environment": ["LISTED"]})
    for name in ("LISTED", "CFLAGS", "UNRELATED"):
        monkeypatch.setenv(name, "1")
    run_all(root)
    seen = set((root.parent / "seen").read_text().splitlines())
    assert seen & {"LISTED=1", "CFLAGS=1", "UNRELATED=1"} == {"LISTED=1", "CFLAGS=1"}
    monkeypatch.setenv("UNRELATED", "2")
    assert run_all(root).results[0].cached
    monkeypatch.setenv("LISTED", "2")
    assert not run_all(root).results[0].cached


def test_response_files_that_name_each_other_are_all_watched(root):
    script_root(root, build=["true", "@first"], reuse=True)
    for name, text in [("first", "@second"), ("second", "@third"), ("third", "@first")]:
        (root / name).write_text(text)
    run_all(root)
    assert run_all(root).results[0].cached
    (root / "third").write_text("-O3")
    assert not run_all(root).results[0].cached
