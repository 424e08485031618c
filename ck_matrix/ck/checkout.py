"""Find the CK checkout that the user named. The driver's declaration imports this, so it stays light."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ck_matrix.errors import InputError

__all__ = ["OPS", "find_checkout", "named_checkout"]

OPS = Path("tile_engine/ops")
"""Where the engines lie in a checkout."""
_IN_MONOREPO = Path("projects/composablekernel")


def named_checkout(options: Mapping[str, str]) -> Path | None:
    """CK's root by the option `ck_root`, else by `CK_ROOT`; None if neither is set."""
    given = options.get("ck_root") or os.environ.get("CK_ROOT")
    return find_checkout(given) if given else None


def find_checkout(given: str | os.PathLike[str] | None) -> Path:
    """CK's root: `given`, else `CK_ROOT`. A checkout of rocm-libraries stands for the CK inside it."""
    given = given or os.environ.get("CK_ROOT")
    if not given:
        raise InputError("no CK checkout: pass --ck-root PATH or set CK_ROOT")
    root = Path(given).expanduser().resolve()
    for candidate in (root, root / _IN_MONOREPO):
        if (candidate / OPS).is_dir():
            return candidate
    cause = f"it has no {OPS}" if root.is_dir() else "there is no such folder"
    raise InputError(f"{root} is not a CK checkout: {cause}")
