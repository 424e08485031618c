"""The points that an edit to a space made valid."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ck_matrix.model.targets import Scalar
from ck_matrix.resolve.points import FREE, Codes, Points

__all__ = ["added_points"]

_MOST_POINTS_COMPARED = 200_000
_MOST_CODES_COMPARED = 4_000_000
"""Points times parameters, which bounds the memory that a wide space takes."""


def added_points(old: Points | None, new: Points, defaults: Mapping[str, Scalar]) -> Codes:
    """The points that are valid in `new` and not in `old`, in `new`'s codes. With no `old`, all are.

    A large space is compared at a sample of its points. A parameter that only one side has counts as
    unchanged at its default, so `defaults` holds those of both sides.
    """
    size = min(_MOST_POINTS_COMPARED, _MOST_CODES_COMPARED // max(1, len(new.params)))
    codes = new.sample(size, np.random.RandomState(0))
    if old is None or not old.count:
        return codes

    # Translate each point to the old space's codes. A value that the old space lacks becomes FREE.
    old_columns = {name: column for column, name in enumerate(old.params)}
    old_codes = old.encode_defaults(defaults).repeat(len(codes), axis=0)
    uses_new_parameter = np.zeros(len(codes), bool)
    for column, (name, values) in enumerate(new.params.items()):
        if name in old_columns:
            translation = np.array([old.code_of[name].get(value, FREE) for value in values])
            old_codes[:, old_columns[name]] = translation[codes[:, column]]
        else:
            # No old point has this parameter away from its default, or at all if it has none.
            uses_new_parameter |= codes[:, column] != new.code_of[name].get(defaults.get(name), FREE)
    added: Codes = codes[uses_new_parameter | ~old.contains(old_codes)]
    return added
