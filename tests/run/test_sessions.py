"""Units and sessions: who is blamed when work that several targets share goes wrong, here and on a cluster."""

import pytest

from tests.helpers import REPO, add, edit
from tests.run.processes import Cluster, Processes
from tests.run.roots import run_all, script_root

ALL_PASS = {1: "passed", 2: "passed", 3: "passed", 4: "passed"}


@pytest.fixture(scope="module", params=["local", "dask"])
def scheduler(request, tmp_path_factory):
    if request.param == "local":
        yield None
        return
    with Processes() as processes, Cluster(tmp_path_factory.mktemp("cluster"), processes) as cluster:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(REPO))  # where the driver is installed
            cluster.add_worker("only", "--no-nanny")
        cluster.wait_for(1)
        yield cluster.address


class Bench:
    """Four targets of three problems each."""

    def __init__(self, root, scheduler):
        self.root, self._scheduler, self._diary = root, scheduler, root.parent / "diary"
        script_root(root, targets=4, space={"problems": [{"sizes": {"size": size}} for size in (1, 2, 3)]})
        edit(root / "matrix" / "matrix.yaml", "  command:", "  command:\n    driver: batch")
        self.results = {}

    def run(self, faults, **options):
        """The status of each target, by its `n`."""
        settings = {"diary": str(self._diary), **faults}
        run = run_all(self.root, settings=settings, scheduler=self._scheduler, **options)
        self.results = {result.target.params["n"]: result for result in run.results}
        return {number: result.status for number, result in self.results.items()}

    def noted(self, kind):
        lines = [line.split() for line in self._diary.read_text().splitlines()]
        return [words[1:] for words in lines if words[0] == kind]

    def calls(self, kind):
        return ["".join(numbers) for numbers in self.noted(kind)]

    def problems_run(self, number):
        return [size for job, size, _ in self.noted("ran") if job == str(number)]

    def workers(self):
        return len({pid for _, _, pid in self.noted("ran")})


@pytest.fixture
def bench(root, scheduler, tmp_path, monkeypatch):
    package = tmp_path / "site" / "batch-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: batch\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[ck_matrix.backends]\nbatch = tests.run.batch_driver:BatchDriver\n"
    )
    monkeypatch.syspath_prepend(package.parent)
    return Bench(root, scheduler)


def test_one_build_and_one_session_serve_all_even_past_a_wrong_answer(bench):
    assert bench.run({"wrong": "2"}) == ALL_PASS | {2: "wrong"}
    assert bench.calls("build") == ["1234"]
    assert bench.calls("session") == ["1234"]
    assert bench.problems_run(2) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("fault", "status", "error"),
    [
        ("death", "crashed", "the worker died: SIGKILL(-9)"),
        ("exception", "crashed", "ValueError: bad shape"),
        ("device-fault", "crashed", "memory access fault"),
        ("hang", "timed-out", "no result within 1 s"),
    ],
)
def test_a_fault_in_a_problem_costs_that_target_and_a_new_worker_does_the_rest(bench, fault, status, error):
    assert bench.run({fault: "2"}, run_timeout=1 if fault == "hang" else None) == ALL_PASS | {2: status}
    assert bench.results[2].error == error
    assert bench.problems_run(2) == ["1", "2"]
    assert bench.calls("session") == ["1234", "34"]
    assert bench.workers() == 2


def test_a_known_failure_gets_its_other_problems_in_the_next_session(bench):
    add(bench.root, "known_failures: {old: {when: n == 2, status: crashed, reason: It overflows.}}")
    assert bench.run({"death": "2"}) == ALL_PASS | {2: "known-failure"}
    assert bench.problems_run(2) == ["1", "2", "3"]
    assert [attempt.status for attempt in bench.results[2].runs] == ["passed", "crashed", "passed"]


def test_a_crash_that_spares_the_worker_does_not_end_the_session(bench):
    assert bench.run({"harmless-crash": "2"}) == ALL_PASS | {2: "crashed"}
    assert bench.calls("session") == ["1234"]


def test_a_crash_between_problems_is_nobodys(bench):
    assert bench.run({"one-crash-between": "3"}) == ALL_PASS
    assert bench.calls("session") == ["1234", "34"]


@pytest.mark.parametrize(
    ("fault", "error"),
    [("broken-start", "RuntimeError: no context"), ("silence", "the driver gave no verdict")],
)
def test_after_two_tries_with_no_progress_all_that_is_left_takes_the_blame(bench, fault, error):
    assert bench.run({"one-crash-between": "3", fault: "3"}) == ALL_PASS | {3: "crashed", 4: "crashed"}
    assert bench.calls("session") == ["1234", "34", "34"]
    assert bench.results[4].error == error


def test_a_second_report_does_not_take_back_a_failure(bench):
    assert bench.run({"wrong": "2", "second-thoughts": "2"}) == ALL_PASS | {2: "wrong"}


@pytest.mark.parametrize(
    ("fault", "error"),
    [("compile-error", "error in kernel 3"), ("compiler-crash", "the worker died: SIGKILL(-9)")],
)
def test_a_unit_that_fails_is_halved_until_one_part_is_to_blame(bench, fault, error):
    assert bench.run({fault: "3"}) == ALL_PASS | {3: "build-failed"}
    assert bench.results[3].error == error
    assert bench.calls("build") == ["1234", "12", "34", "3", "4"]
