"""Runs a generated kernel and compares it with the exact answer. Usage: verify.py OP BYTES LENGTH FILE"""

import runpy
import struct
import sys

CODES = {2: "e", 4: "f", 8: "d"}


def main(op: str, size: int, length: int, file: str) -> int:
    def rounded(number: float) -> float:
        return float(struct.unpack(CODES[size], struct.pack(CODES[size], number))[0])

    # Sums of small whole numbers are exact in every type, so no tolerance is needed.
    x = [1 + at % 5 for at in range(length)]
    y = [1 + at % 3 for at in range(length)]
    expected = sum(x) if op == "sum" else sum(x[at] * y[at] for at in range(length))
    found = runpy.run_path(file)["kernel"](x, y, rounded)
    print(f"found {found:g}, expected {expected}")
    return 0 if found == expected else 1


if __name__ == "__main__":
    op, size, length, file = sys.argv[1:]
    sys.exit(main(op, int(size), int(length), file))
