"""The resolver and the sampler at full size and at ten times that, and on spaces too wide to list."""

from __future__ import annotations

import itertools
import math
import random
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.figures import ROOT, Figure, Timing, time_command
from benchmarks.roots import copy_of_bundled, write_one_space
from ck_matrix import Project

_NAMES = "abcdefgh"
_VALUES = range(1, 11)
_RULES = {
    "rules like CK's": [
        "a * b * c <= 400",
        "d % e == 0",
        "(c + d) * f <= 120",
        "g != h or a > 5",
        "(f + g) % 3 != 0",
    ],
    "one rule on all eight parameters": ["(a * b + c * d + e * f + g * h) % 7 < 3"],
}


def _cost(root: Path, *words: object, exits: tuple[int, ...] = (0,)) -> Timing:
    """The CPU seconds and peak memory of a whole command. Other work on the machine hardly changes those."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    timing = time_command(*words, cwd=root, repeats=1, exits=exits)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, timing.megabytes)


def _plain_loop(rules: list[str]) -> tuple[int, float]:
    """The same rules as compiled Python, over the whole cross product."""
    is_valid = eval(f"lambda {', '.join(_NAMES)}: {' and '.join(f'({rule})' for rule in rules)}")
    started = time.process_time()
    count = sum(1 for point in itertools.product(_VALUES, repeat=len(_NAMES)) if is_valid(*point))
    return count, time.process_time() - started


def _counting(title: str, rules: list[str], root: Path) -> Figure:
    project = Project.open(write_one_space(root, dict.fromkeys(_NAMES, tuple(_VALUES)), rules))
    started = time.process_time()
    [count] = project.count().values()
    seconds = time.process_time() - started
    expected, loop_seconds = _plain_loop(rules)
    if count != expected:
        raise AssertionError(f"the resolver counts {count}, and the loop {expected}")
    ours = f"{_cost(root, 'targets', '--count')}; {seconds:.2f} s in the resolver"
    return Figure(
        f"Count 10^8 candidates, {title}",
        ours,
        f"plain loop: {loop_seconds:.1f} s ({loop_seconds / seconds:.0f}×)",
        "5 s, 1 GB, 20×",
    )


def _wide_root(root: Path, rule_count: int, rule_widths: tuple[int, ...]) -> Path:
    """200 parameters of 2 to 8 values. Each rule names some at random, so many end up linked."""
    rng = random.Random(0)
    params = {f"p{number:03}": list(range(rng.choice([2, 2, 2, 3, 4, 5, 8]))) for number in range(200)}
    rules = []
    for _ in range(rule_count):
        names = rng.sample(list(params), rng.choice(rule_widths))
        total, largest = " + ".join(names), sum(params[name][-1] for name in names)
        clause = " or ".join(f"{name} != {rng.choice(params[name])}" for name in names)
        rules.append(rng.choice([clause, f"{total} <= {largest * 3 // 4}", f"({total}) % 3 != 1"]))
    return write_one_space(root, params, rules)


def wide_spaces(folder: Path) -> list[Figure]:
    figures = []
    for title, widths in [("2 to 4", (2, 3, 4)), ("4", (4,))]:
        root = _wide_root(folder / title, 50, widths)
        [count] = Project.open(root).count().values()
        space = f"200 parameters, 50 rules on {title} each (10^{math.log10(count):.0f} targets)"
        start_up = f"`cells`, which only loads: {_cost(root, 'cells')}"
        counting = _cost(root, "targets", "--count")
        planning = _cost(root, "sample", "--budget", 500, "--seed", 0)
        figures.append(Figure(f"Count {space}", str(counting), start_up, "1 s"))
        figures.append(Figure(f"A daily plan of 500 from {space}", str(planning), start_up, "5 s, 1 GB"))
    refusal = _cost(_wide_root(folder / "tangled", 300, (4,)), "targets", "--count", exits=(2,))
    return [*figures, Figure("Refuse 200 parameters under 300 such rules", str(refusal))]


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        words = ["sample", "--backend", "ck", "--date", "2027-03-01", "--out", Path(folder) / "plan.json"]
        usual = _cost(ROOT, *words)
        more = _cost(ROOT, *words, "--budget", 80_000)
        wide = copy_of_bundled(Path(folder) / "wide")
        spaces = wide / "matrix" / "ck" / "spaces.yaml"
        spaces.write_text(
            spaces.read_text().replace(
                "      warp_k: [1]", "      warp_k: [1]\n      extra: {min: 1, max: 10}"
            )
        )
        wider = _cost(wide, *words)
        return [
            Figure("The daily ck plan, 8,000 targets for each of four gfx", str(usual), "", "6 s, 500 MB"),
            Figure("Ten times the budget", str(more), f"{more.seconds / usual.seconds:.1f}× the time", "12×"),
            Figure(
                "Ten times the space", str(wider), f"{wider.seconds / usual.seconds:.1f}× the time", "12×"
            ),
            *(_counting(title, rules, Path(folder) / title) for title, rules in _RULES.items()),
            *wide_spaces(Path(folder)),
        ]
