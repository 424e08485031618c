"""A run in a copy must test the copy, or be refused."""

import json
import os
import sys

import pytest

from ck_matrix import InputError, Project
from tests.helpers import commit_all, write_root

TARGET = "command:add:single"


def root_running(folder, *command):
    return write_root(
        folder,
        axes={"precision": {"values": ["single"]}},
        ops={"add": {"precision": ["single"]}},
        backends={"command": {"settings": {"run": list(map(str, command))}}},
        spaces={"plain": {"ops": ["add"]}},
    )


@pytest.fixture
def library(tmp_path):
    """A project whose package, under lib/, breaks in the second commit."""
    root = root_running(tmp_path / "project", "{python}", "check.py")
    (root / "check.py").write_text("import adder\nassert adder.SUM == 2\n")
    (root / "lib" / "adder").mkdir(parents=True)
    for total in (2, 3):
        (root / "lib" / "adder" / "__init__.py").write_text(f"SUM = {total}\n")
        commit_all(root)
    return root


def new_failures(root):
    comparison = Project.open(root).compare("HEAD~1", "HEAD", targets=[TARGET])
    return [pair.head.target.id for pair in comparison.having("new-failure")]


def test_a_search_path_into_the_working_tree_is_redirected(library, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(library / "lib"), prepend=os.pathsep)
    assert new_failures(library) == [TARGET]


@pytest.fixture
def site(tmp_path, library, monkeypatch):
    """A folder of installed packages, in which pip has noted the library."""
    folder = tmp_path / "site"
    (folder / "adder-1.dist-info").mkdir(parents=True)
    (folder / "adder-1.dist-info" / "direct_url.json").write_text(
        json.dumps({"url": (library / "lib").as_uri()})
    )
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    return folder


def test_a_library_that_was_installed_from_the_working_tree_is_replaced_by_the_commits(library, site):
    (site / "adder.py").write_text("SUM = 2\n")
    assert new_failures(library) == [TARGET]


def test_an_import_hook_that_cannot_be_overridden_is_refused(library, site):
    (site / "sitecustomize.py").write_text(
        "import sys, importlib.machinery as machinery\n"
        "class Hook:\n"
        "    def find_spec(name, *_):\n"
        f"        return machinery.PathFinder.find_spec(name, [{str(library / 'lib')!r}])\n"
        "sys.meta_path.insert(0, Hook)\n"
    )
    with pytest.raises(InputError, match=r"Python imports adder from .* whichever commit is tested"):
        new_failures(library)


def test_an_absolute_path_into_the_working_tree_is_refused(library):
    root_running(library, sys.executable, library / "check.py")
    commit_all(library)
    with pytest.raises(InputError, match="every commit would test the working tree's files"):
        new_failures(library)


def test_a_prebuilt_program_is_refused(library):
    root_running(library, "true", "--size", "{precision}")
    commit_all(library)
    with pytest.raises(InputError, match="every commit would test the same prebuilt program"):
        new_failures(library)
