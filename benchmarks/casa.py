"""Load a covering-array model in the CASA format as an ordinary space, and check a plan for it.

The checks share no code with the sampler. Values are numbered straight through all parameters, as in the
model's files, and a row is a list of such numbers.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.roots import write_one_space
from ck_matrix import Plan

__all__ = ["CasaModel"]

Row = Sequence[int]


@dataclass(frozen=True, slots=True)
class CasaModel:
    values: Sequence[range]
    """For each parameter, the numbers of its values."""
    forbidden: Sequence[Row]
    """Each is a set of values that no row may have together."""

    @classmethod
    def read(cls, folder: Path, name: str) -> CasaModel:
        _strength, _parameters, *sizes = map(int, (folder / f"{name}.model").read_text().split())
        bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        # Every literal in these files is negated, so the signs say nothing.
        words = map(int, (folder / f"{name}.constraints").read_text().replace("-", " ").split())
        forbidden = []
        for _ in range(next(words)):
            forbidden.append(list(itertools.islice(words, next(words))))
        return cls(list(itertools.starmap(range, bounds)), forbidden)

    def write_root(self, root: Path) -> Path:
        params, is_not = {}, {}
        for parameter, values in enumerate(self.values):
            params[f"p{parameter:03}"] = list(values)
            for value in values:
                is_not[value] = f"p{parameter:03} != {value}"
        rules = [" or ".join(map(is_not.__getitem__, clause)) for clause in self.forbidden]
        return write_one_space(root, params, rules)

    def rows_of(self, plan: Plan) -> list[Row]:
        return [sorted(map(int, target.params.values())) for target in plan.targets]

    def allows(self, row: Row) -> bool:
        return not any(map(set(row).issuperset, self.forbidden))

    def raw_tuples(self, strength: int) -> int:
        return sum(1 for _ in self.missing([], strength))

    def missing(self, rows: Sequence[Row], strength: int) -> Iterator[Row]:
        """The combinations of values that no row has, valid or not."""
        # For each value, the set of rows that have it, as a bit mask.
        rows_with = dict.fromkeys(itertools.chain(*self.values), 0)
        for number, row in enumerate(rows):
            for value in row:
                rows_with[value] |= 1 << number
        for parameters in itertools.combinations(self.values, strength):
            for values in itertools.product(*parameters):
                if not rows_with[values[0]] & rows_with[values[1]] & rows_with[values[-1]]:
                    yield values

    def confirm_with_sat(self, rows: Sequence[Row], strength: int) -> int:
        """Raise unless each row is valid and no missing combination is. Returns how many are missing."""
        from pysat.solvers import Cadical195

        # The variable v + 1 says that a row has the value v.
        with Cadical195() as solver:
            for values in self.values:
                solver.add_clause([value + 1 for value in values])
                for first, second in itertools.combinations(values, 2):
                    solver.add_clause([-first - 1, -second - 1])
            for clause in self.forbidden:
                solver.add_clause([-value - 1 for value in clause])

            def is_possible(values: Row) -> bool:
                return bool(solver.solve([value + 1 for value in values]))

            for row in rows:
                if len(row) != len(self.values) or not is_possible(row):
                    raise AssertionError(f"the row {row} is not valid")
            missing = list(self.missing(rows, strength))
            for combination in filter(is_possible, missing):
                raise AssertionError(f"no row has the valid combination {combination}")
        return len(missing)
