"""Turn pytest's items into cases, which go by their values and not by their place in a list."""

from __future__ import annotations

import dataclasses
import decimal
import enum
import fractions
import functools
import hashlib
import math
import os
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import pytest

from ck_matrix.model.cases import ABSENT, Case, numbered_copies
from ck_matrix.model.targets import Scalar

__all__ = ["cases_of", "is_marked_skip"]

_LONGEST = 80
_DEEPEST = 6
_NO_OPS = frozenset(
    {"parametrize", "skip", "skipif", "xfail", "usefixtures", "filterwarnings", "timeout", "asyncio", "anyio"}
    | {"flaky", "hypothesis", "xdist_group", "slow", "gpu", "cuda", "forked", "benchmark"}
)
"""Marks that say how to run a test, not what it tests."""
_PRINTED = (range, slice, complex, bytes, decimal.Decimal, fractions.Fraction, type(...))
_NAMED_BY_LIBRARIES = frozenset({"dtype", "DType", "device", "layout", "memory_format", "qscheme"})


class _UnnameableError(Exception):
    """Nothing about the value is sure to be the same in the next process."""


def cases_of(items: Sequence[pytest.Item], root: Path) -> list[Case]:
    """One for each item. Give all that were collected, in their order, so that `-k` changes no identity."""
    names: dict[int, Scalar | None] = {}  # by the id of the value, since one object serves many cases
    functions: dict[object, _Function] = {}
    cases = []
    for item in items:
        name = getattr(item, "originalname", None) or item.name
        if (function := functions.get((item.parent, name))) is None:
            function = functions[item.parent, name] = _Function(item, name, root)
        if (callspec := getattr(item, "callspec", None)) is None:
            cases.append(Case(function.test, {}, (), function.marks))
            continue
        params = {}
        for argument, value in callspec.params.items():
            if id(value) not in names:
                names[id(value)] = _name(value, root)
            named = names[id(value)]
            params[argument] = function.stand_in(argument, value) if named is None else named
        labels = tuple(getattr(callspec, "_idlist", None) or [callspec.id])
        cases.append(Case(function.test, params, labels, function.marks))
    return numbered_copies(cases)


def is_marked_skip(item: pytest.Item) -> bool:
    """Whether it is plain before any test runs that this one will not. A condition in text is not tried."""
    for mark in item.iter_markers():
        if mark.name == "skip":
            return True
        if mark.name == "skipif":
            conditions = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
            if any(condition is True for condition in conditions):
                return True
    return False


class _Function:
    def __init__(self, item: pytest.Item, name: str, root: Path) -> None:
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        self.test = "::".join([Path(os.path.relpath(item.path, root)).as_posix(), *classes, name])
        # A mark on a single case says nothing about the function.
        of_case = [id(mark) for mark in getattr(getattr(item, "callspec", None), "marks", ())]
        marks = (mark.name for mark in item.iter_markers() if id(mark) not in of_case)
        self.marks = tuple(dict.fromkeys(mark for mark in marks if mark not in _NO_OPS))
        self._item = item
        self._stand_ins: dict[str, dict[int, str]] = {}

    def stand_in(self, argument: str, value: object) -> str:
        """For a value that cannot be named: the id that the test's author gave it, or else its place."""
        known = self._stand_ins.setdefault(argument, {})
        if id(value) not in known:
            known[id(value)] = self._given_id(value) or f"{argument}{len(known)}"
        return known[id(value)]

    def _given_id(self, value: object) -> str | None:
        for mark in self._item.iter_markers("parametrize"):
            entries, ids = mark.args[1] if mark.args[1:] else (), mark.kwargs.get("ids")
            for place, entry in enumerate(entries if isinstance(entries, list | tuple) else ()):
                is_param = isinstance(entry, type(pytest.param()))
                members = entry.values if is_param else entry if isinstance(entry, list | tuple) else ()
                if entry is value or any(member is value for member in members):
                    listed = ids[place] if isinstance(ids, list | tuple) and place < len(ids) else None
                    given = (entry.id if is_param else None) or listed
                    return given if isinstance(given, str) else None
        return None


def _name(value: Any, root: Path) -> Scalar | None:
    """A number stays one, so that conditions can compare it."""
    if (
        type(value).__module__ == "numpy"
        and getattr(value, "shape", None) == ()
        and type(value).__name__ != "ndarray"
    ):
        value = value.item()
    if type(value) is bool or (type(value) in (int, float) and abs(value) <= 2**53 and math.isfinite(value)):
        return value  # type: ignore[no-any-return]
    try:
        text = _text(value, root, 0)
    except _UnnameableError:
        return None
    if not text or text == ABSENT or not text.isprintable() or text != text.strip():
        text = ascii(text)
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST - 12]}...{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    return text


def _text(value: Any, root: Path, depth: int) -> str:
    """Only kinds that are known to print alike in every process. `repr` may hold an address or the time."""

    def listed(members: Any) -> list[str]:
        return [_text(member, root, depth + 1) for member in members]

    def assigned(pairs: Any) -> list[str]:
        return [f"{_text(key, root, depth + 1)}={_text(member, root, depth + 1)}" for key, member in pairs]

    kind = type(value)
    if depth > _DEEPEST:
        raise _UnnameableError
    if isinstance(value, enum.Enum):
        return str(value.name)
    if isinstance(value, str | PurePath):
        return str(value).replace(f"{root}/", "")  # a checkout may lie anywhere
    if value is None or isinstance(value, (bool, int, float, *_PRINTED)):
        return str(value)
    if isinstance(value, tuple | list):
        members = ", ".join(listed(value))
        return f"[{members}]" if isinstance(value, list) else f"({members}{',' * (len(value) == 1)})"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(listed(value)))}}}"
    if isinstance(value, dict):
        return f"{{{', '.join(assigned(value.items()))}}}"
    if isinstance(value, functools.partial):
        arguments = [*listed(value.args), *assigned(value.keywords.items())]
        return f"{_text(value.func, root, depth + 1)}({', '.join(arguments)})"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
        return f"{kind.__name__}({', '.join(assigned(fields))})"
    is_numpy_scalar = kind.__module__ == "numpy" and kind.__name__ != "ndarray" and hasattr(value, "item")
    if is_numpy_scalar or any(base.__name__ in _NAMED_BY_LIBRARIES for base in kind.__mro__):
        return str(value).removeprefix("torch.")
    name = getattr(value, "__name__", None) if callable(value) or kind is type(os) else None
    if isinstance(name, str) and name != "<lambda>":
        return name
    raise _UnnameableError
