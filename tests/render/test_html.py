"""What the HTML page says, read without a browser."""

import itertools
import math
import re

import pytest

from ck_matrix import InputError, Project
from ck_matrix.load.matrix import load_matrix
from ck_matrix.model.results import STATUSES
from ck_matrix.model.trends import Trend
from ck_matrix.render.digest import RunDigest
from ck_matrix.render.html import render_html
from ck_matrix.resolve.cells import supported_cells
from tests.helpers import REPO, add
from tests.render.pages import Seen, result, run_of


def symbols_by_name(html):
    return dict(re.findall(r'aria-label="([a-z ]+)">(.)</b>', html))


def test_the_table_equals_the_markdown_one(matrix):
    rows = Seen(render_html(matrix)).rows[2:38]
    signs = {"✅": "●", "❌": "✕", "": ""}
    published = Seen.markdown((REPO / matrix.page.output).read_text()).rows[1:37]
    for row, published_row in zip(rows, published, strict=True):
        assert [mark.rstrip("*") for mark in row[2:17]] == [signs[mark] for mark in published_row[2:17]]


def test_every_status_has_a_sign_of_its_own_and_a_place(tiny):
    add(tiny, "known_failures: {slow: {when: lanes == 8, reason: The vendor knows.}}")
    matrix = load_matrix(tiny)
    cells = supported_cells(matrix)
    results = [result(cells[0], "passed", flaky=True), result(cells[1], "passed", verified=True)]
    for cell, status in zip(itertools.cycle(cells[1:-1]), STATUSES):
        results.append(result(cell, status, known_failure="slow" if "known" in status else None))
    html = render_html(matrix, run_of(matrix, results, shard=(1, 4)))
    assert len(set(symbols_by_name(html).values())) == 9
    badges = re.findall(r'<h3><span class="badge[ a-z]*">(.*?)<', html)
    assert badges[5:8] == ["unexpected-pass", "flaky", "known-failure"]
    assert "slow: The vendor knows." in html
    assert "shard 1/4 alone" in html
    assert "Partial run" not in html


def test_supported_and_verified_never_share_a_sign(matrix):
    supported = symbols_by_name(render_html(matrix))["supported"]
    assert supported not in symbols_by_name(render_html(matrix, run_of(matrix, []))).values()


def test_the_header_names_uncommitted_changes(matrix):
    results = run_of(matrix, [], commit="0123456789abcdef", uncommitted=True)
    assert "commit 0123456789ab with uncommitted changes" in " ".join(
        Seen(render_html(matrix, results)).text.split()
    )


def test_a_run_that_executed_nothing_says_why_it_is_not_green(matrix):
    skipped = result(supported_cells(matrix)[0], "skipped", not_run_cause="test")
    text = Seen(render_html(matrix, run_of(matrix, [skipped]))).text
    assert "Not green" in text
    assert "Nothing was executed." in text
    assert "Every planned test skipped in 1 supported cell" in text


def test_32_000_failures_make_a_small_page_that_names_every_failed_cell(matrix):
    cells = supported_cells(matrix)
    many = sorted(itertools.islice(itertools.cycle(cells), 32_000))
    failure = {"error": "e" * 1000, "log": "l" * 10_000}
    html = render_html(matrix, run_of(matrix, (result(cell, "wrong", **failure) for cell in many)))
    assert len(html.encode()) < 900_000
    assert "32,000 targets" in html
    assert "31,500 more" in html
    assert all(f"--target demo:{cell.id}:" in html for cell in cells)


@pytest.mark.parametrize(
    ("status", "fields", "reason"),
    [
        (None, {}, "Not in this run's plan"),
        (None, {"shard": (1, 2)}, "Not in this shard"),
        (None, {"only": "op=scan"}, "narrowed to op=scan"),
        (None, {"backend": "other"}, "no space for the back end other"),
        ("built", {}, "Built and not run: no GPU"),
        ("skipped", {}, "Skipped. It needs a network."),
    ],
)
def test_an_untested_cell_has_its_reason(tiny, status, fields, reason):
    matrix = load_matrix(tiny)
    first, *others = supported_cells(matrix)
    results = [result(cell, "passed") for cell in others]
    if status:
        results.append(result(first, status, not_run="no GPU", error="It needs a network."))
    text = Seen(render_html(matrix, run_of(matrix, results, **{"backend": "command", **fields}))).text
    assert "6 of 7 tested" in text
    assert reason in text


def test_a_cell_with_no_target_says_so(matrix):
    empty = supported_cells(matrix)[:1]
    html = render_html(matrix, run_of(matrix, [], backend="ck"), digest=RunDigest(empty_cells=empty))
    assert "1 cell:</strong> The rules leave no valid target." in html
    assert "2 cells:</strong> Known gap mx-on-gfx942" in html


def test_a_report_shows_the_known_problems_of_its_own_back_end(matrix):
    assert "cshuffle-odd-repeat" in render_html(matrix, run_of(matrix, [], backend="ck"))
    assert "cshuffle-odd-repeat" not in render_html(matrix, run_of(matrix, [], backend="triton"))


def test_ops_that_the_template_leaves_out_still_get_a_row(tiny):
    add(tiny, "page: {tables: {small: {ops: [scan]}}}")
    seen = Seen(Project.open(tiny).render("html"))
    assert "Other ops" in seen.text
    assert [row[0] for row in seen.rows if "●" in row] == ["scan", "sum [1]", "norm"]


def test_the_prose_brings_no_html_and_no_second_legend(tiny):
    (tiny / "matrix/page.md").write_text(
        "# Sums\n\n<script>alert(1)</script>\n\n<!-- private -->\n\n[Docs][docs] mark it ✅.\n\n"
        "<!-- ck-matrix: table -->\n\n| Mark | Meaning |\n|--|--|\n| ✅ | It is there |\n\n"
        "[docs]: https://example.org/docs\n"
    )
    html = Project.open(tiny).render("html")
    seen = Seen(html)
    assert seen.tags.count("script") == 2
    assert "https://example.org/docs" in seen.links
    assert "Docs mark it ●." in seen.text
    assert "private" not in html
    assert "It is there" not in html


def test_a_bad_marker_names_its_line(tiny):
    (tiny / "matrix/page.md").write_text("# Title\n\n<!-- ck-matrix: table other -->\n")
    with pytest.raises(InputError, match=r"page\.md:3: unknown table 'other'"):
        Project.open(tiny).render("html")


def test_trends_are_drawn_to_scale(tiny):
    days = [("2026-05-01", 0), ("2026-05-02", 10), ("2026-05-03", math.nan), ("2026-05-05", 40)]
    trends = [
        Trend("Coverage", "%", {"sum": days}),
        Trend("Nothing yet", "ms", {"sum": []}),
        Trend("Flat", "ms", {str(number): [("2026-05-01", 0)] for number in range(10)}),
    ]
    html = render_html(load_matrix(tiny), trends=trends)
    assert 'points="60.0,156.0 162.0,120.0 468.0,12.0"' in html
    assert html.count("<figure") == 2
    assert "2 more lines in the table alone" in html


def test_nearly_all_is_not_rounded_to_all(tiny):
    html = render_html(load_matrix(tiny), trends=[Trend("Rate", "%", {"passed": [("2026-05-01", 99.997)]})])
    assert "passed: 99.9%" in html
