"""An endless walk through a cell's points that visits each once in every lap."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable

import numpy as np

__all__ = ["Rotation", "generator"]


def _digest(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4], "big")


def generator(*parts: object) -> np.random.RandomState:
    """Random numbers fixed by `parts`. NumPy keeps this generator's stream the same in every release."""
    return np.random.RandomState(_digest(*parts))


class Rotation:
    """Steps of about 0.618 of the cell keep any run of positions spread out over it."""

    def __init__(self, name: str, count: int) -> None:
        self.count = count
        self._start = _digest(name) % count
        self._stride = (math.isqrt(5 * count * count) - count) // 2
        while math.gcd(self._stride, count) != 1:
            self._stride += 1

    def at(self, position: int) -> int:
        return (self._start + position * self._stride) % self.count

    def walk(self, positions: Iterable[int]) -> list[int]:
        return list(map(self.at, positions))
