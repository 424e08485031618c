"""Stands in for a compiler: writes one variant of a reduction. Usage: generate.py OP LANES UNROLL FILE"""

import sys
from pathlib import Path

TERMS = {"sum": "x[{at}]", "dot": "rounded(x[{at}] * y[{at}])"}


def source(op: str, lanes: int, unroll: int) -> str:
    step = lanes * unroll

    def add(lane: int, at: str) -> str:
        return f"        sums[{lane}] = rounded(sums[{lane}] + {TERMS[op].format(at=at)})"

    lines = [
        "def kernel(x, y, rounded):",
        f"    sums = [0.0] * {lanes}",
        f"    tail = len(x) - len(x) % {step}",
        f"    for i in range(0, tail, {step}):",
        *(add(offset % lanes, f"i + {offset}") for offset in range(step)),
        "    for i in range(tail, len(x)):",
        add(0, "i"),
        "    return rounded(sum(sums))",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    op, lanes, unroll, file = sys.argv[1:]
    Path(file).write_text(source(op, int(lanes), int(unroll)))
