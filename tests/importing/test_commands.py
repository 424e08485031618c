"""`import` and `init`."""

import os
import subprocess
import sys

import pytest

from tests.helpers import REPO, edit, results_of


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("Op,a,b,950,942,Owner\nsum,x,🟡,oops,x,Ada\n")
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_import_says_what_it_made_of_the_table(cli, table, tmp_path):
    root = tmp_path / "root"
    done = cli("import", table, "--out", root, "--axis", "size=a,b", "--mark", "x=supported")
    assert done.exit_code == 1
    assert done.stdout == ""
    assert done.stderr.splitlines() == [
        f"Imported 1 op, 2 supported cells, 0 footnotes, 0 weights into {root}",
        "  axis size: a, b",
        "  axis gfx (the device): gfx950, gfx942",
        "  state partial (🟡): counts as supported",
        "  columns of text, kept as the ops' details: Owner",
        f"not carried over: {table}:2: 'oops' under 950 is no mark and counts as blank; --mark can say what it means",
    ]
    assert cli("render", "--check", root=root).exit_code == 0
    assert cli("check", root=root).exit_code == 0


def test_a_warning_alone_does_not_fail(cli, table, tmp_path):
    table.write_text("Op,a\nsum,✅\nsum,❌\n")
    done = cli("import", table, "--out", tmp_path / "root")
    assert done.exit_code == 0
    assert f"warning: {table}:3: sum is on line 2 too, so this row is the op sum_2" in done.stderr


def test_a_file_that_is_no_table_writes_nothing(cli, table, tmp_path):
    table.write_text('<testsuite>\n<testcase name="a,true,x"/>\n<testcase name="b,false,y"/>\n</testsuite>\n')
    done = cli("import", table, "--out", tmp_path / "root")
    assert done.exit_code == 2
    assert done.stderr == f"error: {table}: is XML, not a page with a table\n"
    assert not (tmp_path / "root").exists()


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        ("size=a..z", "for the axis size: unknown column 'a..z'; choose from b"),
        ("op=b", "'op' cannot be the name of an axis"),
    ],
)
def test_a_bad_axis_writes_nothing(cli, table, tmp_path, axis, message):
    assert cli("import", table, "--out", tmp_path / "root", "--axis", axis).stderr == f"error: {message}\n"
    assert not (tmp_path / "root").exists()


@pytest.mark.parametrize("name", ["import", "init"])
def test_nothing_is_overwritten_without_force(cli, table, tmp_path, name):
    root = tmp_path / "root"
    table.write_text("Op,a\nsum,✅\n")
    words = ["import", table, "--out", root] if name == "import" else ["init", root]
    cli(*words)
    fresh = contents(root)
    (root / "matrix/page.md").write_text("Mine")
    (root / "matrix/schema.json").unlink()
    edited = contents(root)
    refused = cli(*words)
    assert refused.exit_code == 2
    assert f"{root}/matrix/page.md: already exists; choose another folder, or pass --force" in refused.stderr
    assert contents(root) == edited
    assert cli(*words, "--force").exit_code == 0
    assert contents(root) == fresh


def test_a_root_with_other_files_is_not_mixed_into_silently(cli, tiny, table):
    assert "matrix.yaml: already exists" in cli("import", table, "--out", tiny).stderr
    table.write_text("Op,a\nsum,✅\n")
    assert "duplicate key 'sum'" in cli("import", table, "--out", tiny, "--force").stderr


def test_a_page_with_regions_of_its_own_still_follows_its_template(cli, tmp_path):
    page, root = tmp_path / "page.md", tmp_path / "root"
    page.write_text(
        "Old\n<!-- ck-matrix: begin -->\n\n| Op | a |\n|----|:-:|\n| x | ✅ |\n\n<!-- ck-matrix: end -->\n"
    )
    cli("import", page, "--out", root)
    edit(root / "matrix/page.md", "Old", "New")
    cli("render", root=root)
    assert (root / "reports/operation_support_matrix.md").read_text() == page.read_text().replace(
        "Old", "New"
    )


def test_the_starter_passes_at_once_and_can_fail(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("init").stderr.endswith("Try it: ck-matrix daily\n")
    assert "0 errors, 0 warnings" in cli("check").output
    assert cli("render", "--check").exit_code == 0
    assert cli("daily", "--out", "first").exit_code == 0
    assert [result["status"] for result in results_of(tmp_path / "first")] == ["passed"] * 8
    edit(tmp_path / "kernels/generate.py", "range(tail, len(x))", "range(0)")
    assert (
        cli("daily", "--tier", "weekly", "--op", "dot", "--dtype", "fp64", "--out", "second").exit_code == 1
    )
    assert "wrong" in {result["status"] for result in results_of(tmp_path / "second")}


def test_the_starters_noxfile_uses_the_installed_tool(cli, tmp_path):
    pytest.importorskip("nox")
    cli("init", root=tmp_path)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(REPO), *sys.path])}
    done = subprocess.run([sys.executable, "-m", "nox"], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"render --check" in done.stderr
    assert not (tmp_path / ".nox").exists()
