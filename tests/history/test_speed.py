"""Slowdowns are told from noise, and only within a series."""

import dataclasses
import json
import random

import pytest

from benchmarks.history import detection
from ck_matrix import Project
from ck_matrix.model.results import Attempt
from tests.history.nights import day, night, passing

TARGET = "command:scan:forward:double:lanes=2,unroll=4"


@pytest.fixture
def project(tiny):
    return Project.open(tiny)


def nights(project, count, tonight=lambda *_: 1, noise=0.01, place="host", shared=0.0, metrics=None):
    """What history finds in the last of some nights of one op, on which `tonight(target, problem)` scales the times."""
    plan, draw = project.sample(where={"op": "scan"}, budget=1000, history=True), random.Random(1)
    for number in range(count):
        mood, is_last = draw.gauss(1, shared), number == count - 1

        def judge(target, mood=mood, is_last=is_last):
            runs = []
            for problem in ("n=1", "n=2", "n=3"):
                time = (
                    target.params["lanes"]
                    * mood
                    * draw.gauss(1, noise)
                    * (tonight(target, problem) if is_last else 1)
                )
                runs.append(
                    Attempt(problem, "passed", metrics=metrics(time) if metrics else {"latency_ms": time})
                )
            return dataclasses.replace(passing(target, place if is_last else "host"), runs=tuple(runs))

        found = night(project, number, judge, plan)
    return found


@pytest.mark.parametrize(
    ("tonight", "subject", "timings"),
    [
        (lambda *_: 1.3, "scan", 102),
        (lambda target, _: 1.3 if target.cell.get("precision") == "double" else 1, "scan forward double", 42),
        (lambda target, _: 1.3 if target.id == TARGET else 1, TARGET, 3),
        (lambda target, size: 1.3 if (target.id, size) == (TARGET, "n=2") else 1, f"{TARGET} at n=2", 1),
    ],
)
def test_the_widest_thing_that_slowed_is_named(project, tonight, subject, timings):
    [slowdown] = nights(project, 14, tonight).slowdowns
    assert slowdown.subject == subject
    assert slowdown.timings == timings
    assert slowdown.place == "host"
    assert slowdown.change == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
    "arguments",
    [
        {"count": 10, "tonight": lambda *_: 0.5},
        {"count": 10, "tonight": lambda *_: 1.03, "noise": 0},
        {"count": 10, "tonight": lambda *_: 2, "place": "another card"},
        {"count": 10, "tonight": lambda *_: 1.15, "shared": 0.1},
        {"count": 3, "tonight": lambda *_: 2},
        {
            "count": 10,
            "tonight": lambda *_: 1.15,
            "noise": 0,
            "metrics": lambda time: {"latency_ms": round(0.0349 * time**0.1, 2)},
        },
    ],
    ids=["faster", "too small", "another device", "a moody machine", "too few nights", "one rounded digit"],
)
def test_what_is_no_slowdown(project, arguments):
    assert nights(project, **arguments).slowdowns == []


def test_throughput_shows_what_a_rounded_latency_hides(cli, project):
    found = nights(
        project, 9, lambda *_: 1.25, 0, metrics=lambda time: {"latency_ms": 0.01, "tflops": 800 / time}
    )
    line = "25% slower on host (102 timings, noise 0.2%): scan"
    assert list(map(str, found.slowdowns)) == [line]
    assert f"2026-01-09 (commit8): {line}" in cli("history", "--date", day(9), root=project.root).stdout
    for words in (["--date", day(9), "--op", "sum"], ["--date", day(50)]):
        assert (
            json.loads(cli("history", "--format", "json", *words, root=project.root).stdout)["slowdowns"]
            == []
        )

    rates, coverage, speed = found.trends
    assert rates.lines["passed"] == [(str(day(number)), 100) for number in range(9)]
    assert coverage.lines["targets"][-1] == ("2026-01-09", pytest.approx(100 * 34 / 122))
    assert [round(value) for _, value in speed.lines["scan"]] == [100] * 8 + [80]


def test_on_consecutive_plans_a_slow_op_is_caught_without_false_alarms(project, tmp_path):
    """The tiny root's targets have one problem each, so this is harder than the bundled matrix."""
    false_alarms, caught = detection(project, tmp_path / "history.sqlite", nights=40, warm_up=30)
    assert false_alarms == 0
    assert caught >= 38
