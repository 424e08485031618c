"""Which cells a change touches. Every changed file is accounted for, and doubt means more tests.

What the matrix declares is a graph, which is built for the base and for the working tree:

    note, rule, axis value, space ──────► cell
    imported file ─► source file ─► op ─► cell

An edge's `content` is what its source means for that cell, with the cell's values put in. So an edit
to a rule's branch for one GPU touches that GPU's cells alone, and rewording a reason touches none.

Git says which files changed. One that a space claims touches the cells below it, and those of any op that
might read it without saying so. One that nothing claims touches every cell, unless it is irrelevant.
Recorded builds can narrow that (`tracing`), and conditions say where in a cell to look (`steering`).
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ck_matrix import git
from ck_matrix.drivers import declared_drivers
from ck_matrix.load.cases import cases_file
from ck_matrix.load.matrix import load_matrix, matrix_files
from ck_matrix.model.axes import EVERYTHING
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import Standing, standings, supported_cells
from ck_matrix.resolve.changes import added_points
from ck_matrix.resolve.sources import Imports, Mentions, words_of
from ck_matrix.resolve.targets import Resolver
from ck_matrix.review.meaning import build_inputs, point_inputs
from ck_matrix.review.relevance import Relevance
from ck_matrix.review.steering import Steering
from ck_matrix.review.touches import FileTouches
from ck_matrix.review.tracing import BuildEvidence, Tracer, relative
from ck_matrix.sample.request import Change

__all__ = ["Edits", "Impact", "changed_files", "edits_since", "impact_of"]

_DECLARATIONS = ("sampling/op_weights.json", "sampling/tiers.yaml", "sampling/tiers.yml")
_SCHEMAS = ("matrix/schema.json", "sampling/tiers.schema.json")


@dataclass(frozen=True, slots=True)
class Edits:
    """How the working tree, and the back end's checkout, differ from their base."""

    root: Path
    code: Path
    """The code under test: the checkout, or else the root."""
    base: Matrix | None
    relevances: list[Relevance]
    claimed: frozenset[str]
    """The changed files that some space claims."""
    unplaced: Sequence[str]
    """Those that none does, and that matter."""
    code_names: Mapping[str, str]
    """For those of them that lie in the repository of `code`, their names from there."""


@dataclass(frozen=True, slots=True)
class Impact:
    changes: Mapping[Cell, Change]
    unplaced_files: tuple[str, ...]
    """Those that changed, that no space claims, and of which recorded builds can say nothing."""
    unread_files: tuple[str, ...]
    """The C and C++ files that changed, that no space claims, and that no recorded build read."""


def edits_since(root: Path, matrix: Matrix, ref: str | None, checkout: Path | None) -> Edits:
    """Compare the working tree, and the back end's checkout, with the point where each parted from `ref`."""
    root, code = root.resolve(), (checkout or root).resolve()
    code_names: dict[str, str] = {}
    relevances = [Relevance(matrix, root)]
    base: Matrix | None = matrix
    changed: dict[str, bool] = {}
    """Whether each changed file matters, by its name from the root."""
    unplaced: list[str] = []
    top = None

    # With a checkout, the root may be an installed one, or in a repository that knows nothing of `ref`.
    if checkout is None or git.head_of(root):
        is_checkouts_ref = (
            ref and checkout and not git.find_commit(root, ref) and git.find_commit(checkout, ref)
        )
        commit, _ = git.merge_base(root, None if is_checkouts_ref else ref)
        files = git.CommitTree(root, commit)
        base = load_matrix(files) if matrix_files(files) else None
        changes = git.changes_since(root, commit)
        top = changes.top
        if base:  # a branch cannot excuse its own changes, so a file must be irrelevant on both sides
            relevances.append(Relevance(base, root))
        for name, matters in changed_files(changes, relevances):
            changed[relative(top / name, root)] = matters
        if not checkout or (git.head_of(checkout) and git.top_of(checkout) == top):
            code_names = {name: relative(root / name, code) for name in changed}
    if checkout and not git.head_of(checkout):
        unplaced.append(f"{checkout.name}, which is in no git repository")
    elif checkout:
        is_roots_ref = ref and top and not git.find_commit(checkout, ref)
        changes = git.changes_since(checkout, git.merge_base(checkout, None if is_roots_ref else ref)[0])
        if changes.top != top:
            unplaced += [name for name, matters in changed_files(changes, relevances) if matters]
            # A changed file of the root may have the same name as one of these, and is no part of the code.
            code_names = {
                name: relative(changes.top / name, code) for name in unplaced if name not in changed
            }

    claimed = _claimed_files(matrix) | (_claimed_files(base) if base and changed else set())
    declarations = _declarations(matrix) | (_declarations(base) if base else set())
    unplaced += [
        name for name in changed if changed[name] and name not in claimed and name not in declarations
    ]
    code_names = {name: code_names[name] for name in code_names.keys() & {*unplaced, *claimed}}
    return Edits(root, code, base, relevances, frozenset(changed.keys() & claimed), unplaced, code_names)


def impact_of(edits: Edits, resolver: Resolver, evidence: BuildEvidence) -> Impact:
    tracer = None
    if evidence.ops and edits.code_names:
        matter = functools.partial(_files_that_matter, edits, _claimed_files(resolver.matrix))
        tracer = Tracer(edits.root, edits.code, resolver, evidence, edits.code_names.values(), matter)
    cells = [cell for cell in supported_cells(resolver.matrix, EVERYTHING) if resolver.space(cell.op)]
    steering = Steering(resolver, edits.base, evidence.conditions, cells)
    touches = FileTouches(edits.claimed, edits.unplaced, edits.code_names, tracer, steering)
    return Impact(
        _changes(edits, resolver, touches),
        tuple(name for name in edits.unplaced if not touches.is_traced(name)),
        tuple(filter(touches.is_unread, edits.unplaced)),
    )


def _files_that_matter(edits: Edits, claimed: set[str], changes: git.Changes) -> Iterator[Path]:
    for name, matters in changed_files(changes, edits.relevances):
        from_root = relative(changes.top / name, edits.root)
        if from_root in claimed or (matters and from_root not in (*_DECLARATIONS, *_SCHEMAS)):
            yield changes.top / name


def changed_files(changes: git.Changes, relevances: list[Relevance]) -> Iterator[tuple[str, bool]]:
    """Each file's name in its repository, and whether it matters."""
    for is_tracked, names in [(True, changes.tracked), (False, changes.untracked)]:
        for name in names:
            yield name, any(side.matters(changes.top, name, is_tracked=is_tracked) for side in relevances)


def _claimed_files(matrix: Matrix) -> set[str]:
    """By the spaces of any back end."""
    imports = Imports(matrix.files)
    return set().union(*map(imports.closure, {space.sources for space in matrix.spaces.values()}))


def _declarations(matrix: Matrix) -> set[str]:
    """The files that are compared by what they mean, or that only steer sampling and editors."""
    return {*matrix_files(matrix.files), *map(cases_file, matrix.backends), *_DECLARATIONS, *_SCHEMAS}


def _changes(edits: Edits, head: Resolver, touches: FileTouches) -> dict[Cell, Change]:
    import networkx as nx  # slow to import

    root, base, files = edits.root, edits.base, set(edits.claimed)
    old = (
        Resolver(base, head.backend, head.config, head.only)
        if base and head.backend in base.backends
        else None
    )
    before, after = nx.DiGraph(list(_edges(old)) if old else []), nx.DiGraph(list(_edges(head)))
    both = nx.compose(before, after)
    both.add_edges_from(_undeclared_reads(root, head, files))

    @functools.cache
    def cells_below(node: Any) -> list[Cell]:
        below = [node] if isinstance(node, Cell) else nx.descendants(both, node)
        return [cell for cell in below if isinstance(cell, Cell) and cell in after]

    causes: defaultdict[Cell, set[str]] = defaultdict(set)
    for source, target in both.edges:
        is_edited = source in files or before.get_edge_data(source, target) != after.get_edge_data(
            source, target
        )
        if is_edited and not isinstance(source, _Op):
            for cell in cells_below(target):
                causes[cell].add(source)

    was_off = (
        {standing.cell: standing for standing in standings(base) if not standing.supported} if base else {}
    )
    new_points = functools.cache(lambda was, now, defaults: added_points(was, now, dict(defaults)))
    changes = {}
    for cell in (node for node in after if isinstance(node, Cell)):
        if old is None or cell not in before:
            why = ", ".join(cause.label for cause in was_off[cell].causes) if cell in was_off else ""
            reason = f"no longer kept off by {why}" if why else "the cell is new"
            changes[cell] = Change(reason, new_points(None, head.points(cell), ()))
            continue
        old_space, new_space = (side.matrix.spaces[side.backend, cell.op] for side in (old, head))
        added = None
        if cell in causes:
            defaults = tuple((old_space.defaults | new_space.defaults).items())
            added = new_points(old.points(cell), head.points(cell), defaults)
        listed = files.intersection([*old_space.sources, *new_space.sources])
        if change := touches.change(cell, causes.get(cell, ()), listed, added):
            changes[cell] = change
    return changes


@dataclass(frozen=True, slots=True)
class _Op:
    """An op as a node, which no file's name can be taken for."""

    name: str


def _edges(resolver: Resolver) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    imports = Imports(resolver.matrix.files)
    by_op: defaultdict[str, list[Standing]] = defaultdict(list)
    for standing in standings(resolver.matrix):
        if standing.supported:
            by_op[standing.cell.op].append(standing)
    followed: set[str] = set()
    for op, op_standings in by_op.items():
        if (space := resolver.space(op)) is None:
            continue
        for name in space.sources:
            yield name, _Op(op), {}
        for name in set(imports.closure(space.sources)) - followed:
            followed.add(name)
            for imported in imports.of(name):
                yield imported, name, {}
        for standing in op_standings:
            candidates = resolver.candidates(standing.cell)
            assert candidates
            yield _Op(op), standing.cell, {}
            inputs = point_inputs(candidates) | build_inputs(resolver.matrix, candidates, standing)
            for name, content in inputs.items():
                yield name, standing.cell, {"content": content}


def _undeclared_reads(root: Path, resolver: Resolver, files: set[str]) -> Iterator[tuple[str, _Op]]:
    """That one op claims a header does not mean that the others are without it."""
    if not files:
        return
    matrix = resolver.matrix
    driver = declared_drivers().get(matrix.backends[resolver.backend].driver)
    builds_from_checkout = bool(driver and driver.find_checkout)
    mentions = Mentions(matrix.files, root, files)
    for (backend, op), space in matrix.spaces.items():
        if backend != resolver.backend:
            continue
        if space.sources or builds_from_checkout:
            words = [word.replace("{op}", op) for word in words_of(space.settings)]
            reached: Iterable[str] = files & mentions.reach(space.sources, words)
        else:
            reached = files  # it does not say what it reads, so it may read anything
        for name in reached:
            yield name, _Op(op)
