import itertools
import random
import subprocess
import sys

import pytest

from ck_matrix import InputError, Project
from ck_matrix.resolve.cells import supported_cells
from tests.helpers import REPO, add, edit, write_root
from tests.render.pages import AWKWARD, Seen, awkward_root

PAGE = "reports/operation_support_matrix.md"
BEGIN, END = "<!-- ck-matrix: begin table -->", "<!-- ck-matrix: end -->"
TABLE = """\
| Op | single | double | half | forward | backward | Weight |
|----|:------:|:------:|:----:|:-------:|:--------:|:------:|
| sum [1] | ✅ | ✅ | ❌ | ✅ | ✅ | 0.5 |
| scan | ✅ | ✅ | | ✅ | | 0.25 |
| norm | ✅ | | | | | 0.25 |"""
NOTES = "- [1] **sum:** Half precision overflows."


def main_table(page):
    return page[page.index("| Op |") :].partition("\n\n")[0].split("\n")


def test_the_bundled_table_equals_the_published_one(reference):
    published = main_table((reference / "ck-matrices" / "current.md").read_bytes().decode())
    assert len(published) == 38
    assert main_table(Project.open(REPO).render()) == published


@pytest.mark.parametrize("root", [".", "examples/ukernel", "examples/inner_product"])
def test_the_committed_page_is_current(root):
    assert Project.open(REPO / root).stale_lines() == ""


def test_a_combination_that_is_off_makes_its_values_partial(bundled):
    add(bundled, "notes: {13: {text: Too slow., unsupported: {op: gemm_universal, dtype: fp8, gfx: gfx90a}}}")
    page = Project.open(bundled).render()
    headings, row = Seen.markdown(page).rows[:2]
    partial = [heading for heading, mark in zip(headings, row, strict=True) if mark == "🟡 [13]"]
    assert partial == ["fp8", "90a"]
    assert "\n🟡 Supported in some combinations only" in page


def test_the_partial_mark_is_never_that_of_a_state(tiny):
    add(
        tiny,
        "states: {planned: {mark: 🟡}}\nnotes: {2: {text: No., unsupported: {op: sum, precision: double, order: backward}}}",
    )
    assert "| sum [1] | ✅ | 🟠 [2] | ❌ | ✅ | 🟠 [2] |" in Project.open(tiny).render()


def random_selector(chance, axes):
    chosen = chance.sample(list(axes), chance.randint(1, len(axes)))
    return {axis: chance.sample(axes[axis], chance.randint(1, 2)) for axis in chosen}


@pytest.mark.parametrize("seed", range(5))
def test_no_row_of_full_ticks_multiplies_out_to_an_unsupported_cell(tmp_path, seed):
    chance = random.Random(seed)
    axes = {axis: [f"{axis}{number}" for number in range(3)] for axis in "abc"}
    ops, notes = {}, {}
    for number in range(60):
        ops[f"op{number}"] = op = {**axes, "notes": [number]}
        selectors = [random_selector(chance, axes) for _ in range(chance.randint(1, 3))]
        notes[number] = {"text": "Why.", chance.choice(["unsupported", "only"]): selectors}
        if chance.random() < 0.3:
            op["unsupported"] = random_selector(chance, axes)
        if chance.random() < 0.3:
            op["states"] = {chance.choice(["planned", "slow"]): random_selector(chance, axes)}
    states = {"planned": {"mark": "🚧"}, "slow": {"mark": "🐢", "supported": True}}
    declared = {axis: {"values": values} for axis, values in axes.items()}
    project = Project.open(write_root(tmp_path, axes=declared, states=states, ops=ops, notes=notes))
    supported = set(map(str, supported_cells(project.matrix)))

    page = project.render()
    headings, *rows = Seen.markdown(page).rows
    claimed = set()
    for op, row in zip(ops, rows, strict=True):
        ticked = {heading for heading, mark in zip(headings, row, strict=True) if mark in ("✅", "🐢")}
        for values in itertools.product(*map(ticked.intersection, axes.values())):
            claimed.add(" ".join([op, *values]))
    assert "🟡" in page
    assert claimed
    assert claimed <= supported


def test_the_bundled_page_lists_its_known_problems():
    section = Project.open(REPO).render().partition("## Known problems")[2]
    rows = Seen.markdown(section.partition("## Notes")[0]).rows
    assert ["mx_gemm (gfx942)", "ck", "nothing to build (mx-on-gfx942)"] in [row[:3] for row in rows]
    assert rows[-1][2] == "gives wrong results (cshuffle-odd-repeat)"
    assert "gemm_universal" in rows[-1][0]
    assert "fmha" not in rows[-1][0]


@pytest.mark.parametrize("text", AWKWARD)
def test_known_problems_come_last_unless_placed_and_stay_text(tiny, text):
    add(tiny, f"known_failures: {{slow: {{when: lanes == 8, reason: {text!r}, link: {text!r}}}}}")
    project = Project.open(tiny)
    reason = project.matrix.known_failures["slow"].reason
    page = project.render()
    assert page.startswith(f"{TABLE}\n\n{NOTES}\n\n## Known problems\n\n")
    assert Seen.markdown(page).rows[-1] == [
        "any op\nwhen lanes == 8",
        "all",
        "fails (slow)",
        f"{reason} {reason}",
    ]


def test_a_matrix_with_no_axes_still_shows_a_mark_for_each_op(tmp_path):
    notes = {1: {"text": "Broken.", "unsupported": {"op": "test_b"}}}
    write_root(tmp_path, axes={}, ops={"test_a": {}, "test_b": {}}, notes=notes)
    rows = Seen.markdown(Project.open(tmp_path).render()).rows
    assert rows == [["Op", "Supported"], ["test_a", "✅"], ["test_b", "❌"]]


def test_a_root_with_no_template_gets_its_table_and_notes(cli, tiny):
    assert cli("render", "--out", "-", root=tiny).stdout == f"{TABLE}\n\n{NOTES}\n"
    assert not (tiny / "reports").exists()


def test_check_prints_the_one_changed_line_and_writes_nothing(cli, tiny):
    assert cli("render", "--check", root=tiny).exit_code == 1
    assert cli("render", root=tiny).exit_code == 0
    assert cli("render", "--check", root=tiny).exit_code == 0
    edit(tiny / "matrix/matrix.yaml", "precision: [single]", "precision: [single, half]")
    stale = cli("render", "--check", root=tiny)
    assert stale.exit_code == 1
    assert stale.stdout.split("\n")[3:5] == [
        "-| norm | ✅ | | | | | 0.25 |",
        "+| norm | ✅ | | ✅ | | | 0.25 |",
    ]
    assert TABLE in (tiny / PAGE).read_text()


def test_prose_is_copied_and_never_run(tiny):
    prose = "{{ 7 * 7 }} {% for %} $HOME \\1\n```\n<!-- ck-matrix: nonsense -->\n```\n"
    (tiny / "matrix/page.md").write_text(f"{prose}<!-- ck-matrix:: table -->\n<!-- ck-matrix: notes -->\n")
    assert Project.open(tiny).render() == f"{prose}<!-- ck-matrix: table -->\n{NOTES}\n"


def test_attributes_make_a_table(tiny):
    (tiny / "matrix/page.md").write_text("<!-- ck-matrix: attributes precision -->")
    assert Seen.markdown(Project.open(tiny).render()).rows[:2] == [["precision", "bits"], ["single", "32"]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tabel", "unknown part 'tabel'; did you mean 'table'?"),
        ("table other", "unknown table 'other'; choose from main"),
        ("attributes", "unknown axis ''; choose from order, precision"),
        ("attributes precision bit", "unknown attribute of precision 'bit'; did you mean 'bits'?"),
    ],
)
def test_a_bad_marker_names_its_line(cli, tiny, words, message):
    (tiny / "matrix/page.md").write_text(f"# Title\n\n<!-- ck-matrix: {words} -->\n")
    failed = cli("render", root=tiny)
    assert failed.exit_code == 2
    assert failed.stderr == f"error: {tiny}/matrix/page.md:3: {message}\n"


def test_a_table_can_be_narrowed_and_reworded(tiny):
    table = (
        "{axes: order, ops: [scan, sum], op_heading: Kernel, marks: {✅: '**yes**'},"
        " headings: {order: {forward: '[on](f.md)'}},"
        " remarks: {scan: {order: {forward: '[{mark}](1.md)', backward: soon}}}}"
    )
    add(tiny, f"page: {{tables: {{small: {table}}}}}")
    lines = Project.open(tiny).render().split("\n")
    assert lines[0] == "| Kernel | [on](f.md) | backward |"
    assert lines[2:4] == ["| scan | [**yes**](1.md) | soon |", "| sum [1] | **yes** | **yes** |"]


def test_the_layout_is_checked_against_the_matrix(tiny):
    add(tiny, "page: {template: lost.md, tables: {t: {headings: {order: {forwards: x}}}}}")
    with pytest.raises(InputError) as caught:
        Project.open(tiny)
    assert [fault.message for fault in caught.value.faults] == [
        "unknown order 'forwards'; did you mean 'forward'?",
        "the template 'lost.md' does not exist",
    ]


def test_the_page_cannot_be_sent_out_of_the_root(cli, tiny):
    add(tiny, "page: {output: ../outside.md}")
    assert cli("render", root=tiny).exit_code == 2
    assert not (tiny.parent / "outside.md").exists()


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_regions_of_a_hand_written_page_change(cli, tiny, start, newline):
    def page(table, notes):
        text = (
            f"{start}# Mine\n{BEGIN}\n{table}{END}\nMore\n<!-- ck-matrix: begin notes -->\n{notes}{END}\nEnd"
        )
        return text.replace("\n", newline).encode()

    readme = tiny / "README.md"
    readme.write_bytes(page("old\n", ""))
    assert cli("render", "--check", "--out", readme, root=tiny).exit_code == 1
    cli("render", "--out", readme, root=tiny)
    assert readme.read_bytes() == page(f"\n{TABLE}\n\n", f"\n{NOTES}\n\n")
    edit(readme, "More", "Other words")
    assert cli("render", "--check", "--out", readme, root=tiny).exit_code == 0


def test_a_region_that_names_no_part_holds_the_whole_page(tiny):
    add(tiny, "page: {output: README.md}")
    (tiny / "README.md").write_text(f"<!-- ck-matrix: begin -->\n{END}\n")
    text = Project.open(tiny).write_page().read_text()
    assert text == f"<!-- ck-matrix: begin -->\n\n{TABLE}\n\n{NOTES}\n\n{END}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"Mine\n{BEGIN}\nMine too\n", f"2: this region has no {END}"),
        (f"{BEGIN}\nMine\n{BEGIN}\n{END}\n", f"1: this region has no {END}"),
        (f"Mine\n{END}\n", "2: this region has no <!-- ck-matrix: begin --> before it"),
    ],
)
def test_a_broken_region_leaves_the_file_alone(cli, tiny, text, message):
    readme = tiny / "README.md"
    readme.write_text(text)
    assert cli("render", "--out", readme, root=tiny).stderr == f"error: {readme}:{message}\n"
    assert readme.read_text() == text


@pytest.mark.parametrize("text", AWKWARD)
def test_names_and_notes_stay_text(tmp_path, text):
    seen = Seen.markdown(Project.open(awkward_root(tmp_path, text)).render())
    assert seen.rows == [["Family", "Op", text, "plain"], [text, f"{text} [1]\nengine: {text}", "✅", "❌"]]
    assert f"[1] {text}: {text}\n" in seen.text
    assert set(seen.tags) == {"table", "thead", "tbody", "tr", "th", "td", "br", "ul", "li", "strong"}


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("**a** | `Tile<128>`", "a | Tile<128>"),
        ('<abbr title="All">a</abbr> <script>x</script>', "a <script>x</script>"),
        ('[a](b "`")<img src=x>`', "a<img src=x>`"),
        ("<b onclick=x>a", "<b onclick=x>a"),
    ],
)
def test_markdown_formats_but_brings_no_html(tmp_path, markdown, shown):
    ops = {"x": {"label": markdown, "kind": ["a"], "notes": [1]}}
    write_root(tmp_path, axes={"kind": {"values": ["a"]}}, ops=ops, notes={1: {"markdown": markdown}})
    seen = Seen.markdown(Project.open(tmp_path).render())
    assert seen.rows[1] == [f"{shown} [1]", "✅"]
    assert f"[1] {shown}\n" in seen.text
    assert not {"script", "img", "b"} & set(seen.tags)


def test_plain_markdown_needs_no_template_engine_and_no_parser(tiny):
    code = "import sys, ck_matrix; ck_matrix.Project.open(sys.argv[1]).render(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tiny], cwd=REPO, text=True).split()
    assert "ck_matrix.render.markdown" in loaded
    assert not {"jinja2", "markdown_it"} & set(loaded)
