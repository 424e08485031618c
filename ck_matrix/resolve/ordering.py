"""Choose the order in which a decision diagram decides its parameters.

At each level a diagram must tell apart the values of every parameter that is decided but that an unfinished
rule still reads. Call those parameters open. The diagram's width grows with the product of their sizes, so a
good order finishes each rule soon after it starts it. The best order is NP-hard to find, and a beam search
over the order of the rules finds a good one.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

__all__ = ["parameter_order"]

_WIDEST_BEAM = 64
_EFFORT = 100_000
"""The beam's width times the square of the number of rules."""


class _Prefix(NamedTuple):
    """Some rules in order. Sets of rules are bit masks."""

    cost: int
    """The sum of the widths so far."""
    width: int
    """The product of the sizes of the open parameters."""
    rules: tuple[int, ...]
    finished: int
    touched: int
    """The rules that read a decided parameter."""


def parameter_order(sizes: Mapping[str, int], scopes: Iterable[Sequence[str]]) -> list[str]:
    """`scopes` are the parameters that each rule reads, and link them all. Their order changes nothing."""
    distinct = sorted(set(map(tuple, scopes)))
    readers = dict.fromkeys(sizes, 0)
    for rule, scope in enumerate(distinct):
        for name in scope:
            readers[name] |= 1 << rule

    beam_width = min(_WIDEST_BEAM, _EFFORT // len(distinct) ** 2 + 1)
    beam = [_Prefix(0, 1, (), 0, 0)]
    for _ in distinct:
        # Of the prefixes that have finished the same rules, only the cheapest can lead to the best order.
        cheapest: dict[int, _Prefix] = {}
        for prefix in beam:
            choices = prefix.touched & ~prefix.finished if prefix.rules else (1 << len(distinct)) - 1
            while choices:
                rule = choices.bit_length() - 1
                choices ^= 1 << rule
                longer = _extended(prefix, rule, distinct[rule], sizes, readers)
                cheapest[longer.finished] = min(longer, cheapest.get(longer.finished, longer))
        beam = heapq.nsmallest(beam_width, cheapest.values())

    order: dict[str, None] = {}
    for rule in beam[0].rules:
        # Within a rule, the parameters that others read come last, so that they are open for less long.
        order |= dict.fromkeys(sorted(distinct[rule], key=lambda name: readers[name].bit_count()))
    return list(order)


def _extended(
    prefix: _Prefix, rule: int, scope: Sequence[str], sizes: Mapping[str, int], readers: Mapping[str, int]
) -> _Prefix:
    finished = prefix.finished | 1 << rule
    width, touched = prefix.width, prefix.touched
    for name in scope:
        if not readers[name] & prefix.finished:
            width *= sizes[name]  # it opens
        if not readers[name] & ~finished:
            width //= sizes[name]  # it closes
        touched |= readers[name]
    return _Prefix(prefix.cost + width, width, (*prefix.rules, rule), finished, touched)
