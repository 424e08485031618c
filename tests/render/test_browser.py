"""The HTML page as its readers use it, in Chromium. A test that takes `screen` runs at two widths."""

import itertools
import re

import pytest

from ck_matrix import Project
from ck_matrix.api.reporting import report
from ck_matrix.load.matrix import load_matrix
from ck_matrix.model.targets import Cell
from ck_matrix.model.trends import Trend
from ck_matrix.render.html import render_html
from ck_matrix.resolve.cells import supported_cells
from tests.helpers import REPO, add, write_root
from tests.history.nights import passing, results_for, wrong
from tests.render.browsing import (
    choose,
    errors_in_dialog,
    fits_the_screen,
    mark_of,
    marks_of,
    ops_shown,
    row_of,
)
from tests.render.pages import AWKWARD, Seen, result, run_of, universal

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def matrix_page(matrix):
    return render_html(matrix)


@pytest.fixture(scope="module")
def report_page(matrix):
    """A made-up partial run with every kind of evidence, and three failures in two cells of one op."""
    results = [
        result(universal("fp16", "gfx90a"), "passed", ran_on="interpreter"),
        result(universal("fp16", "gfx942"), "passed", ran_on="gfx942", verified=True),
        result(universal("fp16", "gfx950"), "built"),
        result(universal("fp8", "gfx1201"), "passed", ran_on="gfx1201", verified=True),
        result(universal("fp8", "gfx1201"), "wrong", 1, error="fp8 on gfx1201", log="\x1b[31mred"),
        result(universal("fp8", "gfx1201", "ccr"), "wrong", error="fp8 in ccr"),
        result(universal("bf8", "gfx1201"), "crashed", error="bf8 on gfx1201"),
        result(universal("bf16", "gfx950"), "skipped"),
    ]
    return render_html(matrix, run_of(matrix, results, backend="triton", stopped="the time ran out"))


def test_a_failing_run_leads_with_its_groups_and_what_is_new(show, screen, second_night):
    page = show((second_night / "report.html").read_text())
    new = page.locator(".group", has_text="all 12 have lanes=4")
    expect(page.locator(".group").first).to_be_in_viewport()
    expect(new.locator("h3")).to_contain_text("12 build-failed new")
    expect(page.locator(".group", has_text="lanes=1;")).to_contain_text("since 2026-05-01")
    expect(page.locator("#changes")).to_contain_text("New failure in 12 targets")
    new.get_by_role("button", name="Copy").click()
    copied = page.evaluate("navigator.clipboard.readText()").strip()
    assert "lanes=4" in copied
    assert f"`{copied}`" in (second_night / "summary.md").read_text()
    assert fits_the_screen(page)


def test_the_page_and_the_summary_say_whose_kernels_passed(second_night):
    for name in ("report.html", "summary.md"):
        text = Seen((second_night / name).read_text()).text
        assert "results hold only for the kernels of the back end command" in text


def test_a_failure_that_the_next_run_misses_is_still_open(show, tiny):
    project = Project.open(tiny)
    for night, op in enumerate(["scan", "norm"]):
        plan = project.sample(budget=100, where={"op": op})
        results = results_for(plan, night, wrong if op == "scan" else passing)
        report(project.resolver(), plan, results, tiny / op, tiny / "history.sqlite")
    page = show((tiny / "norm/report.html").read_text())
    expect(page.locator("#still-open")).to_contain_text("since 2026-01-01 (commit0): wrong: mismatch")


def test_each_target_has_its_sizes_and_its_real_log(show, screen, second_night):
    page = show((second_night / "report.html").read_text())
    page.click("#targets > summary")
    silent = page.locator(".target", has_text="lanes=1 ").first
    expect(silent).to_contain_text("length=3")
    unbuilt = page.locator(".target", has_text="build-failed").first
    unbuilt.get_by_text("Log", exact=True).click()
    assert unbuilt.locator(".log").inner_text().endswith("k.c:7: error: no <lanes> fit\n    7 | add(v);")
    expect(page.locator(".target", has_text="known-failure").first).to_contain_text("wide: The vendor knows.")
    assert fits_the_screen(page)


def test_a_red_mark_opens_its_own_failures_within_the_filters(show, screen, report_page):
    page = show(report_page)
    mark_of(page, "gemm_universal", "fp8").click()
    assert errors_in_dialog(page) == ["fp8 on gfx1201", "fp8 in ccr"]
    expect(page.locator("dialog .error").first).to_be_in_viewport()
    page.click("text=Close")
    choose(page, layout="ccr")
    mark_of(page, "gemm_universal", "1201").click()
    assert errors_in_dialog(page) == ["fp8 in ccr"]


def test_a_red_cell_of_the_dialog_opens_its_own_failures(show, screen, report_page):
    page = show(report_page, "#op=gemm_universal")
    assert len(errors_in_dialog(page)) == 3
    page.locator(".grid tr", has_text="bf8 · rcr").get_by_role("link", name="1 failed").click()
    assert errors_in_dialog(page) == ["bf8 on gfx1201"]
    expect(page.locator("dialog .target")).to_contain_text("The log is empty.")
    expect(page.locator("dialog .error")).to_be_in_viewport()
    page.click("text=Show all its cells")
    assert page.locator(".grid td").count() == 80


def test_reloading_sharing_and_going_back_keep_the_view(show, screen, matrix_page):
    page = show(matrix_page)
    page.locator("[name=search]").press_sequentially("gemm")
    searched = ops_shown(page)
    choose(page, dtype="fp4")
    row_of(page, "mx_gemm").get_by_role("button").click()
    shared = page.url
    page.reload()
    expect(page.locator("#op-name")).to_have_text("mx_gemm")
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    assert ops_shown(page) == ["mx_gemm", "flatmm"]
    page.go_back()
    expect(page.locator("[name='axis.dtype']")).to_have_value("")
    assert ops_shown(page) == searched
    page.go_back()
    expect(page.locator("#shown")).to_have_text("36 of 36 ops")
    page = show(matrix_page, shared[shared.index("#") :])
    expect(page.locator("dialog")).to_contain_text("Only fp4.")
    expect(page.locator("[name=search]")).to_have_value("gemm")


def test_the_ops_that_work_come_first_and_other_values_keep_their_marks(show, screen, matrix, matrix_page):
    page = show(matrix_page)
    before = marks_of(page, "gemm_universal")
    choose(page, dtype="fp8", gfx="gfx1201")
    working = {cell.op for cell in supported_cells(matrix, matrix.selector({"dtype": "fp8", "gfx": "1201"}))}
    assert len(working) == 6
    assert set(ops_shown(page)[:6]) == working
    expect(page.locator("#shown")).to_contain_text("6 of 36 ops")
    expect(mark_of(page, "gemm_universal", "fp16")).to_have_text("●")
    expect(mark_of(page, "gemm_preshuffle", "fp16")).to_have_text("✕")
    page.click("text=Clear")
    assert marks_of(page, "gemm_universal") == before


def test_names_marks_and_the_dialog_are_on_screen(show, screen, report_page):
    page = show(report_page)
    assert fits_the_screen(page)
    row = row_of(page, "gemm_universal")
    row.scroll_into_view_if_needed()
    expect(row).to_be_in_viewport(ratio=0.99)
    row.get_by_role("button").click()
    expect(page.locator("dialog")).to_be_in_viewport(ratio=0.99)
    assert page.locator("#op-body").evaluate("body => body.scrollWidth <= body.clientWidth")


def test_headings_and_close_stay_while_scrolling(show, screen, matrix_page):
    def assert_labelled(heading, cell, label):
        if screen == "desktop":
            expect(heading.get_by_text(label, exact=True)).to_be_in_viewport()
        else:  # each mark carries its own heading
            assert cell.evaluate("cell => getComputedStyle(cell, '::before').content") == f'"{label}"'

    page = show(matrix_page)
    row_of(page, "smoothquant").scroll_into_view_if_needed()
    assert_labelled(page.locator(".marks thead"), mark_of(page, "smoothquant", "fp16"), "fp16")
    row_of(page, "gemm_universal").get_by_role("button").click()
    last_cell = page.locator(".grid td").last
    last_cell.scroll_into_view_if_needed()
    assert page.locator("#op-body").evaluate("body => body.scrollTop") > 0
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport()
    assert_labelled(page.locator(".grid thead"), last_cell, "gfx1201")


def test_notes_are_links_and_build_options_stand_in_the_table(show, screen, matrix_page):
    page = show(matrix_page, "#search=streamk")
    expect(row_of(page, "streamk_gemm").get_by_text("-DGEMM_STREAMK_LAYOUT")).to_be_visible()
    expect(mark_of(page, "streamk_gemm", "rrr")).to_have_text("●*")
    expect(mark_of(page, "streamk_gemm", "rcr")).to_have_text("●")
    row_of(page, "streamk_gemm").get_by_role("button").click()
    page.get_by_role("link", name="see note 7").first.click()
    expect(page.locator("dialog .note", has_text="[7]")).to_be_in_viewport()
    page.keyboard.press("Escape")
    row_of(page, "streamk_gemm").get_by_role("link", name="[7]").click()
    expect(page.locator("#note-7")).to_be_in_viewport()
    assert ops_shown(page) == ["streamk_gemm"]


def test_the_template_gives_the_tables_and_the_prose(show, screen, matrix_page):
    page = show(Project.open(REPO / "examples/ukernel").render("html"))
    assert page.locator("table.marks").count() == 4
    assert page.locator(".mark:empty").count() == 0
    expect(page.get_by_text("Undoes pack, and drops the padding.")).to_be_visible()
    assert fits_the_screen(page)
    page = show(matrix_page)
    expect(page.locator(".prose tr", has_text="rcr")).to_have_text("rcr row column row")
    expect(page.get_by_text("The weight is its share of the daily budget")).to_be_visible()


def test_trends_have_colours_units_values_and_a_link(show, screen, second_night):
    page = show((second_night / "report.html").read_text())
    red = page.locator("h1 .failed").evaluate("badge => getComputedStyle(badge).backgroundColor")
    page.get_by_role("link", name="Trends").click()
    rates = page.locator("figure").first
    expect(rates).to_be_in_viewport()
    expect(rates.locator(".key li", has_text="failed").locator("polyline")).to_have_css("stroke", red)
    expect(page.locator("figure", has_text="combinations of two parameters")).to_contain_text(
        re.compile(r"pairs: [\d.]+%")
    )
    rates.get_by_text("Every night's value").click()
    assert rates.locator("tbody th").all_text_contents() == ["2026-05-02", "2026-05-01"]
    expect(rates.locator("td").first).to_contain_text("%")


def test_a_speed_plot_lists_the_lines_that_it_has_no_room_for(show, screen, matrix):
    lines = {op: [("2026-05-01", 100), ("2026-05-02", 80 + place)] for place, op in enumerate(matrix.ops)}
    page = show(render_html(matrix, run_of(matrix, []), [Trend("Speed on gfx942", "%", lines)]))
    assert page.locator("figure g.line").count() == 8
    page.click("text=Every night's value")
    assert page.locator("figure tbody tr").first.locator("td").last.inner_text() == "115%"
    assert fits_the_screen(page)


def test_untested_cells_are_counted_listed_and_explained(show, screen, matrix):
    weighted = [cell for cell in supported_cells(matrix) if cell.op in matrix.weights]
    results = [result(cell, "passed", ran_on="interpreter") for cell in weighted[:131]]
    page = show(render_html(matrix, run_of(matrix, results, backend="triton")))
    page.locator("header").get_by_text("131 of 224 tested").click()
    unweighted = page.locator("#untested details", has_text="The op has no weight")
    assert unweighted.get_by_role("link").all_text_contents() == ["streamk_gemm", "multi_reduce2d", "fmha"]
    expect(page.locator("#untested h2")).to_be_in_viewport()
    unweighted.get_by_role("link", name="fmha").click()
    expect(page.locator("#op-name")).to_have_text("fmha")


def test_search_takes_words_in_any_order(show, screen, matrix_page):
    page = show(matrix_page)
    for words in ("streamk gemm", "GEMM Stream-K"):
        page.fill("[name=search]", words)
        assert ops_shown(page) == ["streamk_gemm"]
    page.fill("[name=search]", " 05_REDUCE")
    assert ops_shown(page) == ["multi_reduce2d", "reduce2d"]
    page.select_option("[name=sign]", "supported")
    assert ops_shown(page) == ["multi_reduce2d"]
    page.select_option("[name=family]", "Attention")
    expect(page.get_by_text("No op of this table passes the filters.")).to_be_visible()


def test_results_show_trouble_first_and_never_overstate(show, screen, report_page):
    page = show(report_page)
    marks = marks_of(page, "gemm_universal")
    assert marks[:5] == ["✓1/16", "!2/16", "»*1/16", "!*1/16", "✕"]
    assert marks[-4:] == ["≈1/16", "✓1/16", "B1/16", "!3/16"]
    expect(page.get_by_role("alert")).to_contain_text("Partial run, because the time ran out.")
    expect(page.locator(".totals")).to_contain_text("2 verified on gfx1201, gfx942")
    choose(page, dtype="fp16")
    assert marks_of(page, "gemm_universal")[-4:] == ["≈1/4", "✓1/4", "B1/4", "○"]
    choose(page, dtype="")  # the script draws the marks again
    assert marks_of(page, "gemm_universal") == marks


def test_partial_marks_and_known_problems(show, bundled):
    add(bundled, "notes: {13: {text: Too slow., unsupported: {op: gemm_universal, dtype: fp8, gfx: gfx90a}}}")
    page = show(Project.open(bundled).render("html"))
    marks = marks_of(page, "gemm_universal")
    assert row_of(page, "gemm_universal").locator(".partial").count() == 2
    choose(page, gfx="gfx90a")
    expect(mark_of(page, "gemm_universal", "fp8")).to_have_text("✕")
    choose(page, gfx="")
    assert marks_of(page, "gemm_universal") == marks
    mark_of(page, "mx_gemm", "942").click()
    expect(page.locator("dialog")).to_contain_text("nothing to build mx-on-gfx942")


def test_past_500_failures_each_cell_still_shows_some(show, screen, matrix):
    cells = supported_cells(matrix)
    results = [result(cell, "wrong", number) for cell, number in itertools.product(cells, range(5))]
    last = cells[-1]
    address = f"#op={last.op}&" + "&".join(f"cell.{axis}={value}" for axis, value in last.coordinates)
    page = show(render_html(matrix, run_of(matrix, results)), address)
    assert page.locator("dialog .target").count() == 2
    expect(page.locator("dialog .left-out")).to_have_text("3 more are in results.json.")


def test_a_suite_of_hundreds_of_tests_with_no_axes(show, screen, tmp_path):
    names = [
        f"tests/unit/test_a_module_with_a_long_name.py::TestCase::test_{number}" for number in range(600)
    ]
    matrix = load_matrix(write_root(tmp_path, axes={}, ops={name: {} for name in names}))
    results = [result(Cell(name, ()), "wrong", error=f"assert {name[-3:]}") for name in names[50:]]
    page = show(render_html(matrix, run_of(matrix, results)))
    assert fits_the_screen(page)
    assert ops_shown(page) == names[:100]
    assert marks_of(page, names[50]) == ["!"]
    page.click("text=Show more")
    assert page.locator(".marks tbody tr").count() == 300
    page.fill("[name=search]", "test_599")
    row_of(page, names[-1]).click()
    assert errors_in_dialog(page) == ["assert 599"]


def test_the_keyboard_opens_and_closes_an_op(show, matrix_page):
    page = show(matrix_page)
    page.focus("text=How to read the table")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#op-name")).to_have_text("gemm_universal")
    cells = page.locator(".grid td").all_text_contents()
    assert cells[0] == "●supported△ cshuffle-odd-repeat"
    assert cells[-1] == "✕not supportedsee note 2"
    assert sum("needs note 1" in cell for cell in cells) == 32
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator(":focus")).to_have_text("gemm_universal")


def test_dark_mode_keeps_light_text_on_a_dark_page(show, matrix_page):
    page = show(matrix_page)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 27)")
    expect(page.locator("h1")).to_have_css("color", "rgb(230, 233, 239)")


def test_without_scripts_every_row_and_failure_is_there(browser, tmp_path):
    matrix = load_matrix(write_root(tmp_path, axes={}, ops={f"op{number}": {} for number in range(120)}))
    page = browser.new_page(java_script_enabled=False)
    page.set_content(
        render_html(matrix, run_of(matrix, [result(Cell("op1", ()), "wrong", error="3 differ")]))
    )
    assert row_of(page, "op119").is_visible()
    assert page.get_by_text("3 differ").is_visible()
    assert not page.locator("#filters").is_visible()
    page.close()


def test_ops_with_no_axis_no_cell_or_a_further_state(show, tmp_path):
    states = {name: {"mark": name, "supported": name != "c"} for name in "abc"}
    further = {"kind": list("xyz"), "states": {"a": {"kind": "x"}, "b": {"kind": "y"}, "c": {"kind": "z"}}}
    ops = {"bare": {}, "empty": {"kind": []}, "further": further}
    matrix = load_matrix(write_root(tmp_path, axes={"kind": {"values": list("xyz")}}, states=states, ops=ops))
    page = show(render_html(matrix))
    assert marks_of(page, "further") == ["◆", "◆", "◆2", "?"]
    assert marks_of(page, "bare") == ["●", "", "", ""]
    for op, text in {"bare": "●supported", "empty": "It has no such cells."}.items():
        page.click(f"button:text-is('{op}')")
        expect(page.locator("#op-body")).to_have_text(f"Cells{text}")
        page.click("text=Close")
    assert Seen(render_html(matrix, run_of(matrix, []))).rows[-1][2:] == ["○", "○", "?"]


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
        known_failures={text: {"cells": {"op": text}, "reason": text, "link": "javascript:alert(1)"}},
    )
    matrix = load_matrix(tmp_path)
    failure = result(supported_cells(matrix)[0], "wrong", error=text, log=text, ran_on=text)
    trend = Trend(text, text, {text: [("2026-05-01", 1)]}, text)
    html = render_html(matrix, run_of(matrix, [failure], stopped=text, tier=text, commit=text), [trend])
    seen = Seen(html)
    assert seen.tags.count("script") == 2
    assert {link for link in seen.links if not link.startswith("#")} == {"https://example.org/a"}
    assert "web [b](javascript:alert(1)) c d <img src=x> e" in seen.text
    page = show(html)
    page.locator(".mark").first.click()
    page.reload()
    for part in ("#op-name", ".grid th", "dialog .error", "dialog .log"):
        assert page.text_content(part) == text
    assert page.text_content("dialog .note").count(text) == 5
    assert page.locator("img").count() == 0
