"""Turn all that touches a cell into a request to the sampler, with reasons that name the files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ck_matrix.model.targets import Cell
from ck_matrix.resolve.points import Codes
from ck_matrix.review.steering import Pointer, Steering
from ck_matrix.review.tracing import Tracer, is_compiled
from ck_matrix.sample.request import Change, Focus

__all__ = ["FileTouches"]

_MOST_NAMED = 3
_CHANGED = "changed"
_UNCLAIMED = "changed, and claimed by no space"
_READ = "changed, and read by its builds"
_UNREAD = "changed, but read by no recorded build, so one target will do"


@dataclass(frozen=True, slots=True)
class FileTouches:
    claimed: Collection[str]
    """The changed files that some space claims."""
    unplaced: Sequence[str]
    """Those that none does."""
    code_names: Mapping[str, str]
    """For those in the repository of the code under test, their names from there."""
    tracer: Tracer | None
    steering: Steering

    def is_traced(self, name: str) -> bool:
        return self.tracer is not None and name in self.code_names and is_compiled(name)

    def is_unread(self, name: str) -> bool:
        return bool(self.tracer and self.is_traced(name) and not self.tracer.is_read(self.code_names[name]))

    def change(
        self, cell: Cell, causes: Collection[str], sources: Collection[str], new_points: Codes | None
    ) -> Change | None:
        """`causes` are what the matrix says: declarations, and claimed files that the cell may read."""
        by_phrase: defaultdict[str, list[str]] = defaultdict(list)
        pointed: defaultdict[Pointer, list[str]] = defaultdict(list)
        is_broad = False
        for name, phrase in self._touches(cell, causes, sources):
            by_phrase[phrase].append(name)
            if phrase == _UNREAD:
                continue
            pointer = self.steering.pointer(self.code_names[name]) if name in self.code_names else None
            if pointer and self.steering.points(pointer, cell) is not None:
                pointed[pointer].append(name)
            else:
                is_broad = True
        if not by_phrase:
            return None

        if _CHANGED in by_phrase:  # the cell is planned anyway, so it need not be told what nobody claims
            by_phrase[_CHANGED] += by_phrase.pop(_UNCLAIMED, [])
        if len(by_phrase) > 1 and (is_broad or pointed):
            by_phrase.pop(_UNREAD, None)
        focuses = []
        for pointer, names in pointed.items():
            codes = self.steering.points(pointer, cell)
            if codes is not None and len(codes):
                focuses.append(Focus(f"changed, and part of {pointer}: {_some(names)}", codes))
        reason = "; ".join(f"{phrase}: {_some(names)}" for phrase, names in by_phrase.items())
        return Change(reason, new_points, tuple(focuses), is_broad)

    def _touches(
        self, cell: Cell, causes: Collection[str], sources: Collection[str]
    ) -> Iterable[tuple[str, str]]:
        """Each declaration or file that touches the cell, and how."""
        for name in sorted({*causes, *self.claimed}):
            if not self.tracer or not self.is_traced(name) or name in sources:
                if name in causes:
                    yield name, _CHANGED
            elif self.tracer.is_read(self.code_names[name], cell.op):
                yield name, _READ
            elif name in causes and self.tracer.doubt(self.code_names[name], cell):
                yield name, _CHANGED
        for name in self.unplaced:
            if not self.tracer or not self.is_traced(name):
                yield name, _UNCLAIMED
            elif self.tracer.is_read(self.code_names[name], cell.op):
                yield name, _READ
            elif doubt := self.tracer.doubt(self.code_names[name], cell):
                yield name, f"changed, and it may be read here, as {doubt}"
            elif self.is_unread(name):
                yield name, _UNREAD


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
