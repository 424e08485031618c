"""Compile linked rules into a binary decision diagram, with the library OxiDD.

Rules stay as they are written. Each comparison is evaluated at every combination of the few parameters that
it names, that truth table becomes a small diagram, and the library applies `and`, `or` and `not` to these.
A parameter's code is spelt in binary, the highest bit first.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from ck_matrix.expressions import Column, Node, evaluate
from ck_matrix.resolve.diagram import DiagramFactor
from ck_matrix.resolve.join import CONNECTIVES, Linked, TooHardError, piece_size, raise_if_undefined

__all__ = ["MAX_DIAGRAM_NODES", "CompiledRules"]

MAX_DIAGRAM_NODES = 500_000
_MOST_EDGES = 8_000_000
_SPARE_ROOM = 3
"""The library's store holds this many times the limit, for the steps on the way to a result."""


class CompiledRules:
    """The diagram of one group of linked parameters, which it decides in the order of `names`.

    It keeps the library's threads alive, so take what is needed from it and let it go.
    """

    def __init__(self, linked: Linked, names: Sequence[str]) -> None:
        self._linked = linked
        self._values = dict(linked.params)
        self._manager = BDDManager(_SPARE_ROOM * MAX_DIAGRAM_NODES + 1024, 1 << 20, 1)
        self._bits = {}
        """For each parameter in order, the numbers of its Boolean variables."""
        for name in names:
            self._bits[name] = self._manager.add_vars((len(self._values[name]) - 1).bit_length())
        try:
            self._valid = self._compile()
        except DDMemoryError:
            raise self._too_tangled() from None

    def count(self) -> int:
        return self._valid.sat_count(self._manager.num_vars())

    def factor(self) -> DiagramFactor:
        """Copy the diagram into arrays with one level for each parameter, which NumPy can walk in bulk."""
        levels = []
        edges = 0
        nodes = [self._manager.false(), self._valid]
        for name, bits in self._bits.items():
            size = len(self._values[name])
            edges += len(nodes) * size
            if edges > _MOST_EDGES:
                raise self._too_tangled()
            # Each bit doubles the columns, until there is one for each code.
            children = np.arange(len(nodes))[:, None]
            for variable in bits:
                branches, nodes = _branch(nodes, variable)
                children = branches[children].reshape(len(children), -1)
            levels.append(children[:, :size])
        return DiagramFactor(tuple(self._bits), levels, self.count())

    def _compile(self) -> BDDFunction:
        level = {name: place for place, name in enumerate(self._bits)}
        valid = self._manager.true()
        # Bit patterns past a parameter's last value stand for no value.
        for name in reversed(self._bits):
            valid &= self._from_table(np.ones(len(self._values[name]), bool), [name])

        doubts = []
        # From the last level up, so that each `and` adds to the top of what is there.
        for rule in sorted(self._linked.rules, key=lambda rule: -min(map(level.__getitem__, rule.names))):
            true, undefined = self._translate(rule)
            # Another rule may yet reject the points at which this one has no value.
            valid &= true | undefined
            if valid.node_count() > MAX_DIAGRAM_NODES:
                raise self._too_tangled()
            if self._manager.num_inner_nodes() > MAX_DIAGRAM_NODES:
                self._manager.gc()  # so that leftovers never decide whether the next rule fits
            if self._linked.is_strict:
                doubts.append((rule, undefined))

        for rule, undefined in doubts:
            if (example := (valid & undefined).pick_cube()) is not None:
                raise_if_undefined(rule, self._values, dict(self._codes_in(example)))
        return valid

    def _translate(self, node: Node) -> tuple[BDDFunction, BDDFunction]:
        """Where a condition is true, and where it has no value."""
        if node.operator not in CONNECTIVES:
            names = [name for name in self._bits if name in node.names]
            is_true, is_undefined = self._tabulate(node, names)
            undefined = self._from_table(is_undefined, names) if is_undefined.any() else self._manager.false()
            return self._from_table(is_true, names), undefined
        true, undefined = self._translate(node.operands[0])
        if node.operator == "not":
            return ~true, undefined
        for operand in node.operands[1:]:
            # As in Python, a later operand is looked at only where the earlier ones leave the answer open.
            is_open = true if node.operator == "and" else ~true
            operand_true, operand_undefined = self._translate(operand)
            undefined |= is_open & operand_undefined
            true = is_open.ite(operand_true, true)
        return true, undefined

    def _tabulate(self, rule: Node, names: Sequence[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Where the rule is true, and where it has no value, over the cross product of `names`."""
        sizes = [len(self._values[name]) for name in names]
        total, step = math.prod(sizes), piece_size(rule.terms)
        is_true, is_undefined = np.zeros(total, bool), np.zeros(total, bool)
        for start in range(0, total, step):
            rest = np.arange(start, min(start + step, total))
            columns = {}
            for name, size in zip(reversed(names), reversed(sizes), strict=True):
                rest, codes = np.divmod(rest, size)
                columns[name] = Column(self._values[name], codes)
            outcome = evaluate(rule, columns).truth()
            is_true[start : start + step] = outcome.array()
            for rows, _ in outcome.undefined:
                is_undefined[start : start + step] |= rows
        return is_true, is_undefined

    def _from_table(self, table: NDArray[np.bool_], names: Sequence[str]) -> BDDFunction:
        """Fold the table from its last bit up. Neighbours differ in that bit; equal pairs share a node."""
        nodes = [self._manager.false(), self._manager.true()]
        entries: NDArray[Any] = table.astype(np.intp)  # indices into `nodes`, of which 0 stays false
        for name in reversed(names):
            bits, size = self._bits[name], len(self._values[name])
            padded = np.zeros((len(entries) // size, 1 << len(bits)), np.intp)
            padded[:, :size] = entries.reshape(-1, size)
            entries = padded.ravel()
            for variable in reversed(bits):
                pairs = entries[0::2] * len(nodes) + entries[1::2]
                distinct = np.union1d(pairs, [0])
                entries = distinct.searchsorted(pairs)
                bit, below, nodes = self._manager.var(variable), nodes, []
                for pair in distinct.tolist():
                    if_clear, if_set = divmod(pair, len(below))
                    nodes.append(bit.ite(below[if_set], below[if_clear]))
        return nodes[int(entries[0])]

    def _codes_in(self, example: Sequence[bool | None]) -> Iterator[tuple[str, NDArray[np.intp]]]:
        for name, bits in self._bits.items():
            code = 0
            for variable in bits:
                code = 2 * code + bool(example[variable])
            yield name, np.array([code])

    def _too_tangled(self) -> TooHardError:
        return TooHardError(
            f"{len(self._linked.rules)} rules tie {len(self._bits)} parameters so tightly that their "
            f"decision diagram is past the limit of {MAX_DIAGRAM_NODES:,} nodes or {_MOST_EDGES:,} edges; "
            "fix a parameter that many of them name, or make it an axis"
        )


def _branch(nodes: Sequence[BDDFunction], variable: int) -> tuple[NDArray[np.intp], list[BDDFunction]]:
    """Decide one bit: for each node, which of the next nodes follows a 0 and a 1; and those nodes."""
    following = {nodes[0]: 0}  # false stays first
    branches = []
    for node in nodes:
        # The library leaves out a node whose two branches are the same.
        cofactors = node.cofactors() if node.node_var() == variable else None
        if_set, if_clear = cofactors or (node, node)
        branches.append(following.setdefault(if_clear, len(following)))
        branches.append(following.setdefault(if_set, len(following)))
    return np.array(branches, np.intp).reshape(-1, 2), list(following)
