"""A back end whose code is not the root's."""

import json

from ck_matrix import Project
from tests.helpers import commit_all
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
