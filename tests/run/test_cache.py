import os
from pathlib import Path

import pytest

from ck_matrix import Project, RunOptions
from tests.helpers import edit, plant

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
