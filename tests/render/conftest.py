"""One browser for all the tests of the HTML page."""

import itertools
import shutil

import pytest

from ck_matrix.load.matrix import load_matrix
from tests.helpers import REPO, add, plant

SCREENS = {"desktop": {"width": 1280, "height": 720}, "phone": {"width": 390, "height": 720}}


@pytest.fixture(scope="module")
def matrix():
    return load_matrix(REPO)


# Not for the whole session: Playwright keeps an event loop running, which is in the way of other tests.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True, permissions=["clipboard-read"])


@pytest.fixture
def show(tab, tmp_path):
    """Opens a page at desktop width. An error, an alert or a request for anything else fails the test."""
    events, numbers = [], itertools.count()
    listeners = {name: lambda event: events.append(event) for name in ("pageerror", "console", "dialog")}
    listeners["request"] = lambda request: request.is_navigation_request() or events.append(request)
    for name, listener in listeners.items():
        tab.on(name, listener)
    tab.set_viewport_size(SCREENS["desktop"])
    tab.emulate_media(color_scheme="light")

    def open_page(html, address=""):
        file = tmp_path / f"page{next(numbers)}.html"
        file.write_text(html, encoding="utf-8")
        tab.goto(file.as_uri() + address)
        return tab

    yield open_page
    for name, listener in listeners.items():
        tab.remove_listener(name, listener)
    assert events == []


@pytest.fixture(params=SCREENS)
def screen(request, show, tab):
    """Runs a test at desktop and at phone width."""
    tab.set_viewport_size(SCREENS[request.param])
    return request.param


@pytest.fixture(scope="module")
def second_night(tmp_path_factory, cli):
    """The folder of a real run, in which one fault is new, one is old and one is known."""
    root = shutil.copytree(REPO / "tests/roots/tiny", tmp_path_factory.mktemp("nights") / "tiny")
    add(root, "known_failures: {wide: {when: lanes == 8, status: refused, reason: The vendor knows.}}")
    plant(root, "run", "case $id in *lanes=1,*) exit 3;; *lanes=8*) echo unsupported; exit 1;; esac")
    night = ["daily", "--op", "scan", "--budget", 100, "--cache", root / "cache"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CK_MATRIX_CACHE", str(root / "cache"))
        patch.delenv("CK_MATRIX_HISTORY", raising=False)
        cli(*night, "--date", "2026-05-01", "--out", root / "first", root=root)
        fault = r"printf 'k.c:7: \033[1;31merror:\033[0m no <lanes> fit\n    7 | add(v);\n'; exit 1"
        plant(root, "build", f"case $id in *lanes=4*) {fault};; esac")
        cli(*night, "--date", "2026-05-02", "--out", root / "second", root=root)
    return root / "second"
