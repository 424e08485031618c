"""Work out what each space inherits through `extends` and drops through `without`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ck_matrix.errors import InputError, unknown
from ck_matrix.load.document import Map, items_of
from ck_matrix.load.validate import Faults

__all__ = ["flatten", "overlay"]

_MAX_ANCESTORS = 32


def overlay(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings at every depth; anything else in `above` replaces."""
    merged = dict(below)
    for key, value in above.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overlay(merged[key], value) if both else value
    return merged


def flatten(section: Map, name: str, faults: Faults, through: tuple[str, ...] = ()) -> Map:
    """One entry that says all that the space and its ancestors say."""
    entry: Map = section[name]
    faults.allowance.spend(entry.size, entry.location)
    base = Map()
    if parent := entry.get("extends"):
        if parent not in section:
            raise InputError(unknown("space", parent, section), parent.location)
        if parent in (*through, name) or len(through) > _MAX_ANCESTORS:
            raise InputError(
                f"`extends` never ends: {' -> '.join([*through, name, parent])}", parent.location
            )
        base = flatten(section, parent, faults, (*through, name))
    for key, names in entry.section("without").items():
        inherited = base.get(key, [])
        for dropped in items_of(names):
            if dropped not in inherited:
                faults.add(unknown(f"inherited entry of {key}", dropped, inherited), dropped.location)
        kept = [own for own in inherited if own not in items_of(names)]
        base[key] = Map({own: inherited[own] for own in kept}) if isinstance(inherited, dict) else kept
    merged = Map(base | entry)
    for key in ("params", "define", "derive", "expect"):
        merged[key] = Map(base.section(key) | entry.section(key))
    for key in ("rules", "sources"):
        merged[key] = list(dict.fromkeys([*items_of(base.get(key)), *items_of(entry.get(key))]))
    merged["settings"] = overlay(base.section("settings"), entry.section("settings"))
    merged["ops"] = entry.get("ops")
    return merged
