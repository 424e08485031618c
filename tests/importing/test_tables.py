import csv
import io
import itertools
import random
import textwrap

import pytest
from tabulate import tabulate

from ck_matrix import InputError, Project
from ck_matrix.importing import matrix_of_page
from ck_matrix.render.markdown import render_markdown
from ck_matrix.render.marks import marks
from ck_matrix.resolve.cells import supported_cells
from tests.helpers import REPO, write_root
from tests.importing.fuzzing import SEEDS, exercise, mutate
from tests.importing.tables import axes_of, cells_of, losses_of, markdown, warnings_of
from tests.render.pages import AWKWARD, Seen, awkward_root

ROWS = [
    ["Family", "Op", "fp16", "fp8", "90a", "942", "Weight"],
    ["GEMM", "plain", "✅", "❌", "✅", "✅", "0.75"],
    ["GEMM", "fused", "", "✅", "❌", "✅", "0.25"],
    ["Norm", "layer", "❌", "", "❌", "❌", ""],
]


def delimited(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


CSV, TSV, MARKDOWN = delimited(), delimited(delimiter="\t"), markdown(*map(" | ".join, ROWS))


WORDS = [[{"✅": "yes", "❌": "no"}.get(cell, cell) for cell in row] for row in ROWS]
HTML = "<table>\n" + "".join(f"<tr><td>{'<td>'.join(row)}\n" for row in ROWS) + "</table>"
LIST_TABLE = ".. list-table::\n\n" + "".join("   * - " + "\n     - ".join(row) + "\n" for row in ROWS)

SAVED = {
    "markdown": MARKDOWN,
    "markdown from windows": ("\ufeff" + MARKDOWN).replace("\n", "\r\n"),
    "no outer bars": MARKDOWN.replace("\n| G", "\nG").replace("5 |\n", "5\n"),
    "quoted": "> " + MARKDOWN.replace("\n", "\n> "),
    "in a tab": '=== "Ops"\n\n' + textwrap.indent(MARKDOWN, "    "),
    "prose below": f"{MARKDOWN}That is all.",
    "legends": markdown("Mark | Meaning", "✅ | Good")
    + "\n"
    + markdown("A | B", "❌ | Bad")
    + "\n"
    + MARKDOWN,
    "yes and no elsewhere": f"{MARKDOWN}\n{markdown('Question | Answer', 'Is it free | yes')}",
    "csv": CSV,
    "tabs": TSV,
    "a tab inside a cell": TSV.replace("\tOp", '\t"Our\top"'),
    "bars": delimited(delimiter="|"),
    "unicode text": TSV.encode("utf-16"),
    "semicolons and commas": "sep=;\n" + delimited(delimiter=";").replace("0.", "0,"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "spaces": CSV.replace(",", " , "),
    "blank rows": CSV.replace("\n", "\n,,,,,,\n"),
    "title and footer": f"Support, by type\n\n{CSV}\nExported today\n",
    "header twice": CSV.replace("Norm,", f"\n{CSV.splitlines()[0]}\nNorm,"),
    "capitals": CSV.replace("fp", "FP").replace("90a", "GFX90A"),
    "words": CSV.replace("✅", "Yes").replace("❌", "NO").replace(",,", ",n/a,"),
    "other symbols": CSV.replace("✅", "✔\ufe0f").replace("❌", ":x:").replace(",,", ",–,"),
    "percent": CSV.replace("0.75", "75 %").replace("0.25", ".25"),
    "row numbers": delimited([[at or "", *row] for at, row in enumerate(ROWS)]),
    "names last": delimited([[*row[2:], row[1], row[0]] for row in ROWS]),
    "empty columns": delimited([["", *row, "" if at else "Owner", ""] for at, row in enumerate(ROWS)]),
    "groups above": f",,dtype,,gfx,,\n{CSV}",
    "title with a comma": f"Support, by type\n{CSV}",
    "html": HTML,
    "html page": f"<!DOCTYPE html><title>Ops</title><table><tr><td>Menu<td>{HTML}</table>",
    "html in markdown": f"# Ops\n\n<div>\n{HTML.replace('<tr>', chr(10) + '<tr>')}\n</div>\n",
    "list table": LIST_TABLE,
    "list table in a tab": ".. tab-item:: Ops\n   :sync: ops\n\n" + textwrap.indent(LIST_TABLE, "   "),
    "csv table": ".. csv-table::\n\n" + textwrap.indent(CSV, "   "),
    "grid table": tabulate(WORDS[1:], WORDS[0], "grid", disable_numparse=True),
    "simple table": tabulate(WORDS[1:], WORDS[0], "rst", disable_numparse=True),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    imported = read(SAVED[form])
    assert axes_of(imported) == {"dtype": ["fp16", "fp8"], "gfx": ["gfx90a", "gfx942"]}
    assert cells_of(imported) == ["plain fp16 gfx90a", "plain fp16 gfx942", "fused fp8 gfx942"]
    assert [op.family for op in imported.matrix.ops.values()] == ["GEMM", "GEMM", "Norm"]
    weights = {op: weight.text for op, weight in imported.matrix.weights.items()}
    assert weights == {"plain": "0.75", "fused": "0.25"}
    assert losses_of(imported) == []


def test_the_yaml_is_what_a_person_would_write(read):
    assert read(SEEDS[1]).files["matrix/ops.yaml"].partition("\nops:\n")[2] == (
        "  one:\n    engine: one/\n    details: {Owner: Ada}\n    dtype: [fp16, bf16]\n    gfx: [gfx942]\n"
        "    unsupported: {dtype: bf16}\n    notes: [1]\n\n"
        "  two:\n    dtype: [fp16]\n    gfx: [gfx942]\n    supported: false\n"
    )


@pytest.mark.parametrize("suffix", ["md", "csv"])
def test_what_render_wrote_can_be_imported(tiny, tmp_path, suffix):
    for root in (REPO, tiny):
        project = Project.open(root)
        page = project.write_page(tmp_path / f"page.{suffix}")
        assert supported_cells(matrix_of_page(page, like=project.matrix)) == supported_cells(project.matrix)
        alone = matrix_of_page(page)
        assert len(supported_cells(alone)) == len(supported_cells(project.matrix))
        assert suffix == "csv" or render_markdown(alone) == page.read_text()


@pytest.mark.parametrize("format_", ["markdown", "csv"])
@pytest.mark.parametrize("text", [*AWKWARD, "no", "3.0", "'=1", "a: b #c"])
def test_awkward_names_survive(read, tmp_path, format_, text):
    project = Project.open(awkward_root(tmp_path, text))
    matrix = read(project.render(format_), like=project.matrix).matrix
    assert marks(matrix) == marks(project.matrix)
    assert matrix.ops[text].family == text
    assert matrix.ops[text].details["engine"] == text


def test_prose_stays_text(read):
    prose = (
        "{{ 7 * 7 }} {% if %}\n<!-- ck-matrix: table -->\n<!-- ck-matrix:: x -->\n\n"
        f"```\n{markdown('Op | a', 'x | ✅')}<!-- ck-matrix: notes -->\n```\n\n- [x] Done\n\n[1]: a.md\n\n"
    )
    imported = read(prose + MARKDOWN)
    assert render_markdown(imported.matrix).startswith(prose + "| Family |")
    assert list(imported.matrix.ops) == ["plain", "fused", "layer"]
    assert imported.matrix.notes == {}


def test_the_prose_of_a_copied_page_becomes_markdown(read):
    page = (
        f'"Fast" *ops*\n{TSV}\n• One <b>\n\nType\tBytes\nfp8\t1\n\nMore\tops\n\nOp\tfp8\t942\nnew\t✅\t✅\n'
    )
    seen = Seen.markdown(render_markdown(read(page).matrix))
    assert '"Fast" *ops*' in seen.text
    assert "One <b>" in seen.text
    assert seen.tags.count("table") == 3
    assert seen.tags.count("li") == 1
    assert ["fp8", "1"] in seen.rows


def test_footnotes_in_other_forms(read):
    table = markdown("Op | a", "one[^big], [2] | ✅", "Tile[float] | ✅")
    matrix = read(f"{table}\n[^big]: Needs `-DX`\n    and time.\n\n- [2] **one:** Slow.\n\nEnd\n").matrix
    assert {name: op.notes for name, op in matrix.ops.items()} == {"one": ("big", "2"), "Tile[float]": ()}
    assert render_markdown(matrix).endswith(
        "\n\n- [big] Needs `-DX` and time.\n- [2] **one:** Slow.\n\nEnd\n"
    )


@pytest.mark.parametrize(
    ("header", "row", "given", "sizes"),
    [
        ("fp16 odd bf16 nn nt sm_80", "✅✅✅✅✅✅", {}, {"dtype": 3, "layout": 2, "arch": 1}),
        ("fp16 bf16 odd rcr", "✅✅✅✅", {}, {"dtype": 3, "layout": 1}),
        ("fp16 bf16 up down", "✅❌❌✅", {}, {"dtype": 2, "column": 2}),
        ("works bf16 LoRA graphs", "✅✅✅✅", {}, {"column": 4}),
        ("cpu tpu 942 950", "❌❌✅✅", {}, {"gfx": 4}),
        ("64 512 1024 N", "✅✅✅✅", {}, {"column": 4}),
        ("id=a id=b Host=c", "✅✅✅", {}, {"column_id": 2, "host": 1}),
        ("a b c d e", "✅✅✅✅✅", {"x": ["A..c"], "y": ["d"]}, {"x": 3, "y": 1, "column": 1}),
        ("fp16 942", "✅❌", {"all": ["fp16", "942"]}, {"all": 2}),
    ],
)
def test_columns_are_grouped_into_axes(read, header, row, given, sizes):
    imported = read(f"Op,{header.replace(' ', ',')}\nx,{','.join(row)}\n", axes=given)
    assert {name: len(values) for name, values in axes_of(imported).items()} == sizes
    assert losses_of(imported) == []


def test_tables_with_other_columns_add_up(read):
    desktop = markdown("Op | Linux | Windows", "blur | ✅ | ❌")
    mobile = markdown("Op | Android | iOS", "blur | ❌ | ✅", "warp | ✅ | ")
    assert cells_of(read(f"{desktop}\n{mobile}")) == ["blur Linux", "blur iOS", "warp Android"]


BY_TYPE_AND_GPU = markdown("Op | fp16 | fp8", "x | ✅ | ✅") + "\n## GPUs\n" + markdown("Op | 942", "x | ✅")


def test_tables_with_other_axes_are_not_multiplied(read):
    imported = read(BY_TYPE_AND_GPU)
    assert cells_of(imported) == ["x fp16", "x fp8", "gpus/x gfx942"]
    assert warnings_of(imported) == ["8: x is on line 3 too, so this row is the op gpus/x"]
    assert Seen.markdown(render_markdown(imported.matrix)).rows == Seen.markdown(BY_TYPE_AND_GPU).rows


def test_tables_are_multiplied_where_the_user_names_their_axes(read):
    imported = read(BY_TYPE_AND_GPU, axes={"dtype": ["fp16..fp8"], "gfx": ["942"]})
    assert cells_of(imported) == ["x fp16 gfx942", "x fp8 gfx942"]


def test_rows_that_disagree_stay_apart(read):
    first, second = markdown("Op | a | b", "x | ✅ | ❌"), markdown("Op | b | c", "x | ✅ | ✅")
    assert cells_of(read(f"{first}\n## New\n{second}")) == ["x a", "new/x b", "new/x c"]


def test_a_table_that_gains_columns_gets_a_warning(read):
    page = markdown("Op | a", "x | ✅") + "\n" + markdown("Op | a | b", "w | ✅ | ✅")
    assert warnings_of(read(page)) == ["1: this table now shows other tables' columns too"]


def test_text_between_the_marks_is_a_detail(read):
    assert read("Op,a,Since,b\nx,✅,6.2,❌\n").matrix.ops["x"].details == {"Since": "6.2"}


def test_text_that_says_no_is_no_column_of_marks(read):
    imported = read("Op,Enum,a\nx,Not supported,❌\nw,R_8I,✅\n")
    assert axes_of(imported) == {"column": ["a"]}


def test_a_page_with_partial_marks_and_known_problems_comes_back(read, tmp_path):
    root = write_root(
        tmp_path / "root",
        axes={"dtype": {"values": ["fp16", "fp8"]}, "gfx": {"values": ["gfx90a", "gfx942"]}},
        ops={"x": {"dtype": ["fp16", "fp8"], "gfx": ["gfx90a", "gfx942"], "notes": [1]}},
        notes={1: {"text": "Too old.", "unsupported": {"dtype": "fp8", "gfx": "gfx90a"}}},
        known_failures={"slow": {"cells": {"op": "x"}, "reason": "⚠ Hangs."}},
    )
    page = Project.open(root).render()
    imported = read(page)
    assert "🟡 [1]" in page
    assert list(imported.matrix.ops) == ["x"]
    assert render_markdown(imported.matrix) == page


def test_a_title_names_the_axis(read):
    assert axes_of(read("## Op by host\n" + markdown("Op | a | b", "x | ✅ | ✅"))) == {"host": ["a", "b"]}


def test_a_table_of_words_beside_one_of_symbols_is_named(read):
    assert warnings_of(read(SAVED["yes and no elsewhere"])) == [
        "7: this table stays prose, as it has words for marks; --mark yes=supported reads it"
    ]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("Class,Users,a\nGate,one,✅\nPlain,two,✅\n", ["Gate", "Plain"]),
        ("Op,Kernel,a\nGEMM,one,✅\nGEMM,two,✅\n", ["one", "two"]),
        ("Op,Description,a,b\nx,First,✅,✅\nx,Second,✅,✅\n", ["x", "x_2"]),
        ("Op,Needs,a,b\nx,One,✅,✅\nx,,✅,✅\nw,Two,✅,✅\nw,Two,✅,✅\n", ["x", "x_2", "w", "w_2"]),
        ("Op,About,a\nx,⚠ slow,yes\nw,Sum,yes\nz,Scan,no\n", ["x", "w", "z"]),
    ],
)
def test_the_names_are_the_first_column_of_unique_text(read, page, names):
    assert list(read(page).matrix.ops) == names


@pytest.mark.parametrize(
    ("cell", "is_supported"),
    [
        ("Yes <sup>[[1]](#n1)</sup>", True),
        ("No (hangs)", False),
        ("❌ GPU <br/> ❌ CPU", False),
        ("from 6.2 ✅ with a flag", True),
        ("✅ train <br> ❌ infer", False),
        ("n/a (no device)", False),
    ],
)
def test_a_cell_keeps_its_words_round_its_mark(read, cell, is_supported):
    imported = read(markdown("Op | a | b", f"x | {cell} | ", "w | Unsupported | Yes"))
    assert f"| x | {cell} | |" in render_markdown(imported.matrix)
    assert ("x a" in cells_of(imported)) == is_supported
    assert losses_of(imported) == []


def test_a_cell_with_two_marks_gets_a_warning(read):
    assert warnings_of(read(markdown("Op | a", "x | ✅/❌"))) == [
        "3: '✅/❌' under a holds two different marks, so it is not supported"
    ]


def test_a_file_with_a_row_for_each_cell_is_pivoted(read):
    imported = read("op,dtype,supported,note\nadd,fp16,yes,\nadd,fp32,yes,\nmul,fp16,no,hangs\n")
    assert cells_of(imported) == ["add fp16", "add fp32"]
    assert imported.matrix.ops["mul"].details == {"note": "hangs"}


def test_a_listed_cell_that_is_contradicted_is_named(read):
    imported = read("op,dtype,supported\nadd,fp16,yes\nadd,fp8,yes\nadd,fp16,no\n")
    assert losses_of(imported) == ["2: this row says 'yes', but its cell is ❌"]


def test_random_lists_of_cells_give_just_those_cells(read):
    rng = random.Random(3)
    everything = list(itertools.product(["add", "mul"], ["fp16", "fp8", "bf16"], ["gfx90a", "gfx942"]))
    for _ in range(15):
        listed = {cell: rng.choice(["yes", "no"]) for cell in rng.sample(everything, 9)}
        imported = read(
            delimited([["op", "dtype", "gfx", "works"], *([*cell, listed[cell]] for cell in listed)])
        )
        assert set(cells_of(imported)) == {" ".join(cell) for cell in listed if listed[cell] == "yes"}
        assert losses_of(imported) == []


def test_further_states_and_remarks_are_kept(read):
    page = "- 🟡 = Slow\n\n" + markdown(
        "Op | a | b | c | d | Owner", "x<br>old | 🟡 | ⭐ | [❌](1.md) | wip | Ada"
    )
    imported = read(page, meanings={"WIP": "planned"})
    states = imported.matrix.states.values()
    assert {state.name: (state.mark, state.meaning, state.supported) for state in states} == {
        "partial": ("🟡", "Slow", True),
        "white_medium_star": ("⭐", "White medium star", False),
        "planned": ("wip", "Planned", False),
    }
    assert render_markdown(imported.matrix).endswith(page.splitlines(keepends=True)[-1])
    assert cells_of(read(page, meanings={"⭐": "supported", "🟡": "unsupported"})) == ["x b"]


@pytest.mark.parametrize(
    ("row", "loss"),
    [
        (" | ✅ | | ✅ | ", "the row has no name, so it is left out"),
        ("Total | | | | 1", "'1' under Weight is left out; it must be a number, in a row with marks"),
        ("y | ✅ | | ✅ | -1", "'-1' under Weight is left out; it must be a number, in a row with marks"),
        (
            "y | ✅ | | ✅ | 1,000",
            "'1,000' under Weight is left out; it must be a number, in a row with marks",
        ),
        (
            "y | ✅ | soon | ✅ | ",
            "'soon' under fp8 is no mark and counts as blank; --mark can say what it means",
        ),
        ("y | ✅ | | ✅ | | ✅", "'✅' under no heading is left out"),
        ("y" * 161 + " | ✅ | | ✅ | 1", "the row has too long a name, so it is left out"),
        (
            "y | ✅ | | ❌ | ",
            "'✅' under fp16 became '❌', as another axis has no mark so good; --axis can group the columns otherwise",
        ),
    ],
)
def test_what_is_not_carried_over_is_named(read, row, loss):
    imported = read(markdown("Op | fp16 | fp8 | 942 | Weight", "x | ✅ | ✅ | ✅ | 1", row))
    assert losses_of(imported) == [f"4: {loss}"]


def test_the_proof_sees_words_that_the_page_drops(read):
    assert losses_of(read(markdown("Op | a", "x | ✅ {mark}"))) == ["3: '✅ {mark}' under a became '✅ ✅'"]


def test_a_citation_with_no_footnote_gets_a_warning(read):
    assert warnings_of(read(markdown("Op | a", "x [7] | ✅"))) == [
        "3: the page has no footnote [7]; the citation stays in the label"
    ]


def test_one_unreadable_table_does_not_stop_the_others(read):
    imported = read(markdown("Op | a | ", "x | ✅ | ✅") + "\n" + markdown("Op | a", "w | ✅"))
    assert cells_of(imported) == ["w a"]
    assert losses_of(imported) == ["1: column 3 holds marks and has no heading"]


def test_rows_cut_off_by_a_blank_line_are_reported(read):
    assert losses_of(read(MARKDOWN.replace("| Norm", "\n| Norm"))) == [
        "6: these marks are in no table; look for a blank line above them, or a `|---|` line that does not fit the header"
    ]


def test_a_row_of_blanks_has_no_cells(read):
    assert cells_of(read(markdown("Op | a", "**Section** | ", " | ", "x | ✅"))) == ["x a"]


REFUSED = {
    "page: holds no table in Markdown": "",
    "page:1: this table of marks has no column of names": "a,b\n✅,❌\n",
    "page:1: no table has a column of marks such as ✅ and ❌; this one holds 'X', and --mark": "Op,a\nw,X\n",
    "page:1: its rows multiply out past the limit": "a,b,c,ok\n"
    + "".join(f"a{n},b{n},c{n},yes\n" for n in range(60)) * 2,
    "page: is JSON": '{"a": [\n1, true,\n2, false]}',
    "page: is XML": '<?xml version="1.0"?>\n<testsuites/>',
    "page: its markup is nested too deeply": "<html>" + "<div>" * 600,
    "page: not a text file": b"PK\3\4\0\0",
    "page:2: not UTF-8 text": b"a\n\xe9",
    "page: its marks were lost": CSV.encode("cp1252", errors="replace"),
    "page:2: cannot be read as CSV: a quotation mark is not closed": CSV.replace("plain", '"plain'),
    "page:1: columns 3 and 4 are both 'FP16'": CSV.replace("fp8", "FP16"),
    "page:1: column 4 holds marks and has no heading": CSV.replace("fp8", ""),
    "page:1: no row of this table has a name of up to 160": markdown("Op | a", "x" * 161 + " | ✅"),
    "page: past the limit of 20,000 lines": CSV + "\n" * 20_000,
    "page:1: past the limit of 500 columns": "Op" + ",a" * 500 + "\nx,✅",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_its_cause(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


def test_random_tables_keep_every_mark(read):
    rng = random.Random(1)
    ranked = ["✅", "🟡", "❓", "❌"]
    for _ in range(25):
        rows = [["Op", "fp16", "fp8", "bf16", "rcr", "rrr", "ccr", "90a", "942", "950"]]
        for number in range(6):
            best, *worse = ranked[rng.randrange(4) :]
            axes = [[best, *rng.choices([best, *worse, ""], k=2)] for _ in range(3)]
            rows.append([f"op{number}", *(mark for axis in axes for mark in rng.sample(axis, 3))])
        imported = read(delimited(rows))
        assert Seen.markdown(render_markdown(imported.matrix)).rows == rows
        assert losses_of(imported) == []


def test_damaged_pages_give_a_result_or_an_error(tmp_path):
    rng, path, outcomes = random.Random(2), tmp_path / "page", []
    for _ in range(400):
        path.write_bytes(mutate(rng.choice(SEEDS), rng))
        outcomes.append(exercise(path))
    assert set(outcomes) == {True, False}
