"""The cases of a test suite that exists already, such as pytest's or GoogleTest's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ck_matrix.model.targets import Scalar, spell

__all__ = [
    "ABSENT",
    "COPY",
    "PYTEST_CONFIG_FILES",
    "Case",
    "CaseKey",
    "describe_staleness",
    "numbered_copies",
]

ABSENT = "n/a"
"""The value of a parameter that another function of the op has and this one lacks. Ids leave it out."""
COPY = "case_copy"
"""The parameter that tells apart cases of one function whose values are all the same."""
PYTEST_CONFIG_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")

CaseKey = tuple[str, tuple[tuple[str, str], ...]]

_MOST_NAMED = 3


@dataclass(frozen=True, slots=True)
class Case:
    test: str
    """`FILE::FUNCTION` or `FILE::CLASS::FUNCTION`, relative to the root. GoogleTest's file is its program."""
    params: Mapping[str, Scalar]
    labels: tuple[str, ...] = ()
    """What the test runner calls it, with one label for each list that it takes a value from.

    Labels such as `dtype0` shift when a list is edited. So they serve to talk to the runner, never as
    identity.
    """
    marks: tuple[str, ...] = ()

    @property
    def key(self) -> CaseKey:
        """Its identity, which comes from its values."""
        return self.test, tuple(sorted((name, spell(value)) for name, value in self.params.items()))

    @property
    def file(self) -> str:
        return self.test.partition("::")[0]

    def lies_in(self, path: str) -> bool:
        return path in (".", self.file) or self.file.startswith(f"{path}/")

    def __str__(self) -> str:
        values = ", ".join(f"{name}={value}" for name, value in self.key[1])
        return f"{self.test}[{values}]" if values else self.test


def numbered_copies(cases: Iterable[Case]) -> list[Case]:
    """The same cases, each with an identity of its own."""
    seen: dict[object, int] = {}
    numbered = []
    for case in cases:
        # Quicker than `key`, and as strict: cases of one function list their parameters in one order.
        identity = case.test, *map(spell, case.params.values())
        copy = seen[identity] = seen.get(identity, 0) + 1
        numbered.append(
            case if copy == 1 else Case(case.test, {**case.params, COPY: copy}, case.labels, case.marks)
        )
    return numbered


def describe_staleness(saved: Iterable[Case], found: Iterable[Case]) -> str:
    """How a suite differs from its saved list. Nothing if it does not."""
    old, new = {case.key: case for case in saved}, {case.key: case for case in found}
    parts = []
    for verb, side, other in [("added", new, old), ("removed", old, new)]:
        if cases := [case for key, case in side.items() if key not in other]:
            examples = "; ".join(map(str, cases[:_MOST_NAMED])) + ("; ..." if cases[_MOST_NAMED:] else "")
            parts.append(f"{len(cases):,} {verb} ({examples})")
    return " and ".join(parts)
