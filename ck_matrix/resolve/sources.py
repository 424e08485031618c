"""Follow Python imports between a root's files, by reading them and never by running them."""

from __future__ import annotations

import ast
import posixpath
import warnings
from collections.abc import Iterable, Iterator

from ck_matrix.files import Tree

__all__ = ["Imports"]


class Imports:
    def __init__(self, files: Tree) -> None:
        self._files = files
        self._direct: dict[str, list[str]] = {}

    def of(self, name: str) -> list[str]:
        """The root's files that `name` imports."""
        if name not in self._direct:
            stems = set(self._modules(name)) if name.endswith(".py") else set()
            paths = {path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py")} - {name}
            self._direct[name] = sorted(path for path in paths if self._files.has(path))
        return self._direct[name]

    def closure(self, names: Iterable[str]) -> tuple[str, ...]:
        """`names`, then all that they import."""
        found = list(names)
        for name in found:
            found += [imported for imported in self.of(name) if imported not in found]
        return tuple(found)

    def _modules(self, name: str) -> Iterator[str]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(self._files.read(name))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return  # the build reports it, with the compiler's own message
        folder = posixpath.dirname(name).split("/") if "/" in name else []
        dotted = [
            (0, alias.name) for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names
        ]
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                dotted += [
                    (node.level, f"{node.module or ''}.{alias.name}".strip(".")) for alias in node.names
                ]
        for level, module in dotted:
            parts = module.split(".")
            # This package is the tool, not the code under test, even where it lies inside the root.
            if parts[0] != "ck_matrix":
                for base in [folder[: len(folder) - level + 1]] if level else [[], folder]:
                    yield from ("/".join([*base, *parts[:length]]) for length in range(1, len(parts) + 1))
