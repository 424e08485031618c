"""`render --history`."""

import shlex
import shutil

import pytest
import yaml
from markdown_it import MarkdownIt

from ck_matrix import Project, Result
from ck_matrix.api.history import status_page
from tests.helpers import REPO, add, edit
from tests.history.nights import day, failing_where, night, passing, with_devices, wrong


@pytest.fixture
def project(tiny):
    return with_devices(tiny)


def norm_row(project, number):
    """The columns of the one cell of `norm`, on that day."""
    section = status_page(project, date=day(number)).partition("### norm\n")[2]
    [line] = (line for line in section.splitlines() if line.startswith("| single"))
    columns = [text.strip() for text in line.split("|")[2:-1]]
    return dict(zip(["status", "verified", "commit", "ran", "failures"], columns, strict=True))


@pytest.mark.parametrize(
    ("age", "status", "ran"),
    [(1, "verified", 20), (7, "verified", 20), (8, "ageing", 20), (30, "ageing", 0), (31, "stale", 0)],
)
def test_evidence_ages(project, age, status, ran):
    night(project, 0, lambda target: passing(target, "card"))
    row = norm_row(project, age)
    assert row["status"] == status
    assert row["verified"] == f"{age} day{'s' * (age > 1)} ago (2026-01-01) on card"
    assert row["commit"] == "commit0"
    assert row["ran"] == f"{ran} of 20"


def test_age_follows_the_clock_and_not_the_plans_date(project):
    night(project, 0, date=str(day(50)))
    assert norm_row(project, 50)["status"] == "stale"


def test_evidence_from_a_clock_that_was_ahead_ages_with_the_next_night(project, monkeypatch):
    monkeypatch.setattr("ck_matrix.history.file._now", lambda: f"{day(365)}T02:00:00.000+00:00")
    night(project, 365)
    assert norm_row(project, 0)["status"] == "stale"
    monkeypatch.setattr("ck_matrix.history.file._now", lambda: f"{day(1)}T02:00:00.000+00:00")
    night(project, 1, plan=project.sample(where={"op": "scan"}))
    assert norm_row(project, 365)["status"] == "stale"


def test_the_page_warns_when_the_nights_have_stopped(project):
    assert "No nightly run is recorded, so nothing here is verified." in status_page(project)
    night(project, 0)
    assert "The last nightly run was" not in status_page(project, date=day(2))
    assert "The last nightly run was 3 days ago (2026-01-01)." in status_page(project, date=day(3))


def test_an_open_failure_outranks_a_fresh_pass(project):
    night(project, 0, failing_where(lanes=8, unroll=4))
    row = norm_row(project, 0)
    assert row["status"] == "**failing**"
    assert row["failures"] == "2 targets since 2026-01-01 (commit0): wrong: mismatch"


def test_a_quarantine_is_shown_beside_the_pass(project):
    add(project.root, "known_failures: {wide: {when: lanes == 8, reason: It is known.}}")
    night(project, 0)
    assert norm_row(Project.open(project.root), 0)["failures"].startswith("known: wide")


@pytest.mark.parametrize(
    ("judge", "uncommitted", "reason"),
    [
        (
            lambda target: passing(target, "interpreter", False),
            False,
            "passed only elsewhere, last on interpreter",
        ),
        (passing, True, "passed only with uncommitted changes, or outside the nightly runs"),
        (lambda target: Result(target, "built"), False, "tried, but never passed"),
        (lambda target: Result(target, "skipped"), False, "never tried"),
        (wrong, False, "failed, and never passed"),
    ],
)
def test_a_claim_that_nothing_backs_is_listed_with_the_reason(project, judge, uncommitted, reason):
    night(project, 0, judge, uncommitted=uncommitted)
    page = status_page(project, date=day(0))
    assert f"- **sum**, 4 cells on backward, forward: {reason}.\n" in page
    assert "| verified | 0 |" in page


def test_a_claim_without_any_target_is_listed(tiny):
    edit(tiny / "matrix" / "matrix.yaml", "ops: [sum, scan, norm]", "ops: [sum, scan]")
    assert "- **norm**, 1 cell: the back end has no valid target." in status_page(Project.open(tiny))


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_it_has_no_mark_of_the_support_table_and_output_stays_text(project, format):
    assert "✅" in project.render()
    error = "<script>x</script> | **b** \x00"
    night(project, 0, lambda target: wrong(target, error) if target.params["fused"] else passing(target))
    page = status_page(project, format, date=day(0))
    html = page if format == "html" else MarkdownIt().enable("table").render(page)
    assert "✅" not in html
    assert "<script" not in html
    assert html.count("&lt;script&gt;x&lt;/script&gt; | **b** \ufffd") == 1 + 7  # the list, and each cell


@pytest.mark.parametrize(
    ("name", "start"), [("status.md", "<!-- Written"), ("index.html", "<!doctype html>")]
)
def test_the_suffix_gives_the_format_and_only_our_page_is_replaced(cli, tiny, tmp_path, name, start):
    out = tmp_path / name
    for _ in range(2):
        assert cli("render", "--history", "--out", out, root=tiny).exit_code == 0
    assert out.read_text().startswith(start)
    out.write_text("# My notes\n")
    assert cli("render", "--history", "--out", out, root=tiny).exit_code == 2
    assert out.read_text() == "# My notes\n"
    assert cli("render", "--history", "--out", out, "--force", root=tiny).exit_code == 0


def test_by_default_it_leaves_the_support_table_alone(cli, tiny):
    assert cli("render", "--history", root=tiny).exit_code == 0
    assert [path.name for path in (tiny / "reports").iterdir()] == ["status.md"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--history --check", "--check does not go with --history"),
        ("--history --format csv", "the status page is Markdown or HTML"),
        ("--history --history-file typo.db", "there is no such file"),
        ("--backend command", "--backend and --history-file go with --history"),
    ],
)
def test_what_cannot_be_rendered(cli, tiny, words, message):
    shown = cli("render", *words.split(), root=tiny)
    assert shown.exit_code == 2
    assert message in shown.stderr


def test_the_commands_of_the_nightly_workflow_make_the_page(cli, tiny, tmp_path):
    workflow = yaml.safe_load((REPO / ".github" / "workflows" / "nightly.yml").read_text())
    for step in workflow["jobs"]["test"]["steps"]:
        if step.get("run", "").startswith("ck-matrix "):
            words = shlex.split(step["run"].replace("$RUNNER_TEMP", str(tmp_path)))
            assert cli(*words[1:], root=tiny).exit_code == 0
    assert (tiny / "reports" / "history.sqlite").exists()
    assert "after 1 nightly run" in (tmp_path / "site" / "index.html").read_text()


def test_in_a_browser_it_fits_a_phone_and_loads_nothing(project, tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on the PATH")
    night(project, 0, lambda target: wrong(target, "x" * 150))
    path = tmp_path / "index.html"
    path.write_text(status_page(project, "html", date=day(0)), encoding="utf-8")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser, requests = playwright.chromium.launch(executable_path=program), []
        page = browser.new_page(viewport={"width": 390, "height": 700}, color_scheme="dark")
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 27)"
        assert page.locator("script").count() == 0
        page.get_by_role("link", name="norm").first.click()
        assert page.locator(":target").inner_text() == "norm"
        assert requests == [path.as_uri()]
        browser.close()
