"""The plugin on NumPy's own tests, judged by code that shares nothing with it."""

import itertools
import json
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.helpers import results_of
from tests.suites.running import run_pytest

NUMPY = Path(np.__file__).parent
FILES = [NUMPY / "lib" / "tests" / name for name in ("test_arraypad.py", "test_nanfunctions.py")]

WITNESS = """
import json, os, pytest

@pytest.hookimpl(trylast=True)
def pytest_collection_finish(session):
    cases = []
    for item in session.items:
        values = getattr(getattr(item, "callspec", None), "params", {})
        cases.append([item.nodeid, {name: repr(value).split(" at 0x")[0] for name, value in values.items()}])
    with open(os.environ["WITNESS"], "w") as file:
        json.dump(cases, file)
"""


def observe(folder, name, *words):
    """The cases that ran with their values, and the outcome of each by pytest's own report."""
    options = [
        "-p",
        "witness",
        "--rootdir",
        NUMPY,
        "--noconftest",
        "-c",
        "/dev/null",
        f"--junitxml={name}.xml",
    ]
    finished = run_pytest(folder, *FILES, *options, *words, WITNESS=f"{name}.json")
    assert finished.returncode == 0, finished.stdout[-2000:]
    outcomes = {}
    for case in ElementTree.parse(folder / f"{name}.xml").iter("testcase"):
        outcomes[case.get("classname"), case.get("name")] = [child.tag for child in case]
    return json.loads((folder / f"{name}.json").read_text()), outcomes


def pairs_by_function(cases):
    pairs = defaultdict(set)
    for node_id, values in cases:
        pairs[node_id.partition("[")[0]].update(itertools.combinations(sorted(values.items()), 2))
    return pairs


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numpy")
    (folder / "witness.py").write_text(WITNESS)
    plain = observe(folder, "plain")
    return folder, plain, observe(folder, "sampled", "--matrix-tier", "pairwise", "--matrix-out", "out")


def test_pairwise_has_every_pair_of_every_function_in_fewer_cases(runs):
    _, (everything, _), (sample, _) = runs
    assert pairs_by_function(sample) == pairs_by_function(everything)
    assert 1000 < len(sample) < 0.8 * len(everything)


def test_each_outcome_equals_that_of_plain_pytest(runs):
    folder, (_, plain), (_, sampled) = runs
    assert sampled == {name: plain[name] for name in sampled}
    statuses = [result["status"] for result in results_of(folder / "out")]
    assert len(statuses) == len(sampled)
    assert statuses.count("passed") == sum(not marks for marks in sampled.values())
