"""A declarative support matrix and test-plan manager for GPU kernel libraries.

`Project` is the way in. The names load on first use, which keeps the command line quick to start.

PYTEST_DONT_REWRITE: the package is a pytest plugin too, and none of its assertions is a test's.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ck_matrix.api.project import Project
    from ck_matrix.errors import InputError
    from ck_matrix.model.plan import Plan
    from ck_matrix.model.results import Result, Results
    from ck_matrix.model.targets import Cell, Target
    from ck_matrix.run.options import RunOptions

__all__ = ["Cell", "InputError", "Plan", "Project", "Result", "Results", "RunOptions", "Target"]

_HOMES = {
    "Cell": "model.targets",
    "InputError": "errors",
    "Plan": "model.plan",
    "Project": "api.project",
    "Result": "model.results",
    "Results": "model.results",
    "RunOptions": "run.options",
    "Target": "model.targets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
