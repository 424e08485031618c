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


@pytest.mark.parametrize("cell", CELLS, ids=lambda cell: f"{short_name(cell)}-{cell.get('gfx')}")
def test_each_parameter_changes_the_code_object(cell):
    targets = {tuple(target.params.items()): target for target in resolver().all_targets(cell)}
    # Plain targets come first, as they compile fastest.
    points = sorted(
        map(dict, targets), key=lambda p: (p.get("padding") != "none", p.get("schedule") != "tiled")
    )
    for name in points[0]:
        values = dict.fromkeys(point[name] for point in points)
        pairs = (
            (targets[tuple(point.items())], targets.get(tuple({**point, name: value}.items())))
            for point in points
            for value in values
            if value != point[name]
        )
        if len(values) > 1:
            first, second = next(pair for pair in pairs if pair[1])
            assert code_object(first) != code_object(second), f"{name} changes nothing in {first.id}"
