"""`render` replaces its own pages, and never a file that someone else wrote."""

import random
import shutil

import pytest

from ck_matrix import InputError, Project
from tests.helpers import REPO, add, commit_all, edit

PAGE = "reports/operation_support_matrix.md"
TEMPLATE = "# Sums\n\nOur words.\n\n<!-- ck-matrix: table -->\n\n## Notes\n\n<!-- ck-matrix: notes -->\n"


@pytest.fixture
def rendered(tiny):
    """A root with a template and its page."""
    (tiny / "matrix/page.md").write_text(TEMPLATE)
    Project.open(tiny).write_page()
    return tiny


@pytest.fixture
def empty_cache(tmp_path):
    """Call it to stand for another machine, or for a page that an earlier release wrote."""
    return lambda: shutil.rmtree(tmp_path / "build-cache", ignore_errors=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README.md", b"# Written by hand\n"),
        ("table.md", "| Op | single |\n|----|--------|\n| sum | ✅ |\n".encode()),
        ("list.md", b"- [x] buy milk\n"),
        ("latin.md", b"caf\xe9\n"),
        ("index.html", b"<!doctype html>\n<title>Mine</title>\n"),
        ("sheet.csv", b"family,op,weight,notes\n"),
        ("results.json", b'{\n "format": 1,\n "axes": ["gfx"]\n}\n'),
    ],
)
def test_a_foreign_file_is_replaced_only_by_force(cli, tiny, name, content):
    file = tiny / name
    file.write_bytes(content)
    refused = cli("render", "--out", file, root=tiny)
    assert refused.exit_code == 2
    assert "`render --force`" in refused.stderr
    assert file.read_bytes() == content
    assert cli("render", "--out", file, "--force", root=tiny).exit_code == 0
    assert cli("render", "--out", file, "--check", root=tiny).exit_code == 0


def test_regions_do_not_let_another_format_replace_a_page(cli, tiny):
    readme = tiny / "README.md"
    readme.write_text("Mine\n<!-- ck-matrix: begin table -->\n<!-- ck-matrix: end -->\n")
    assert cli("render", "--format", "html", "--out", readme, root=tiny).exit_code == 2
    assert readme.read_text().startswith("Mine")


@pytest.mark.parametrize("name", ["page.md", "page.html", "page.csv", "page.json", "empty.md"])
def test_our_page_is_renewed_on_a_machine_that_never_wrote_it(cli, rendered, empty_cache, name):
    (rendered / "empty.md").write_text("\n")
    cli("render", "--out", rendered / name, root=rendered)
    empty_cache()
    edit(rendered / "matrix/matrix.yaml", "overflows", "underflows")
    assert cli("render", "--out", rendered / name, root=rendered).exit_code == 0
    assert "underflows" in (rendered / name).read_text()


def test_a_page_with_partial_marks_and_known_problems_is_renewed(rendered, empty_cache):
    edit(rendered / "matrix/matrix.yaml", "{precision: half}", "{precision: half, order: backward}")
    add(rendered, "known_failures: {slow: {when: lanes == 8, reason: It hangs.}}")
    Project.open(rendered).write_page()
    empty_cache()
    add(rendered, "")
    assert "Known problems" not in Project.open(rendered).write_page().read_text()


def test_the_html_page_of_the_first_release_is_renewed(cli, tiny):
    page = tiny / "page.html"
    page.write_text('<!doctype html>\n<html lang="en">\n<table id="matrix" aria-label="The matrix">\n')
    assert cli("render", "--out", page, root=tiny).exit_code == 0


def test_a_changed_template_renews_the_page_that_this_machine_wrote(rendered):
    edit(rendered / "matrix/page.md", "Our words.", "Better words.")
    assert "Better words." in Project.open(rendered).write_page().read_text()


def test_a_changed_template_renews_a_page_whose_template_is_in_git(rendered, empty_cache):
    commit_all(rendered)
    edit(rendered / "matrix/page.md", "Our words.", "Better words.")
    commit_all(rendered)
    empty_cache()
    assert "Better words." in Project.open(rendered).write_page().read_text()


def test_a_first_template_renews_the_bare_page(tiny, empty_cache):
    Project.open(tiny).write_page()
    empty_cache()
    (tiny / "matrix/page.md").write_text(TEMPLATE)
    assert "Our words." in Project.open(tiny).write_page().read_text()


def test_an_unusable_cache_stops_nothing(cli, rendered, monkeypatch):
    monkeypatch.setenv("CK_MATRIX_CACHE", str(rendered / "kernel.sh"))
    edit(rendered / "matrix/matrix.yaml", "overflows", "underflows")
    assert cli("render", root=rendered).exit_code == 0


def test_a_sentence_added_anywhere_to_our_page_is_never_lost(bundled):
    project = Project.open(bundled)
    page = project.write_page()
    lines = page.read_text().split("\n")
    for place in [0, len(lines), *random.Random(1).sample(range(len(lines)), 25)]:
        page.write_text("\n".join([*lines[:place], "A word of mine.", *lines[place:]]))
        with pytest.raises(InputError, match="holds text that ck-matrix did not write"):
            project.write_page()


@pytest.mark.parametrize("root", [".", "examples/ukernel", "examples/inner_product"])
def test_a_committed_page_with_a_stale_mark_is_renewed(root, tmp_path):
    project = Project.open(REPO / root)
    page = tmp_path / "page.md"
    page.write_text((REPO / root / PAGE).read_text().replace("✅ | ✅", "❌ | ✅", 1))
    assert project.stale_lines(page)
    project.write_page(page)
    assert project.stale_lines(page) == ""
