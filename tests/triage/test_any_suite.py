"""Triage of test cases that no matrix describes, and of spaces with very many parameters."""

import itertools
import random

import pytest

from ck_matrix import Project
from ck_matrix.model.targets import Cell, Target
from ck_matrix.triage.grouping import triage
from tests.helpers import write_root
from tests.triage.helpers import conditions_of, judging, passing, wrong

DTYPES = ["torch.float16", "torch.bfloat16", "torch.float32"]
SHAPES = ["(2, 128)", "(4, 64)", "(1, 1)"]


def cases(op="tests/test_norm.py", **lists):
    targets = []
    for values in itertools.product(*lists.values()):
        params = {name.rstrip("_"): value for name, value in zip(lists, values, strict=True)}
        targets.append(Target.of("pytest", Cell.of(op, {}), params, {}))
    return targets


SUITE = [
    *cases(dtype=DTYPES, shape=SHAPES),
    *cases(dtype=DTYPES, eps=[1e-5, 1e-3, "None"], affine=[False, True]),
    *cases(),
    *cases("tests/test_conv.py", dtype=DTYPES, stride=[1, 2, 3]),
]


@pytest.mark.parametrize(
    ("fault", "conditions"),
    [
        (lambda dtype="", **_: dtype == "torch.float16", ["dtype=torch.float16"]),
        (
            lambda dtype="", shape="", **_: dtype != "torch.float32" and shape == "(2, 128)",
            ["dtype!=torch.float32 and shape=(2, 128)"],
        ),
        (lambda stride=0, **_: stride > 1, ["stride>=2"]),
        (lambda shape="", **_: bool(shape), ["any shape"]),
        (lambda shape="", eps=0, **_: shape == "(1, 1)" or eps == "None", ["eps=None", "shape=(1, 1)"]),
    ],
)
def test_conditions_come_from_the_results_alone(fault, conditions):
    assert conditions_of(triage(None, judging(fault)(SUITE))) == conditions


def test_a_case_without_parameters_is_still_reported():
    [group] = triage(None, [passing(target) if target.params else wrong(target) for target in SUITE])
    assert group.finding == "no simple condition separates them from the 36 passes"


def test_nothing_is_run_without_a_matrix():
    [group] = triage(None, judging(lambda stride=0, **_: stride == 1)(SUITE), run=pytest.fail)
    assert group.confirmation is None


def test_a_parameter_may_be_called_op():
    suite = cases(op_=["add", "mul", "div"], dtype=DTYPES)
    [group] = triage(None, [wrong(case) if case.params["op"] == "div" else passing(case) for case in suite])
    assert str(group.condition) == "params.op=div"
    assert list(filter(group.condition.holds, suite)) == suite[-3:]


def test_a_list_of_test_names_is_not_offered_as_a_cause():
    suite = []
    for number, (dtype, shape, _) in enumerate(itertools.product(DTYPES, SHAPES, range(10))):
        suite += cases(name=[f"case{number}"], dtype=[dtype], shape=[shape])
    run = judging(lambda dtype, shape, **_: dtype == DTYPES[0] or (dtype == DTYPES[1] and shape == SHAPES[0]))
    groups = triage(None, run(suite))
    assert len(groups) == 2
    assert "name" not in " ".join(conditions_of(groups))


@pytest.mark.parametrize("seed", range(5))
def test_a_fault_is_found_among_200_parameters(seed):
    draw = random.Random(seed)
    names = [f"p{number:03}" for number in range(200)]
    points = [dict(zip(names, draw.choices(range(4), k=200), strict=True)) for _ in range(300)]
    first, second = sorted(draw.sample(names[64:], 2))
    run = judging(lambda **values: values[first] == 1 and values[second] == 2)
    groups = triage(None, run(Target.many("pytest", Cell.of("wide", {}), points, {})))
    assert conditions_of(groups) == [f"{first}=1 and {second}=2"]


def test_confirming_works_past_64_columns(tmp_path):
    params = {f"p{number:02}": [0, 1] if number > 62 else [0] for number in range(70)}
    root = write_root(
        tmp_path,
        axes={"dtype": {"values": ["fp32"]}},
        ops={"wide": {"dtype": ["fp32"]}},
        backends={"command": {"settings": {"run": ["true"]}}},
        spaces={"wide": {"ops": ["wide"], "params": params}},
    )
    project = Project.open(root)
    run = judging(lambda p65, p69, **_: p65 == 1 and p69 == 1)
    targets = list(project.targets())
    [group] = triage(project.resolver(), run([targets[0], targets[-1]]), run)
    assert str(group.condition) == "p65=1 and p69=1"
    assert group.is_settled
