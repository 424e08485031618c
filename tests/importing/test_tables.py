import csv
import io
import random

import pytest

from ck_matrix import InputError, Project
from ck_matrix.importing import import_page, matrix_of_page
from ck_matrix.render.markdown import render_markdown
from ck_matrix.render.marks import marks
from ck_matrix.resolve.cells import supported_cells
from tests.helpers import REPO
from tests.importing.fuzzing import SEEDS, exercise, mutate
from tests.render.pages import AWKWARD, Seen, awkward_root

ROWS = [
    ["Family", "Op", "fp16", "fp8", "90a", "942", "Weight"],
    ["GEMM", "plain", "✅", "❌", "✅", "✅", "0.75"],
    ["GEMM", "fused", "", "✅", "❌", "✅", "0.25"],
    ["Norm", "layer", "❌", "", "❌", "❌", ""],
]


def markdown(*lines):
    header, *rows = (f"| {line} |\n" for line in lines)
    return header + "|-" * (header.count("|") - 1) + "|\n" + "".join(rows)


def delimited(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


CSV, TSV, MARKDOWN = delimited(), delimited(delimiter="\t"), markdown(*map(" | ".join, ROWS))


@pytest.fixture
def read(tmp_path):
    def read_page(content, **options):
        path = tmp_path / "page"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return import_page(path, **options)

    return read_page


def axes_of(imported):
    return {name: list(axis.values) for name, axis in imported.matrix.axes.items()}


def cells_of(imported):
    return list(map(str, supported_cells(imported.matrix)))


def warnings_of(imported):
    return [f"{fault.location.line}: {fault.message}" for fault in imported.unplaced]


SAVED = {
    "markdown": MARKDOWN,
    "markdown from windows": ("\ufeff" + MARKDOWN).replace("\n", "\r\n"),
    "no outer bars": MARKDOWN.replace("\n| G", "\nG").replace("5 |\n", "5\n"),
    "quoted": "> " + MARKDOWN.replace("\n", "\n> "),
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
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    imported = read(SAVED[form])
    assert axes_of(imported) == {"dtype": ["fp16", "fp8"], "gfx": ["gfx90a", "gfx942"]}
    assert cells_of(imported) == ["plain fp16 gfx90a", "plain fp16 gfx942", "fused fp8 gfx942"]
    assert [op.family for op in imported.matrix.ops.values()] == ["GEMM", "GEMM", "Norm"]
    assert {op: own.text for op, own in imported.matrix.weights.items()} == {"plain": "0.75", "fused": "0.25"}
    assert warnings_of(imported) == []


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
    assert (matrix.ops[text].family, matrix.ops[text].details["engine"]) == (text, text)


def test_prose_stays_text(read):
    prose = (
        "{{ 7 * 7 }} {% if %}\n<!-- ck-matrix: table -->\n<!-- ck-matrix:: x -->\n\n"
        f"```\n{markdown('Op | a', 'x | ✅')}<!-- ck-matrix: notes -->\n```\n\n- [x] Done\n\n[1]: a.md\n\n"
    )
    imported = read(prose + MARKDOWN)
    assert render_markdown(imported.matrix).startswith(prose + "| Family |")
    assert (list(imported.matrix.ops), imported.matrix.notes) == (["plain", "fused", "layer"], {})


def test_the_prose_of_a_copied_page_becomes_markdown(read):
    page = (
        f'"Fast" *ops*\n{TSV}\n• One <b>\n\nType\tBytes\nfp8\t1\n\nMore\tops\n\nOp\tfp8\t942\nnew\t✅\t✅\n'
    )
    seen = Seen.markdown(render_markdown(read(page).matrix))
    assert '"Fast" *ops*' in seen.text
    assert "One <b>" in seen.text
    assert (seen.tags.count("table"), seen.tags.count("li")) == (3, 1)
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
    assert warnings_of(imported) == []


def test_tables_share_ops_and_axes_unless_a_mark_would_be_lost(read):
    tables = {
        "Small": markdown("Op | a | b", "one | ✅ | ❌", "two | ✅ | ✅"),
        "Large": markdown("Op | a | b", "three | ❌ | ✅"),
        "Op by host": markdown("Op | c | d", "one | ✅ | ✅", "two | ❌ | ❌"),
    }
    page = "".join(f"## {title}\n{table}\n" for title, table in tables.items())
    imported = read(page)
    assert axes_of(imported) == {"column": ["a", "b"], "host": ["c", "d"]}
    assert cells_of(imported) == ["one a c", "one a d", "two a", "two b", "three b"]
    assert warnings_of(imported) == ["16: two is on line 5 too, so this row is the op two_2"]
    assert Seen.markdown(render_markdown(imported.matrix)).rows == Seen.markdown(page).rows


def test_further_states_and_remarks_are_kept(read):
    page = "- 🟡 = Slow\n\n" + markdown(
        "Op | a | b | c | d | Owner", "x<br>old | 🟡 | ⭐ | [❌](1.md) | wip | Ada"
    )
    imported = read(page, meanings={"WIP": "planned"})
    assert {name: (own.mark, own.meaning, own.supported) for name, own in imported.matrix.states.items()} == {
        "partial": ("🟡", "Slow", True),
        "white_medium_star": ("⭐", "White medium star", False),
        "planned": ("wip", "Planned", False),
    }
    assert render_markdown(imported.matrix).endswith(page.splitlines(keepends=True)[-1])
    assert cells_of(read(page, meanings={"⭐": "supported", "🟡": "unsupported"})) == ["x b"]


@pytest.mark.parametrize(
    ("row", "warning"),
    [
        (" | ✅ | | ✅ | ", "the row has no name, so it is left out"),
        ("Total | 1 | 1 | 1 | ", "the row has no marks, so it is left out"),
        (
            "y | ✅ | ✅/❌ | ✅ | ",
            "'✅/❌' under fp8 is no mark, so the cell counts as blank; --mark can say",
        ),
        ("y | ✅ | | ✅ | | ✅", "'✅' lies beyond the last heading and is left out"),
        ("y [7] | ✅ | | ✅ | ", "the page has no footnote [7]; the citation stays in the label"),
        ("y | ✅ | | ✅ | -1", "the weight '-1' is left out; write a number such as 0.25"),
        ("y | ✅ | | ✅ | 1,000", "the weight '1,000' is left out; write a number such as 0.25"),
        (
            "y" * 161 + " | ✅ | | ✅ | 1",
            "the name is past the limit of 160 characters, so the row is left out",
        ),
        ("x | ✅ | | ✅ | ", "x is on line 3 too, so this row is the op x_2"),
        (
            "y | ✅ | | ❌ | ",
            "no cells of y give these marks, as another axis has none so good: fp16 from ✅ to ❌",
        ),
    ],
)
def test_what_cannot_be_placed_is_reported(read, row, warning):
    [found] = warnings_of(read(markdown("Op | fp16 | fp8 | 942 | Weight", "x | ✅ | ✅ | ✅ | 1", row)))
    assert found.startswith(f"4: {warning}")


def test_rows_cut_off_by_a_blank_line_are_reported(read):
    assert warnings_of(read(MARKDOWN.replace("| Norm", "\n| Norm"))) == [
        "6: these marks are in no table, so they stay prose; is there a blank line above them?"
    ]


def test_a_row_of_blanks_has_no_cells(read):
    assert cells_of(read(markdown("Op | a", "**Section** | ", " | ", "x | ✅"))) == ["x a"]


REFUSED = {
    "page: holds no table of marks": "",
    "page: holds no table of marks such": "a,b\n✅,❌\n",
    "page: not a text file": b"PK\3\4\0\0",
    "page:2: not UTF-8 text": b"a\n\xe9",
    "page: its marks were lost": CSV.encode("cp1252", errors="replace"),
    "page:2: cannot be read as CSV: a quotation mark is not closed": CSV.replace("plain", '"plain'),
    "page:1: columns 3 and 4 are both 'FP16'": CSV.replace("fp8", "FP16"),
    "page:1: column 4 holds marks and has no heading": CSV.replace("fp8", ""),
    "page:3: the row has no name": markdown("Op | a", " | ✅", "x | what"),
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
        assert warnings_of(imported) == []


def test_damaged_pages_give_a_result_or_an_error(tmp_path):
    rng, path, outcomes = random.Random(2), tmp_path / "page", []
    for _ in range(400):
        path.write_bytes(mutate(rng.choice(SEEDS), rng))
        outcomes.append(exercise(path))
    assert set(outcomes) == {True, False}
