"""Refuse to test on an AMD GPU that reports another architecture than it has."""

from __future__ import annotations

import os
import re

from ck_matrix.errors import InputError

__all__ = ["refuse_gfx_override"]

# With a number at its end, the variable applies to that one node.
_OVERRIDE = re.compile(r"HSA_OVERRIDE_GFX_VERSION(_\d+)?")


def refuse_gfx_override() -> None:
    for name, value in sorted(os.environ.items()):
        if value and _OVERRIDE.fullmatch(name):
            raise InputError(f"{name} makes a GPU pose as another, so a pass would prove nothing")
