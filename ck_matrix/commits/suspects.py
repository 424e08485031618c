"""The commits that may still be the first bad one, and which of them to test next."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

__all__ = ["Suspects"]

_USUAL_BREAKAGE = 3
"""How many commits a broken build tends to last."""


class Suspects:
    """Sets of commits are held as bits, by the commits' places, so that merges cost nothing extra."""

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        """`parents` has the commits after the good end, parents first. The last is the bad end."""
        self._commits = list(parents)
        self._places = {commit: place for place, commit in enumerate(parents)}
        self._ancestors: list[int] = []
        """For each commit, itself and all that it contains."""
        for place, commit in enumerate(parents):
            ancestors = 1 << place
            for parent in parents[commit]:
                if parent in self._places:
                    ancestors |= self._ancestors[self._places[parent]]
            self._ancestors.append(ancestors)
        self._left = self._ancestors[-1]
        self._skipped: set[int] = set()

    @property
    def left(self) -> list[str]:
        """Oldest first. The last is known to be bad."""
        return [self._commits[place] for place in self._places_left()]

    def mark(self, commit: str, verdict: str) -> None:
        """As `good`, `bad` or `skipped`. A commit outside the range tells nothing new."""
        if (place := self._places.get(commit)) is None:
            return
        if verdict == "good":
            self._left &= ~self._ancestors[place]
        elif verdict == "bad":
            self._left &= self._ancestors[place]
        else:
            self._skipped.add(place)

    def best_to_test(self) -> str | None:
        """The commit whose test is expected to tell most. None when only skipped ones are left."""
        *unknown, _ = self._places_left()
        total = len(unknown) + 1
        skipped = self._skipped.intersection(unknown)
        # The neighbours of a broken commit are likely broken too, and the more so the more were found.
        reach = _USUAL_BREAKAGE * max(1, len(skipped))
        best, best_score = None, -1.0
        for place in unknown:
            if place in skipped:
                continue
            share = (self._ancestors[place] & self._left).bit_count() / total
            score = -share * math.log(share) - (1 - share) * math.log(1 - share)
            if skipped:
                score *= 1 - math.exp(-min(abs(place - other) for other in skipped) / reach)
            if score > best_score:
                best, best_score = self._commits[place], score
        return best

    def _places_left(self) -> Iterator[int]:
        for place, bit in enumerate(reversed(f"{self._left:b}")):
            if bit == "1":
                yield place
