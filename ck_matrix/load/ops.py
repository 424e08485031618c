"""Read ops, their footnotes and further states."""

from __future__ import annotations

from collections.abc import Mapping

from ck_matrix.errors import unknown
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map, items_of
from ck_matrix.load.limits import MAX_CELLS, TooLargeError
from ck_matrix.model.axes import Names, Selector
from ck_matrix.model.matrix import Note, Op, State

__all__ = ["op_names", "read_notes", "read_ops", "read_states"]


def op_names(section: Map) -> Names:
    """An op also goes by the last part of its name and by its aliases."""
    aliases = {
        str(name): [name.rpartition("/")[2], *map(str, items_of(entry.get("aliases")))]
        for name, entry in section.items()
    }
    return Names("op", aliases)


def read_states(section: Map) -> dict[str, State]:
    return {
        str(name): State(
            str(name), entry.text("mark"), entry.text("meaning"), entry.flag("supported"), name.location
        )
        for name, entry in section.items()
    }


def read_ops(section: Map, notes: Map, states: Mapping[str, State], words: Vocabulary) -> dict[str, Op]:
    ops = {}
    cells = 0
    note_names = Names("footnote", {str(name): () for name in notes})
    for name, entry in section.items():
        own = [str(name)]
        unsupported = words.selectors(entry.get("unsupported"), own)
        if not entry.flag("supported", True):
            unsupported += (Selector(frozenset(own), {}, entry["supported"].location),)
        for state in entry.section("states"):
            if state not in states:
                words.faults.add(unknown("state", state, states), state.location)
        details = {key: entry[key] for key in ("engine", "example") if key in entry} | entry.section(
            "details"
        )
        op = ops[str(name)] = Op(
            name=str(name),
            values=words.values(entry),
            location=name.location,
            family=entry.text("family"),
            label=entry.text("label") or None,
            details={str(key): str(text) for key, text in details.items()},
            aliases=tuple(map(str, items_of(entry.get("aliases")))),
            notes=words.find_all(entry.get("notes"), note_names.find),
            unsupported=unsupported,
            states={
                str(state): words.selectors(cells, own) for state, cells in entry.section("states").items()
            },
            attributes=words.overrides(entry.section("attributes")),
        )
        cells += op.cell_count
        if cells > MAX_CELLS:
            raise TooLargeError(f"the matrix is past the limit of {MAX_CELLS:,} cells", name.location)
        selections = len(op.unsupported) + sum(map(len, op.states.values()))
        words.faults.allowance.spend(op.cell_count * (len(op.values) + selections), name.location)
    return ops


def read_notes(section: Map, ops: Mapping[str, Op], words: Vocabulary) -> dict[str, Note]:
    citing: dict[str, list[str]] = {name: [] for name in section}
    for op in ops.values():
        for name in op.notes:
            citing[name].append(op.name)
    notes = {}
    for name, entry in section.items():
        if ("text" in entry) == ("markdown" in entry):
            words.faults.add("a footnote has either `text` or `markdown`", name.location)
        if "when" in entry and "needs" not in entry:
            words.faults.add(
                "`when` says where `needs` applies, and there is no `needs`", entry["when"].location
            )
        everywhere = (Selector(frozenset(citing[name]), {}, name.location),) if "needs" in entry else ()
        note = notes[str(name)] = Note(
            name=str(name),
            text=entry.text("text", entry.text("markdown")).strip(),
            is_markdown="markdown" in entry,
            location=name.location,
            unsupported=words.selectors(entry.get("unsupported"), citing[name]),
            only=words.selectors(entry.get("only"), citing[name]),
            when=words.selectors(entry.get("when"), citing[name]) or everywhere,
            needs={str(option): str(value) for option, value in entry.section("needs").items()},
        )
        for selector in (*note.unsupported, *note.only, *note.when):
            words.faults.allowance.spend(sum(ops[op].cell_count for op in selector.ops or ()), name.location)
    return notes
