"""Back ends whose code is not simply the root's: a CK checkout, and a pytest suite."""

import json

from ck_matrix import Project
from tests.helpers import commit_all, write_root
from tests.standin.fixtures import ck

__all__ = ["ck"]


def test_a_ck_checkout_is_bisected_in_a_copy(cli, ck, bundled):
    where = {"op": "gemm_universal", "gfx": "gfx942", "dtype": "fp16", "layout": "rcr"}
    target = next(Project.open(bundled).targets("ck", where))
    good = commit_all(ck.checkout)
    ck.plant("gemm_universal", "COMPILE_ERROR")
    culprit = commit_all(ck.checkout)
    before = ck.snapshot()
    words = ["--good", good, "--ck-root", ck.checkout, "--build-only", "--format", "json"]
    done = cli("bisect", target.id, *words, root=bundled)
    assert json.loads(done.stdout)["first_bad"] == culprit
    assert ck.snapshot() == before


def test_a_pytest_suite_tests_each_commits_library(cli, tmp_path, monkeypatch):
    root = tmp_path / "project"
    (root / "src").mkdir(parents=True)
    (root / "tests").mkdir()
    (root / "src/adder.py").write_text("SUM = 2\n")
    (root / "tests/test_sum.py").write_text("import adder\ndef test_sum():\n    assert adder.SUM == 2\n")
    monkeypatch.setenv("PYTHONPATH", str(root / "src"), prepend=":")
    write_root(root, backends={"pytest": {"suite": {}, "settings": {"paths": ["tests"]}}})
    cases = {"format": 1, "tests": {"tests/test_sum.py::test_sum": {}}}
    (root / "matrix/pytest.cases.json").write_text(json.dumps(cases))
    commit_all(root)
    (root / "src/adder.py").write_text("SUM = 3\n")
    commit_all(root)
    done = cli("compare", "HEAD~1", "HEAD", root=root)
    assert "1 target compared: 1 new failure" in done.stdout, done.output
