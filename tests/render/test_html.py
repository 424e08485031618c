import itertools
import math
import re
import shutil

import pytest

from ck_matrix.load.matrix import load_matrix
from ck_matrix.model.results import STATUSES
from ck_matrix.model.targets import Cell
from ck_matrix.model.trends import Trend
from ck_matrix.render.html import render_html
from ck_matrix.resolve.cells import supported_cells
from tests.helpers import REPO, add, write_root
from tests.render.pages import AWKWARD, Seen, result, run_of


@pytest.fixture(scope="module")
def matrix():
    return load_matrix(REPO)


@pytest.fixture(scope="module")
def tab():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a page. An error, an alert or a request for anything else fails the test."""
    file, events = tmp_path / "page.html", []
    listeners = {name: lambda event: events.append(event) for name in ("pageerror", "console", "dialog")}
    listeners["request"] = lambda request: request.url == file.as_uri() or events.append(request)
    for name, listener in listeners.items():
        tab.on(name, listener)

    def open_page(html):
        file.write_text(html, encoding="utf-8")
        tab.goto(file.as_uri())
        return tab

    yield open_page
    for name, listener in listeners.items():
        tab.remove_listener(name, listener)
    assert events == []


def universal(dtype, gfx):
    return Cell.of("gemm_universal", {"dtype": dtype, "layout": "rcr", "gfx": gfx})


def ops_shown(page):
    return page.locator("#matrix tbody tr:not([hidden]) button").all_text_contents()


def marks_of(page, op):
    return page.locator(f"#matrix tbody tr:has(button:text-is('{op}')) .mark").all_text_contents()


def test_the_table_needs_no_script_and_equals_the_markdown_one(matrix):
    rows = Seen(render_html(matrix)).rows[2:]
    signs = {"✅": "✓", "❌": "✕", "": ""}
    published = Seen.markdown((REPO / matrix.page.output).read_text()).rows[1:37]
    assert [row[2:17] for row in rows] == [[signs[mark] for mark in row[2:17]] for row in published]


def test_filters(show, matrix):
    page = show(render_html(matrix))
    before = marks_of(page, "streamk_gemm")
    page.fill("#find", " 05_REDUCE")
    assert ops_shown(page) == ["multi_reduce2d", "reduce2d"]
    page.select_option("#look", label="supported")
    assert ops_shown(page) == ["multi_reduce2d"]
    page.click("text=Clear")
    page.wait_for_selector("text=36 of 36 ops")
    page.select_option("#family", "Attention")
    assert ops_shown(page) == ["fmha", "sparse_attn"]
    page.select_option("#family", "")
    page.locator("select.axis").nth(2).select_option(label="gfx950")
    assert set(marks_of(page, "streamk_gemm")) == {"✕", ""}
    page.locator("select.axis").nth(0).select_option(label="fp6")
    assert ops_shown(page) == ["flatmm"]
    page.click("text=Clear")
    page.wait_for_selector("text=36 of 36 ops")
    assert marks_of(page, "streamk_gemm") == before


def test_the_keyboard_opens_and_closes_an_op(show, matrix):
    page = show(render_html(matrix))
    page.focus("text=Clear")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("#op-name") == "gemm_universal"
    cells = page.locator(".grid td").all_text_contents()
    assert (len(cells), cells[0], cells[-1]) == (80, "✓supported", "✕not supported\nsee note 2")
    assert cells.count("✓supported\nneeds note 1") == 32
    assert "-DGEMM_UNIVERSAL_DATATYPE" in page.inner_text("#op-body")
    page.keyboard.press("Escape")
    assert not page.is_visible("dialog")
    assert page.inner_text(":focus") == "gemm_universal"


def test_ops_with_no_axis_no_cell_or_a_further_state(show, tmp_path):
    states = {name: {"mark": name, "supported": name != "c"} for name in "abc"}
    further = {"kind": list("xyz"), "states": {"a": {"kind": "x"}, "b": {"kind": "y"}, "c": {"kind": "z"}}}
    ops = {"bare": {}, "empty": {"kind": []}, "further": further}
    matrix = load_matrix(write_root(tmp_path, axes={"kind": {"values": list("xyz")}}, states=states, ops=ops))
    page = show(render_html(matrix))
    assert marks_of(page, "further") == ["◐", "◐2", "?"]
    for op, text in {"bare": "✓supported", "empty": "It has no cells."}.items():
        page.click(f"button:text-is('{op}')")
        assert page.text_content("#op-body").strip() == text
        page.click("text=Close")
    assert Seen(render_html(matrix, run_of(matrix, []))).rows[-1][1:] == ["○", "○", "?"]


def test_results_show_trouble_first_and_never_overstate(show, matrix):
    results = [
        result(universal("fp16", "gfx90a"), "passed", ran_on="interpreter"),
        result(universal("fp16", "gfx942"), "passed", ran_on="gfx942", verified=True),
        result(universal("fp16", "gfx950"), "built"),
        result(universal("fp8", "gfx1201"), "passed", ran_on="gfx1201", verified=True),
        result(universal("fp8", "gfx1201"), "wrong", 1, error="3 differ", log="\x1b[31mred"),
        result(universal("bf16", "gfx950"), "skipped"),
    ]
    page = show(render_html(matrix, run_of(matrix, results, stopped="the time ran out")))
    marks = marks_of(page, "gemm_universal")
    assert marks[:5] == ["✓1/16", "!1/16", "»1/16", "○", "✕"]
    assert marks[-4:] == ["≈1/16", "✓1/16", "B1/16", "!1/16"]
    assert page.inner_text("[role=alert]").startswith("Partial run, because the time ran out.")
    for choice in ("0", ""):  # the script draws the marks again
        page.locator("select.axis").nth(0).select_option(choice)
    assert marks_of(page, "gemm_universal") == marks
    page.click("button:text-is('gemm_universal')")
    assert "!1 failed\n1 verified" in page.locator(".grid td").all_text_contents()
    assert (
        page.inner_text("dialog .command") == "ck-matrix run --target demo:gemm_universal:fp8:gfx1201:rcr:n=1"
    )
    assert page.text_content("dialog details pre") == "red"


def test_every_status_has_a_sign_of_its_own_and_a_place(tiny):
    add(tiny, "known_failures: {slow: {when: lanes == 8, reason: The vendor knows.}}")
    matrix = load_matrix(tiny)
    cell = supported_cells(matrix)[0]
    results = [
        result(cell, status, known_failure="slow" if "known" in status else None) for status in STATUSES
    ]
    html = render_html(matrix, run_of(matrix, [*results, result(cell, "passed", flaky=True)], shard=(1, 4)))
    signs = dict(re.findall(r'aria-label="([a-z ]+)">(.)</b>', html))
    assert len(signs) == len(set(signs.values())) == 9
    assert re.findall(r'class="status[ a-z]*">(.*?)<', html)[4:] == [
        "wrong",
        "unexpected-pass",
        "flaky",
        "known-failure",
    ]
    assert "slow: The vendor knows." in html
    assert "shard 1/4 alone" in html
    assert "Partial run" not in html


def test_32_000_failures_make_a_small_page_that_names_every_failed_cell(matrix):
    cells = supported_cells(matrix)
    many = sorted(itertools.islice(itertools.cycle(cells), 32_000))
    failure = {"error": "e" * 1000, "log": "l" * 10_000}
    html = render_html(matrix, run_of(matrix, (result(cell, "wrong", **failure) for cell in many)))
    assert len(html.encode()) < 800_000
    assert "32,000 targets" in html
    assert "31,500 more" in html
    assert all(f"--target demo:{cell.id}:" in html for cell in cells)


def test_text_stays_text(show, tmp_path):
    text = " ".join(AWKWARD)
    markdown = (
        "[web](https://example.org/a) [b](javascript:alert(1)) [c](gh:1) ![d](d.png) <img src=x> <b>e</b>"
    )
    write_root(
        tmp_path,
        axes={"kind": {"values": [text, "plain"]}},
        states={text: {"mark": text, "meaning": text}},
        ops={
            text: {"family": text, "engine": text, "kind": [text], "notes": [text]},
            "other": {
                "label": markdown,
                "kind": ["plain"],
                "states": {text: {"kind": "plain"}},
                "notes": [2],
            },
        },
        notes={text: {"text": text, "needs": {text: text}}, 2: {"markdown": markdown}},
    )
    matrix = load_matrix(tmp_path)
    failure = result(supported_cells(matrix)[0], "wrong", error=text, log=text, ran_on=text)
    trend = Trend(text, text, {text: [("2026-05-01", 1)]})
    html = render_html(matrix, run_of(matrix, [failure], stopped=text, tier=text, commit=text), [trend])
    seen = Seen(html)
    assert (seen.tags.count("script"), seen.tags.count("img")) == (2, 0)
    assert {link for link in seen.links if not link.startswith("#")} == {"https://example.org/a"}
    assert "web [b](javascript:alert(1)) c d <img src=x> e" in seen.text
    page = show(html)
    page.locator("#matrix button").first.click()
    for part in ("#op-name", ".grid th", "dialog .error", "dialog details pre"):
        assert page.text_content(part) == text
    assert page.text_content("dialog .note").count(text) == 5
    assert page.locator("img").count() == 0


def test_trends_are_drawn_to_scale(tiny):
    days = [("2026-05-01", 0), ("2026-05-02", 10), ("2026-05-03", math.nan), ("2026-05-05", 40)]
    trends = [
        Trend("Coverage", "%", {"sum": days}),
        Trend("Nothing yet", "ms", {"sum": []}),
        Trend("Flat", "ms", {str(number): [("2026-05-01", 0)] for number in range(10)}),
    ]
    html = render_html(load_matrix(tiny), trends=trends)
    assert 'points="52.0,156.0 156.0,120.0 468.0,12.0"' in html
    assert html.count("<figure>") == 2
    assert "2 more lines not drawn" in html
