"""An export into a folder replaces only what an export wrote."""

import pytest

from ck_matrix import InputError, Project
from tests.helpers import REPO

FORMATS = ["ninja", "manifests", "budgets"]


@pytest.fixture(scope="module")
def project():
    return Project.open(REPO)


@pytest.fixture(scope="module")
def plans(project):
    """Two plans that differ in every file that they export."""
    where = {"op": "batched_gemm", "gfx": "942"}
    return [project.sample(backend="ck", where=where, budget=budget, seed=0) for budget in (2, 5)]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.*")}


@pytest.mark.parametrize("name", FORMATS)
def test_an_earlier_export_is_replaced_and_other_files_stay(project, plans, tmp_path, name):
    (tmp_path / "notes.txt").write_text("mine")
    project.export(name, plans[0], out=tmp_path)
    files = project.export(name, plans[1], out=tmp_path)
    assert contents(tmp_path) == {**files, "notes.txt": "mine"}


@pytest.mark.parametrize("foreign_text", ["mine", "12", '{"tile_config": {}, "trait_config": {}}'])
@pytest.mark.parametrize("name", FORMATS)
def test_any_foreign_file_stops_the_export_before_it_writes(project, plans, tmp_path, name, foreign_text):
    for number, file in enumerate(project.export(name, plans[0])):
        out = tmp_path / str(number)
        (out / file).parent.mkdir(parents=True)
        (out / file).write_text(foreign_text)
        with pytest.raises(InputError) as caught:
            project.export(name, plans[0], out=out)
        assert str(caught.value) == (
            f"{out / file}: is not from an earlier export; choose another --out, or replace it with --force"
        )
        assert contents(out) == {file: foreign_text}


def test_force_replaces_a_foreign_file(cli, plans, tmp_path):
    plans[0].save(tmp_path / "plan.json")
    (tmp_path / "build.sh").write_text("mine")
    words = ["export", tmp_path / "plan.json", "--format", "ninja", "--out", tmp_path]
    assert cli(*words, root=REPO).exit_code == 2
    assert cli(*words, "--force", root=REPO).exit_code == 0
    assert (tmp_path / "build.sh").read_text().startswith("#!/bin/sh")
