"""What is particular to HTML and reStructuredText."""

import pytest

from ck_matrix import InputError
from ck_matrix.render.markdown import render_markdown
from tests.importing.tables import axes_of, cells_of, losses_of, markdown
from tests.render.pages import Seen

SPANS = """<h1>Ops &lt;b&gt;</h1><script>hidden()</script>
<table>
<tr><th rowspan=2>Kind<th rowspan=2>Op<th colspan=2>Forward<th colspan=2>Backward
<tr><th>small<th>large<th>small<th>large
<tr><td colspan=6>Dense
<tr><td rowspan=2>GEMM<td><a href="plain.html">plain</a><td colspan=2>&#9989;<td>❌<td>soon
<tr><td>fused<td>❌<td>❌<td>❌<td><p>✅</p><p>slow</p>
</table>
"""

GRID = """\
+-----------+-------+-------+--------+
| Kernel    | Old   | New   | Types  |
+===========+=======+=======+========+
| segmented | yes           | int8,  |
| sort [1]_ |               | int16  |
+-----------+-------+-------+--------+
| merge     | no    | soon  |        |
+-----------+-------+-------+--------+

.. [1] Needs *much*
   memory.
"""

LIST_TABLE = """\
.. |ok| replace:: ✅

.. list-table:: Types
   :header-rows: 1

   * - Library
     - int8
   * - :doc:`fast_scan <scan:index>`
     - |ok|
   * - `sort <https://example.org/sort>`_
     - soon
"""


def test_merged_html_cells_count_in_each_place(read):
    assert cells_of(read(SPANS)) == ["plain Forward small", "plain Forward large", "fused Backward large"]


def test_a_cell_that_spans_rows_gives_each_its_family(read):
    assert read(SPANS).matrix.ops["fused"].family == "GEMM"


def test_html_keeps_its_text_and_links_but_no_script(read):
    seen = Seen.markdown(render_markdown(read(SPANS, name="page.html").matrix))
    assert "Ops <b>" in seen.text
    assert "Dense" in seen.text
    assert "hidden" not in seen.text
    assert seen.links == ["plain.html"]


def test_a_table_inside_a_cell_does_not_hide_the_outer_one(read):
    page = (
        "<table><tr><th>Op<th>a<th>Notes<tr><td>x<td>✅<td><table><tr><td>slow</table><tr><td>w<td>❌</table>"
    )
    assert cells_of(read(page)) == ["x a"]


def test_groups_in_html_make_no_axes(read):
    page = (
        "<table><tr><th><th colspan=2>Old<th>New<tr><th>Op<th>a<th>b<th>c<tr><td>x<td>✅<td>✅<td>✅</table>"
    )
    assert axes_of(read(page)) == {"column": ["a", "b", "c"]}


def test_a_tooltip_in_a_markdown_cell_is_kept(read):
    imported = read(markdown("Op | a", 'Tile<float> | <span title="hangs">❌</span>'))
    assert '| Tile&lt;float> | <abbr title="hangs">❌</abbr> |' in render_markdown(imported.matrix)


def test_an_html_table_without_marks_stays_as_it_is(read):
    layout = '<table border="1">\n<tr><td rowspan=2>Logo<td>Text\n\n<tr><td>More\n</table>\n\n'
    assert render_markdown(read(layout + markdown("Op | a", "x | ✅")).matrix).startswith(layout)


def test_the_lines_of_a_grid_cell_are_joined(read):
    imported = read(GRID)
    assert cells_of(imported) == ["segmented sort Old", "segmented sort New"]
    assert imported.matrix.ops["segmented sort"].details == {"Types": "int8, int16"}


def test_a_footnote_in_restructuredtext_becomes_a_note(read):
    matrix = read(GRID).matrix
    assert matrix.ops["segmented sort"].notes == ("1",)
    assert matrix.notes["1"].text == "Needs *much* memory."


def test_roles_links_and_substitutions_show_their_text(read):
    imported = read(LIST_TABLE)
    assert cells_of(imported) == ["fast_scan int8"]
    assert imported.matrix.ops["sort"].label == "[sort](https://example.org/sort)"


@pytest.mark.parametrize(
    ("page", "line"), [(SPANS, 6), (f"# Ops\n\n{SPANS}", 8), (GRID, 7), (LIST_TABLE, 10)]
)
def test_a_loss_has_the_line_of_its_row(read, page, line):
    [loss] = losses_of(read(page))
    assert loss.startswith(f"{line}: 'soon' under")


@pytest.mark.parametrize(
    "directive",
    [
        ".. include:: FILE",
        ".. include:: FILE\n   :literal:",
        ".. raw:: html\n   :file: FILE",
        ".. csv-table::\n   :file: FILE",
        ".. csv-table::\n   :url: file://FILE",
    ],
)
def test_directives_read_no_file(read, tmp_path, directive):
    other = tmp_path / "other.csv"
    other.write_text("Op,a\nprivate,✅\n")
    imported = read(directive.replace("FILE", str(other)) + "\n\n" + LIST_TABLE.replace("soon", "❌"))
    assert "private" not in str(imported.files)
    [loss] = losses_of(imported)
    assert loss.startswith("1: this block is not read")


def test_a_configuration_file_cannot_allow_includes(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docutils.conf").write_text("[general]\nfile_insertion_enabled: yes\n")
    (tmp_path / "other.rst").write_text(LIST_TABLE)
    with pytest.raises(InputError, match="this block is not read"):
        read(".. include:: other.rst\n", name="page.rst")


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (GRID.replace("| merge ", "| merge"), r"page:\d: this block is not read: Malformed table"),
        (LIST_TABLE.replace("     - soon\n", ""), "page:3: this block is not read: .* same number of items"),
        (LIST_TABLE.replace("list-table", "flat-table"), "page:3: the directive flat-table needs Sphinx"),
        ("```{list-table}\n* - Op\n  - a\n* - x\n  - ✅\n```\n", "page:5: .* MyST directives are not read"),
    ],
)
def test_a_table_that_is_not_read_is_refused_with_the_cause(read, page, message):
    with pytest.raises(InputError, match=message):
        read(page)
