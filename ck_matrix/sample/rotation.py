"""An endless walk through a cell's points that visits each once in every lap, and seeded random numbers."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable

import numpy as np

__all__ = ["Rotation", "digest", "generator"]


def digest(*parts: object) -> int:
    """A number fixed by `parts`, which unlike `hash` is the same in every process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4], "big")


def generator(*parts: object) -> np.random.RandomState:
    """Random numbers fixed by `parts`. NumPy keeps this generator's stream the same in every release."""
    return np.random.RandomState(digest(*parts))


class Rotation:
    """Step n of the walk is at the position (start + n × stride) mod count, so it needs no stored state.

    The stride has no factor in common with the count, so any `count` steps in a row visit every position
    once. It is about 0.618 of the count, the golden ratio, which spreads any shorter stretch evenly too.
    """

    def __init__(self, name: str, count: int) -> None:
        self.count = count
        self._start = digest(name) % count
        # count × (√5 − 1) / 2 in whole numbers, which stay exact for any count.
        self._stride = (math.isqrt(5 * count * count) - count) // 2
        while math.gcd(self._stride, count) != 1:
            self._stride += 1

    def at(self, step: int) -> int:
        return (self._start + step * self._stride) % self.count

    def walk(self, steps: Iterable[int]) -> list[int]:
        return list(map(self.at, steps))
