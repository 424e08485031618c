"""Writing the matrix or a plan in the forms that other tools read."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ck_matrix.errors import InputError, unknown
from ck_matrix.export.c_header import c_header
from ck_matrix.export.cmake import cmake_commands, ninja_builds
from ck_matrix.export.github import github_matrix
from ck_matrix.export.request import Output, Request
from ck_matrix.export.sampling import budgets, manifests

__all__ = ["FORMATS", "Output", "Request", "export"]

FORMATS: Mapping[str, Callable[[Request], Output]] = {
    "cmake": cmake_commands,
    "ninja": ninja_builds,
    "manifests": manifests,
    "budgets": budgets,
    "github": github_matrix,
    "c-header": c_header,
}


def export(format: str, request: Request) -> Output:
    """One text, or for a format of several files their texts by relative path. Nothing is written."""
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    return FORMATS[format](request)
