"""Which cells a change touches, from the graph of what each cell's build depends on.

    note, rule, axis value, space ──────► cell
    imported file ─► source file ─► op ─► cell

An edge's `content` is what its source means for that cell, with the cell's values put in. So an edit
to a rule's branch for one GPU touches that GPU's cells alone, and rewording a reason touches none.
"""

from __future__ import annotations

import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ck_matrix.git import CommitTree, merge_base
from ck_matrix.load.matrix import load_matrix, matrix_files
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import Standing, standings
from ck_matrix.resolve.changes import added_points
from ck_matrix.resolve.sources import Imports
from ck_matrix.resolve.targets import Resolver
from ck_matrix.review.meaning import build_inputs, point_inputs
from ck_matrix.sample.request import Change

__all__ = ["changes_between", "changes_since"]


def changes_since(root: Path, resolver: Resolver, ref: str | None) -> dict[Cell, Change]:
    """Compare the working tree with the point where it parted from `ref`."""
    files = CommitTree(root, merge_base(root, ref)[0])
    return changes_between(load_matrix(files) if matrix_files(files) else None, resolver)


def changes_between(base: Matrix | None, head: Resolver) -> dict[Cell, Change]:
    import networkx as nx  # slow to import

    old = Resolver(base, head.backend, head.config) if base and head.backend in base.backends else None
    before, after = (nx.DiGraph(list(_edges(side)) if side else []) for side in (old, head))
    both = nx.compose(before, after)
    causes: defaultdict[Cell, set[str]] = defaultdict(set)
    below = functools.cache(lambda node: [node] if isinstance(node, Cell) else nx.descendants(both, node))
    for source, target in both.edges:
        if before.get_edge_data(source, target) != after.get_edge_data(source, target):
            for cell in below(target):
                if isinstance(cell, Cell) and cell in after and not source.startswith("op "):
                    causes[cell].add(source)
    was_off = {own.cell: own for own in standings(base) if not own.supported} if base else {}
    new_points = functools.cache(lambda was, now, defaults: added_points(was, now, dict(defaults)))
    changes = {}
    for cell, names in causes.items():
        if old is None or cell not in before:
            why = ", ".join(cause.label for cause in was_off[cell].causes) if cell in was_off else ""
            new = new_points(None, head.points(cell), ())
            changes[cell] = Change(f"no longer kept off by {why}" if why else "the cell is new", new)
        else:
            spaces = [side.matrix.spaces[side.backend, cell.op] for side in (old, head)]
            defaults = tuple((spaces[0].defaults | spaces[1].defaults).items())
            new = new_points(old.points(cell), head.points(cell), defaults)
            changes[cell] = Change(f"changed: {', '.join(sorted(names))}", new)
    return changes


def _edges(resolver: Resolver) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    files = resolver.matrix.files
    imports = Imports(files)
    # A checkout on Windows has other line ends than the commit.
    digest = functools.cache(lambda name: hashlib.sha256(files.read(name).replace(b"\r\n", b"\n")).digest())
    by_op: defaultdict[str, list[Standing]] = defaultdict(list)
    for standing in standings(resolver.matrix):
        if standing.supported:
            by_op[standing.cell.op].append(standing)
    for op, cells in by_op.items():
        if (space := resolver.space(op)) is None:
            continue
        for name in imports.closure(space.sources):
            if name in space.sources:
                yield name, f"op {op}", {"content": digest(name)}
            yield from ((imported, name, {"content": digest(imported)}) for imported in imports.of(name))
        for standing in cells:
            candidates = resolver.candidates(standing.cell)
            assert candidates
            yield f"op {op}", standing.cell, {}
            inputs = point_inputs(candidates) | build_inputs(resolver.matrix, candidates, standing)
            yield from ((name, standing.cell, {"content": content}) for name, content in inputs.items())
