"""The resolver and the sampler at full size and at ten times that."""

from __future__ import annotations

import itertools
import json
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure, time_command
from benchmarks.roots import copy_of_bundled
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


def _plain_loop(rules: list[str]) -> tuple[int, float]:
    """The same rules as compiled Python, over the whole cross product."""
    is_valid = eval(f"lambda {', '.join(_NAMES)}: {' and '.join(f'({rule})' for rule in rules)}")
    started = time.perf_counter()
    count = sum(1 for point in itertools.product(_VALUES, repeat=len(_NAMES)) if is_valid(*point))
    return count, time.perf_counter() - started


def _counting(title: str, rules: list[str], root: Path) -> Figure:
    named = {f"r{number}": {"require": rule, "reason": "r"} for number, rule in enumerate(rules)}
    space = {"ops": ["o"], "params": {name: list(_VALUES) for name in _NAMES}, "rules": list(named)}
    (root / "matrix").mkdir(parents=True)
    document = {"format": 1, "ops": {"o": {}}, "backends": {"b": {}}, "rules": named, "spaces": {"s": space}}
    (root / "matrix" / "m.yaml").write_text(json.dumps(document))
    project = Project.open(root)
    started = time.perf_counter()
    [count] = project.count().values()
    seconds = time.perf_counter() - started
    expected, loop_seconds = _plain_loop(rules)
    if count != expected:
        raise AssertionError(f"the resolver counts {count}, and the loop {expected}")
    ours = f"{time_command('targets', '--count', cwd=root)}; {seconds:.2f} s in the resolver"
    return Figure(
        f"Count 10^8 candidates, {title}",
        ours,
        f"plain loop: {loop_seconds:.1f} s ({loop_seconds / seconds:.0f}×)",
        "5 s, 1 GB, 20×",
    )


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        words = ["sample", "--backend", "ck", "--date", "2027-03-01", "--out", Path(folder) / "plan.json"]
        usual = time_command(*words)
        more = time_command(*words, "--budget", 80_000, repeats=1)
        wide = copy_of_bundled(Path(folder) / "wide")
        spaces = wide / "matrix" / "ck" / "spaces.yaml"
        spaces.write_text(
            spaces.read_text().replace(
                "      warp_k: [1]", "      warp_k: [1]\n      extra: {min: 1, max: 10}"
            )
        )
        wider = time_command(*words, cwd=wide, repeats=1)
        return [
            Figure("The daily ck plan, 8,000 targets for each of four gfx", str(usual), "", "6 s, 500 MB"),
            Figure("Ten times the budget", str(more), f"{more.seconds / usual.seconds:.1f}× the time", "12×"),
            Figure(
                "Ten times the space", str(wider), f"{wider.seconds / usual.seconds:.1f}× the time", "12×"
            ),
            *(_counting(title, rules, Path(folder) / title) for title, rules in _RULES.items()),
        ]
