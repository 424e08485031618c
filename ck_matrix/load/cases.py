"""The file in which `collect` saves a suite's cases.

It is made to be reviewed. A function whose cases are the cross product of some lists is written as those
lists, with a line for each entry, so that adding a dtype adds one line and not a thousand:

    "tests/test_add.py::test_add": {"marks": ["add"], "grid": [
      {"dtype0": {"dtype": "float16"}, "dtype1": {"dtype": "float32"}},
      {"shape0": {"shape": "(2, 8)"}, "shape1": {"shape": "(1, 1023)"}}]}
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterable, Sequence

import msgspec

from ck_matrix.errors import InputError, Location
from ck_matrix.files import Tree, decode
from ck_matrix.model.cases import Case, numbered_copies
from ck_matrix.model.targets import Scalar

__all__ = ["MAX_CASES", "cases_file", "dump_cases", "read_cases"]

FORMAT = 1
MAX_CASES = 1_000_000

Grid = list[dict[str, dict[str, Scalar]]]
"""Lists to be multiplied out. Each maps a label to the values that it stands for."""


class _Test(msgspec.Struct, forbid_unknown_fields=True):
    marks: tuple[str, ...] = ()
    grid: Grid = msgspec.field(default_factory=list)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    tests: dict[str, _Test]


def cases_file(backend: str) -> str:
    return f"matrix/{backend}.cases.json"


def read_cases(files: Tree, backend: str) -> list[Case]:
    name = cases_file(backend)
    label, advice = files.label(name), "`ck-matrix collect` writes it"
    if not files.has(name):
        raise InputError(f"does not exist; {advice}", Location(label))
    try:
        document = json.loads(decode(files.read(name), label))
        if isinstance(document, dict) and document.get("format", FORMAT) != FORMAT:
            message = f"format {document['format']!r} is unknown; this release reads format {FORMAT}"
            raise InputError(message, Location(label))
        tests = msgspec.convert(document, _File).tests
    except json.JSONDecodeError as error:
        raise InputError(
            f"not valid JSON: {error.msg}; {advice} anew", Location(label, error.lineno)
        ) from None
    except (msgspec.ValidationError, RecursionError, ValueError) as error:
        raise InputError(f"not a list of cases: {error}; {advice} anew", Location(label)) from None
    if sum(math.prod(map(len, test.grid)) for test in tests.values()) > MAX_CASES:
        raise InputError(f"past the limit of {MAX_CASES:,} cases", Location(label))

    cases = []
    for test, entry in tests.items():
        for choice in itertools.product(*(entries.items() for entries in entry.grid)):
            params: dict[str, Scalar] = {}
            for _, values in choice:
                params |= values
            cases.append(Case(test, params, tuple(label for label, _ in choice), entry.marks))
    return cases


def dump_cases(cases: Iterable[Case]) -> str:
    by_test: dict[str, list[Case]] = {}
    for case in cases:
        by_test.setdefault(case.test, []).append(case)
    blocks = []
    for test, members in sorted(by_test.items()):
        lists = []
        for entries in _grid(members):
            lines = [f"    {_json(label)}: {_json(values)}" for label, values in entries.items()]
            lists.append("   {\n" + ",\n".join(lines) + "\n   }")
        keys = [f'"marks": {_json(members[0].marks)}'] if members[0].marks else []
        keys += ['"grid": [\n' + ",\n".join(lists) + "\n  ]"] if lists else []
        blocks.append(f"  {_json(test)}: {{{', '.join(keys)}}}")
    return f'{{\n "format": {FORMAT},\n "tests": {{\n' + ",\n".join(blocks) + "\n }\n}\n"


def _grid(cases: Sequence[Case]) -> Grid:
    """The cases of one function as a product of lists if they are one, and otherwise as a single list."""
    width = len(cases[0].labels)
    if all(len(case.labels) == width and case.params.keys() == cases[0].params.keys() for case in cases):
        grid: Grid = [{case.labels[place]: {} for case in cases} for place in range(width)]
        is_product = math.prod(map(len, grid)) == len({case.labels for case in cases}) == len(cases)
        if is_product and all(_assign(grid, cases, name) for name in cases[0].params):
            return grid
    flat: dict[str, dict[str, Scalar]] = {}
    for case in numbered_copies(cases):
        label = "-".join(case.labels)
        while label in flat:  # a runner need not keep its labels apart
            label += "'"
        flat[label] = dict(case.params)
    return [flat]


def _assign(grid: Grid, cases: Sequence[Case], name: str) -> bool:
    """Give a parameter to the shortest list whose label decides its value. False if none does."""
    for place in sorted(range(len(grid)), key=lambda place: len(grid[place])):
        pairs = {(case.labels[place], repr(case.params[name])) for case in cases}
        if len(pairs) == len(grid[place]):
            for case in cases:
                grid[place][case.labels[place]][name] = case.params[name]
            return True
    return False


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
