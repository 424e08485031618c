"""Choose among the cases of a test suite, function by function, with no matrix.

This is the daily sampler, with a test function in the place of a cell:

1. The budget is shared out in rounds: one case for each function, then as many as reach each of its values,
   then each pair of values, then the rest. This does not depend on the date.
2. Half of a function's share follows its rotation, which reaches every case in a known number of days. The
   rotation runs along the diagonals of the function's lists, so its cases seldom repeat a value.
3. The rest of the budget goes greedily to the values, then the pairs, that today's cases still lack.

A value is one entry of a `parametrize` list, even where that names several arguments.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ck_matrix.model.cases import Case
from ck_matrix.model.plan import Share
from ck_matrix.resolve.points import Codes
from ck_matrix.sample.greedy import CandidatePool, GreedyCover
from ck_matrix.sample.rotation import Rotation, generator
from ck_matrix.sample.tuples import Tuples

__all__ = ["CaseSample", "default_budget", "sample_cases"]


@dataclass(frozen=True, slots=True)
class CaseSample:
    chosen: list[int]
    """Places in the list of cases, in rising order."""
    functions: Share
    values: Share
    pairs: Share
    days: int | None
    """Any so many days in a row run every case, while the suite and the budget stay the same."""


def default_budget(cases: Sequence[Case]) -> int:
    """A fifth of the cases, and at least one for each function."""
    return max(1, math.ceil(len(cases) / 5), len({case.test for case in cases}))


def sample_cases(cases: Sequence[Case], method: str, budget: int, day: int, strength: int = 2) -> CaseSample:
    """`method` is that of a tier. Only `weighted` has a budget, which it uses exactly."""
    by_test: dict[str, list[int]] = {}
    for place, case in enumerate(cases):
        by_test.setdefault(case.test, []).append(place)
    functions = [_Function(test, places, cases) for test, places in sorted(by_test.items())]

    days = None
    if method == "all" or not cases or (method == "weighted" and budget >= len(cases)):
        days = 1
        for function in functions:
            function.taken = dict.fromkeys(range(function.count))
    elif method == "covering":
        for function in functions:
            function.follow_rotation(day, 1)
            function.taken.update(dict.fromkeys(function.cover(strength, day, function.count)))
    else:
        days = _daily(functions, len(functions) if method == "each-cell" else budget, day)

    chosen = sorted(function.places[row] for function in functions for row in function.taken)
    values, pairs = (sum((function.coverage(size) for function in functions), Share()) for size in (1, 2))
    reached = Share(sum(bool(function.taken) for function in functions), len(functions))
    return CaseSample(chosen, reached, values, pairs, days)


def _daily(functions: Sequence[_Function], budget: int, day: int) -> int:
    """Take the day's cases, and return the number of days in which all are reached."""
    if budget < len(functions):
        # The functions take turns, and each turn is the next step of that function's rotation.
        order = Rotation("functions", len(functions))
        for slot in range(day * budget, (day + 1) * budget):
            functions[order.at(slot)].follow_rotation(slot // len(functions), 1)
        return math.ceil(max(function.count for function in functions) * len(functions) / budget)

    days = 1
    for function, share in zip(functions, _shares(functions, budget), strict=True):
        # Past what its pairs need, more greedy cases would add little, so the rotation gets all of that.
        steps = share if share == function.count else share - min(share, function.size_of_cover(2)) // 2
        function.follow_rotation(day, steps)
        days = max(days, math.ceil(function.count / steps))
    left = budget - sum(len(function.taken) for function in functions)
    for strength in (1, 2):
        offers = [function.cover(strength, day, left) for function in functions]
        left -= _take_in_turns(functions, offers, left)
    _take_in_turns(functions, [function.far_side(day) for function in functions], left)
    return days


def _shares(functions: Sequence[_Function], budget: int) -> list[int]:
    """Fill each round before the next begins.

    Within one, the function that lacks most of its part is next.
    """
    shares = [1] * len(functions)
    left = budget - len(functions)
    for strength in (1, 2, None):
        goals = [function.size_of_cover(strength) if strength else function.count for function in functions]
        waiting = [(shares[place] / goal, place) for place, goal in enumerate(goals) if shares[place] < goal]
        heapq.heapify(waiting)
        while waiting and left:
            _, place = heapq.heappop(waiting)
            shares[place] += 1
            left -= 1
            if shares[place] < goals[place]:
                heapq.heappush(waiting, (shares[place] / goals[place], place))
    return shares


def _take_in_turns(functions: Sequence[_Function], offers: Sequence[Iterable[int]], most: int) -> int:
    """Each function in turn takes the next row that it is offered. Returns how many were taken."""
    waiting = list(zip(functions, map(iter, offers), strict=True))
    taken = 0
    while waiting:
        still_waiting = []
        for function, rows in waiting:
            if taken < most and (row := next(rows, None)) is not None:
                function.taken[row] = None
                taken += 1
                still_waiting.append((function, rows))
        waiting = still_waiting
    return taken


class _Function:
    """The cases of one test function as a table, with a row for each case and a column for each list."""

    def __init__(self, test: str, places: list[int], cases: Sequence[Case]) -> None:
        self.test, self.count = test, len(places)
        self.taken: dict[int, None] = {}
        codes = _table([cases[place] for place in places])
        self.sizes: list[int] = (codes.max(axis=0, initial=0) + 1).tolist()
        # Sorted by value, so that the order in which pytest collected them changes nothing.
        order = np.lexsort(codes.T[::-1]) if self.sizes else np.arange(self.count)
        self.codes: Codes = codes[order]
        self.places: list[int] = np.array(places)[order].tolist()
        self._rotation = Rotation(test, self.count)

    def size_of_cover(self, strength: int) -> int:
        """A lower bound on the cases that have every combination of `strength` values. It is often exact."""
        return min(self.count, math.prod(sorted(self.sizes)[-strength:]))

    def follow_rotation(self, turn: int, steps: int) -> None:
        self.taken.update(dict.fromkeys(map(self._row_at, range(turn * steps, (turn + 1) * steps))))

    def far_side(self, day: int) -> Iterable[int]:
        """The rows that are not taken, from half a lap ahead of the rotation."""
        start = day * len(self.taken) + self.count // 2
        return (row for row in map(self._row_at, range(start, start + self.count)) if row not in self.taken)

    def cover(self, wanted: int, day: int, most: int) -> Iterable[int]:
        """The rows that add most combinations of `wanted` values, until none is missing.

        Worked out on demand.
        """
        if len(self.taken) == self.count or not self.sizes or not most:
            return
        # The next larger combinations break ties, so that a value brings new pairs with it.
        pool = CandidatePool(self.codes, self.sizes, range(len(self.sizes)), (wanted, min(wanted + 1, 3)))
        greedy = GreedyCover(pool, list(self.taken), generator(self.test, day))
        missing = set(self._keys(self.codes, wanted).ravel().tolist())
        missing -= set(self._keys(self.codes[list(self.taken)], wanted).ravel().tolist())
        while missing and (row := greedy.take_best(range(self.count))) is not None:
            missing -= set(self._keys(self.codes[row : row + 1], wanted).ravel().tolist())
            yield row

    def coverage(self, strength: int) -> Share:
        if len(self.sizes) < strength:
            return Share()
        keys = self._keys(self.codes, strength)
        return Share(len(np.unique(keys[list(self.taken)])), len(np.unique(keys)))

    def _keys(self, codes: Codes, strength: int) -> Codes:
        columns = range(len(self.sizes))
        return Tuples(self.sizes, columns, min(strength, len(columns))).keys(codes)

    def _row_at(self, step: int) -> int:
        if math.prod(self.sizes) != self.count:  # no full product, as after `-k`, so there are no diagonals
            return self._rotation.at(step)
        # Every list moves on by one at each step. Whenever the lists so far and the next one would begin to
        # repeat each other, the next skips a value. So a lap has each combination once.
        step = (step + self._rotation.at(0)) % self.count
        row, lap = 0, 1
        for size in self.sizes:
            within = step % (lap * size)
            row = row * size + (within + within // math.lcm(lap, size)) % size
            lap *= size
        return row


def _table(cases: Sequence[Case]) -> Codes:
    """A column for each list that varies. A list that is itself a cross product counts as its factors."""
    if len(cases) == 1:
        return np.zeros((1, 0), np.intp)
    names = sorted({name for case in cases for name in case.params})
    columns = [_codes([repr(case.params.get(name)) for case in cases]) for name in names]
    columns = [column for column in columns if column.any()]
    # Parameters come from the same list if one label decides them both.
    lists: dict[int, list[Codes]] = {}
    width = min(len(case.labels) for case in cases)
    labels = sorted((_codes([case.labels[place] for case in cases]) for place in range(width)), key=np.max)
    for number, column in enumerate(columns):
        deciding = (
            place for place, label in enumerate(labels) if _joined([label, column]).max() == label.max()
        )
        lists.setdefault(next(deciding, width + number), []).append(column)
    factors = [factor for members in lists.values() for factor in _factors(members)]
    return np.column_stack(factors) if factors else np.zeros((len(cases), 0), np.intp)


def _factors(columns: Sequence[Codes]) -> list[Codes]:
    """Join the columns into as many groups as are independent of each other."""
    if len(columns) == 1:
        return list(columns)
    groups = [{number} for number in range(len(columns))]
    for first, second in itertools.combinations(range(len(columns)), 2):
        pair = [columns[first], columns[second]]
        if groups[first] is not groups[second] and not _are_independent(pair):
            merged = groups[first] | groups[second]
            for number in merged:
                groups[number] = merged
    distinct = sorted({tuple(sorted(group)) for group in groups})
    factors = [_joined([columns[number] for number in group]) for group in distinct]
    # Columns may be independent two by two, and yet not all together.
    return factors if _are_independent(factors) else [_joined(columns)]


def _are_independent(columns: Sequence[Codes]) -> bool:
    return bool(_joined(columns).max() + 1 == math.prod(int(column.max()) + 1 for column in columns))


def _joined(columns: Sequence[Codes]) -> Codes:
    """One code for each combination that occurs."""
    joined = columns[0]
    for column in columns[1:]:
        joined = np.unique(joined * (column.max() + 1) + column, return_inverse=True)[1]
    return joined


def _codes(texts: list[str]) -> Codes:
    code_of = {text: code for code, text in enumerate(sorted(set(texts)))}
    return np.fromiter(map(code_of.__getitem__, texts), np.intp, len(texts))
