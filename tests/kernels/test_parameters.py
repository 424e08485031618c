"""A parameter that left the binary as it is would only multiply the targets."""

import functools

import pytest

from tests.kernels.workshop import build, cells, job_of, needs_triton, resolver, short_name

pytestmark = needs_triton

# The first dtype and layout of each op on each of its GPUs.
CELLS = list({(cell.op, cell.get("gfx")): cell for cell in reversed(cells())}.values())


@functools.cache
def code_object(target):
    built, fault = build(job_of(target))
    assert fault == "", target.id
    return built.facts["code_object"]


def is_elaborate(target):
    return target.params.get("padding") != "none", target.params.get("schedule") != "tiled"


def pair_that_differs_in(name, by_point):
    values = dict.fromkeys(target.params[name] for target in by_point.values())
    for target in by_point.values():
        for value in values:
            other = by_point.get(tuple({**target.params, name: value}.items()))
            if other and other is not target:
                return target, other
    raise LookupError(f"no two targets differ in {name} alone")


@pytest.mark.parametrize("cell", CELLS, ids=lambda cell: f"{short_name(cell)}-{cell.get('gfx')}")
def test_each_parameter_changes_the_code_object(cell):
    # Plain targets come first, as they compile fastest.
    targets = sorted(resolver().all_targets(cell), key=is_elaborate)
    by_point = {tuple(target.params.items()): target for target in targets}
    for name in targets[0].params:
        if len({target.params[name] for target in targets}) > 1:
            first, second = pair_that_differs_in(name, by_point)
            assert code_object(first) != code_object(second), f"{name} changes nothing in {first.id}"
