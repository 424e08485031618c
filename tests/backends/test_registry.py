import pytest

from tests.helpers import edit, results_of

DRIVER = """
from ck_matrix.backends.protocol import Backend, Built, Device, Verdict

class Driver(Backend):
    def prepare(self, jobs):
        return [Device("abacus", None)]
    def fingerprint(self, job):
        return 1
    def build(self, job, folder):
        return Built(facts={"beads": job.target.params["lanes"]})
    def run(self, job, problem, folder, device):
        if job.target.cell.op == "norm":
            raise SystemExit("out of beads")
        return Verdict("passed")
"""


@pytest.fixture
def use_driver(tiny, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "abacus-1.dist-info").mkdir(parents=True)
    (site / "abacus-1.dist-info" / "METADATA").write_text("Name: abacus\nVersion: 1\n")
    points = "abacus = abacus:Driver\nbroken = abacus:Gone\nother = abacus:Built\n"
    (site / "abacus-1.dist-info" / "entry_points.txt").write_text(f"[ck_matrix.backends]\n{points}")
    (site / "abacus.py").write_text(DRIVER)
    monkeypatch.syspath_prepend(site)
    return lambda name: edit(tiny / "matrix" / "matrix.yaml", "  command:", f"  command:\n    driver: {name}")


def test_a_third_party_adds_a_driver_through_an_entry_point(cli, tiny, tmp_path, use_driver):
    use_driver("abacus")
    cli("daily", "--out", tmp_path / "out", root=tiny)
    assert {
        (record["op"] == "norm", record["status"], record["ran_on"], record["error"])
        for record in results_of(tmp_path / "out")
    } == {
        (False, "passed", "abacus", ""),
        (True, "crashed", "abacus", "SystemExit: out of beads"),
    }


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("abakus", "unknown driver 'abakus'; did you mean 'abacus'?"),
        ("broken", "the driver broken cannot be loaded"),
        ("other", "the driver other is not a subclass of Backend"),
    ],
)
def test_a_bad_driver_stops_a_run_but_no_review(cli, tiny, use_driver, name, message):
    use_driver(name)
    assert message in cli("daily", root=tiny).stderr
    assert cli("check", root=tiny).exit_code == 0
