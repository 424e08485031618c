"""Warm children of a worker, for work that must not share a process."""

from __future__ import annotations

import contextlib
import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar, cast

__all__ = ["call_in_child"]

_Result = TypeVar("_Result")
_children: dict[str, Connection] = {}


def call_in_child(name: str, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call in the child of this name, which is forked on first use. If it dies, raise `EOFError`.

    A pool would do, but its threads would make it unsafe to fork the next child.
    """
    if name not in _children:
        _children[name], theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=_serve, args=(theirs,), daemon=True).start()
        theirs.close()
    try:
        _children[name].send((function, arguments))
        return cast(_Result, _children[name].recv())
    except (EOFError, OSError):
        _children.pop(name).close()
        raise EOFError(name) from None


def _serve(connection: Connection) -> None:
    for inherited in _children.values():  # or the end of the worker would not be seen
        inherited.close()
    with contextlib.suppress(EOFError):
        while True:
            function, arguments = connection.recv()
            connection.send(function(*arguments))
