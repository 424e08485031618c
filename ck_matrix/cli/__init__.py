"""The command line. A command's module imports the rest of the package only when it runs."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from pathlib import Path
from typing import Any

import click

from ck_matrix.errors import InputError, unknown

__all__ = ["main"]

_MODULES = {
    "daily": "daily",
    "cells": "listing",
    "targets": "listing",
    "sample": "sample",
    "run": "run",
    "merge": "run",
    "render": "render",
    "check": "check",
    "diff": "diff",
    "explain": "explain",
    "triage": "triage",
    "bisect": "bisect",
    "compare": "compare",
    "history": "history",
    "init": "init",
    "collect": "suites",
    "record": "suites",
    "probe": "suites",
    "import": "importing",
    "export": "export",
    "drift": "drift",
    "schema": "schema",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(unknown("command", cmd_name, _MODULES), ctx)
        module = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")
        return next(
            member
            for member in vars(module).values()
            if isinstance(member, click.Command) and member.name == cmd_name
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            message = "\n".join(f"error: {fault}" for fault in error.faults)
        except BrokenPipeError:  # as after `| head`: leave as quietly as the signal would have
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(141) from None
        except OSError as error:
            message = f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        click.echo(message, err=True)
        raise SystemExit(2)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.option("--root", type=click.Path(path_type=Path), help="The folder that holds matrix/ and sampling/.")
@click.version_option(package_name="ck-matrix")
def main(root: Path | None) -> None:
    """Keep a kernel library's support matrix, its test plan and its reviews in step.

    Data goes to stdout and progress to stderr. The exit status is 0 when all is well, 1 for a finding
    (a failed kernel, a stale page, lost coverage) and 2 for bad input or usage.
    """
    # Nothing in this process multiplies matrices, and NumPy's threads take a while to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Commands build many small objects and keep them, so frequent collection only costs time.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
