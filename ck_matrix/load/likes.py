"""Values that are `like` another, so that a new GPU or dtype takes one line.

Such a value is called an heir here, and the other its original. An op that has the original inherits the
heir, unless it lists the heir itself. For that op, whatever the matrix says of the original then holds for
the heir too: attributes, rows of tables, notes and gaps. Known failures do not, since they would hide faults
that nobody has seen there. The new cells are unsupported until the heir's `supported` names their op.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ck_matrix.errors import InputError
from ck_matrix.expressions import LookupTable
from ck_matrix.load.document import Map, Text, items_of
from ck_matrix.load.validate import Faults, TooLargeError
from ck_matrix.model.axes import Axis, Names, Selector, Value

__all__ = ["Heir", "extend_overrides", "extend_selector", "extend_table", "read_heirs"]

MAX_HEIRS = 32


@dataclass(frozen=True, slots=True)
class Heir:
    axis: str
    value: Value
    """As it is written, without what it inherits."""
    original: str
    ops: frozenset[str]
    """Those that inherit it."""
    supported_ops: frozenset[str]


def read_heirs(sections: Map, axes: dict[str, Axis], op_names: Names, faults: Faults) -> list[Heir]:
    """Find the heirs, and give each its original's attributes in `axes`."""
    heirs: list[Heir] = []
    for name, axis in axes.items():
        values = dict(axis.values)
        written = sections["axes"][name].get("values")
        for key, entry in written.items() if isinstance(written, Map) else ():
            if "like" in entry:
                if len(heirs) == MAX_HEIRS:
                    raise TooLargeError(f"past the limit of {MAX_HEIRS} values with `like`", key.location)
                with faults.catching():
                    heirs.append(heir := _read_heir(axis, axis.values[key], entry, sections, op_names))
                    values[key] = _with_inherited_attributes(heir, axis)
        axes[name] = dataclasses.replace(axis, values=values)
    return heirs


def _read_heir(axis: Axis, value: Value, entry: Map, sections: Map, op_names: Names) -> Heir:
    original = axis.find(entry["like"], entry["like"].location)
    if "like" in axis.values[original].attributes:
        message = f"{original} is itself like another value; name one that is not"
        raise InputError(message, entry["like"].location)

    ops = set()
    for op, op_entry in sections.section("ops").items():
        listed = _known_values(axis, items_of(op_entry.get(axis.name)))
        if original in listed and value.name not in listed:
            ops.add(str(op))

    supported = entry.get("supported")
    if isinstance(supported, Text) and isinstance(supported.typed, bool):
        supported_ops = ops if supported.typed else set()
    else:
        supported_ops = set()
        for word in items_of(supported):
            if not isinstance(word, Text):
                raise InputError("expected true, false or names of ops", word.location)
            op = op_names.find(word, word.location)
            if op not in ops:
                raise InputError(f"{op} does not inherit {value.name} from {original}", word.location)
            supported_ops.add(op)
    return Heir(axis.name, value, original, frozenset(ops), frozenset(supported_ops))


def _known_values(axis: Axis, words: Iterable[Text]) -> set[str]:
    """A misspelt word is passed over. It is reported when its op is read."""
    known = set()
    for word in words:
        with contextlib.suppress(InputError):
            known.add(axis.find(word))
    return known


def _with_inherited_attributes(heir: Heir, axis: Axis) -> Value:
    """`like` stays among the attributes, by the original's full name, so that drivers can read it."""
    attributes = {**axis.values[heir.original].attributes, **heir.value.attributes, "like": heir.original}
    # A code stands for one value alone.
    if heir.value.code is None:
        attributes.pop("code", None)
    attributes.pop("supported", None)
    return dataclasses.replace(heir.value, attributes=attributes, supported_ops=heir.supported_ops)


def extend_selector(selector: Selector, heirs: Sequence[Heir], faults: Faults) -> list[Selector]:
    """The selector, and a copy for each heir of a value that it names."""
    selectors = [selector]
    # A copy for an heir on one axis is copied again for an heir on another.
    for heir in heirs:
        faults.size_limit.spend(len(selectors), heir.value.location)
        for earlier in list(selectors):
            ops = heir.ops if earlier.ops is None else heir.ops & earlier.ops
            if ops and heir.original in earlier.values.get(heir.axis, ()):
                values = {**earlier.values, heir.axis: frozenset([heir.value.name])}
                selectors.append(Selector(ops, values, earlier.location))
    return selectors


def extend_overrides(overrides: dict[str, dict[str, Any]], heirs: Sequence[Heir]) -> None:
    """Give each heir its original's overrides, except those of attributes that it states itself."""
    for heir in heirs:
        by_value = overrides.get(heir.axis, {})
        if heir.original in by_value:
            inherited = dict(by_value[heir.original])
            for name in heir.value.attributes:
                inherited.pop(name, None)
            by_value[heir.value.name] = inherited | by_value.get(heir.value.name, {})


def extend_table(table: Any, heirs: Sequence[Heir]) -> Any:
    """Add each heir to a table that lists its original, or at any depth copy the original's row for it."""
    if isinstance(table, tuple):
        added = [heir.value.name for heir in heirs if heir.original in table]
        return (*table, *added)
    return _with_copied_rows(table, heirs) if heirs else table


def _with_copied_rows(table: Any, heirs: Sequence[Heir]) -> Any:
    if not isinstance(table, LookupTable):
        return table
    rows = {key: _with_copied_rows(row, heirs) for key, row in table.items()}
    for heir in heirs:
        if heir.original in rows:
            rows.setdefault(heir.value.name, rows[heir.original])
    return LookupTable(rows, table.name)
