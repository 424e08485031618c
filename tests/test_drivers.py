"""What a driver declares: its class, its options, its exports and its checkout."""

import os
import subprocess
import sys

import pytest

from ck_matrix.drivers import checkout_under_test
from tests.helpers import REPO, edit, results_of
from tests.standin.fixtures import ck

__all__ = ["ck"]

DECLARATION = """
from ck_matrix.drivers import Driver, DriverOption, ExportFormat

DRIVER = Driver(
    backend="loom_driver:Loom",
    options=(DriverOption("loom_sdk", "The SDK.", is_path=True),),
    exports=(ExportFormat("cards", "A punched card for each op.", writer="loom_driver:cards"),),
)
"""
DRIVER = """
from ck_matrix.backends.protocol import Backend, Built, Device, Verdict

class Loom(Backend):
    def prepare(self, jobs):
        return [Device("loom", None)]
    def fingerprint(self, job):
        return 1
    def build(self, job, folder):
        return Built(facts=dict(self.context.options))
    def run(self, job, problem, folder, device):
        return Verdict("passed")

def cards(request):
    return {f"{op}.card": op for op in request.matrix.ops}
"""


@pytest.fixture
def installed(tiny, tmp_path, monkeypatch):
    """Runs the command line in a new process, with the package `loom` installed."""
    site = tmp_path / "site"
    (site / "loom-1.dist-info").mkdir(parents=True)
    (site / "loom-1.dist-info/METADATA").write_text("Name: loom\nVersion: 1\n")
    (site / "loom-1.dist-info/entry_points.txt").write_text("[ck_matrix.drivers]\nloom = loom:DRIVER\n")
    (site / "loom.py").write_text(DECLARATION)
    (site / "loom_driver.py").write_text(DRIVER)
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{REPO}")

    def run(*words):
        command = [sys.executable, "-m", "ck_matrix", *words]
        return subprocess.run(command, cwd=tiny, capture_output=True, text=True)

    return run


def test_an_installed_driver_gets_its_option(installed, tiny):
    edit(tiny / "matrix/matrix.yaml", "  command:", "  command:\n    driver: loom")
    installed("daily", "--budget", "1", "--loom-sdk", "sdk", "--out", "run")
    assert results_of(tiny / "run")[0]["facts"] == {"loom_sdk": str(tiny / "sdk")}


def test_an_installed_driver_adds_an_export(installed, tiny):
    assert "cards      A punched card for each op." in installed("export", "--help").stdout
    installed("export", "--format", "cards", "--out", "cards")
    assert (tiny / "cards/norm.card").read_text() == "norm"


def test_a_broken_declaration_is_a_warning(installed, tmp_path):
    (tmp_path / "site/loom.py").write_text("DRIVER = 3")
    outcome = installed("export", "--help")
    assert outcome.returncode == 0
    assert outcome.stderr == "The driver loom cannot be loaded: loom:DRIVER is not a Driver\n"


def test_declarations_import_nothing_heavy():
    code = "import sys, ck_matrix.export.formats as f; f.export_formats(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=REPO, text=True).split()
    assert {"numpy", "yaml", "jsonschema", "ck_matrix.backends"}.isdisjoint(modules)


@pytest.mark.parametrize("driver", ["ck", "ck-dispatcher"])
def test_the_checkout_is_known_without_starting_anything(ck, driver):
    assert checkout_under_test(driver, {"ck_root": str(ck.checkout)}) == ck.checkout
    assert ck.journal.read_text() == ""


@pytest.mark.usefixtures("ck")
@pytest.mark.parametrize("driver", ["ck", "command", "not-installed"])
def test_there_may_be_no_checkout(driver):
    assert checkout_under_test(driver, {}) is None
