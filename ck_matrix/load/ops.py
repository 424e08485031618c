"""Read ops, their footnotes and further states."""

from __future__ import annotations

from collections.abc import Mapping

from ck_matrix.errors import unknown
from ck_matrix.load.axes import Vocabulary
from ck_matrix.load.document import Map, items_of
from ck_matrix.load.validate import TooLargeError
from ck_matrix.model.axes import Names, Selector
from ck_matrix.model.matrix import Note, Op, State

__all__ = ["op_names", "read_notes", "read_ops", "read_states"]

MAX_CELLS = 200_000


def op_names(section: Map) -> Names:
    """An op also goes by the last part of its name and by its aliases."""
    aliases = {}
    for name, entry in section.items():
        short_name = name.rpartition("/")[2]
        aliases[str(name)] = [short_name, *map(str, items_of(entry.get("aliases")))]
    return Names("op", aliases)


def read_states(section: Map) -> dict[str, State]:
    states = {}
    for name, entry in section.items():
        states[str(name)] = State(
            str(name), entry.text("mark"), entry.text("meaning"), entry.flag("supported"), name.location
        )
    return states


def read_ops(section: Map, notes: Map, states: Mapping[str, State], vocabulary: Vocabulary) -> dict[str, Op]:
    ops = {}
    cells = 0
    note_names = Names("footnote", dict.fromkeys(map(str, notes), ()))
    for name, entry in section.items():
        this_op = [str(name)]
        unsupported = vocabulary.selectors(entry.get("unsupported"), this_op)
        if not entry.flag("supported", True):
            # A selector with no values holds every cell of the op.
            unsupported += (Selector(frozenset(this_op), {}, entry["supported"].location),)
        cells_by_state = {}
        for state, selection in entry.section("states").items():
            if state not in states:
                vocabulary.faults.add(unknown("state", state, states), state.location)
            cells_by_state[str(state)] = vocabulary.selectors(selection, this_op)
        # `engine` and `example` are short for entries of `details`.
        details = {key: entry[key] for key in ("engine", "example") if key in entry}
        details.update(entry.section("details"))
        values, untried = vocabulary.values(entry), []
        for heir in vocabulary.heirs:
            if name in heir.ops:
                values[heir.axis] += (heir.value.name,)
                if name not in heir.supported_ops:
                    chosen = {heir.axis: frozenset([heir.value.name])}
                    untried.append(Selector(frozenset(this_op), chosen, heir.value.location))
        op = ops[str(name)] = Op(
            name=str(name),
            values=values,
            location=name.location,
            family=entry.text("family"),
            label=entry.text("label") or None,
            details={str(key): str(text) for key, text in details.items()},
            aliases=tuple(map(str, items_of(entry.get("aliases")))),
            notes=vocabulary.find_all(entry.get("notes"), note_names.find),
            unsupported=unsupported,
            states=cells_by_state,
            attributes=vocabulary.overrides(entry.section("attributes")),
            untried=tuple(untried),
        )
        cells += op.cell_count
        if cells > MAX_CELLS:
            raise TooLargeError(f"the matrix is past the limit of {MAX_CELLS:,} cells", name.location)
        # The resolver will hold each cell against each of these selections.
        selections = len(op.unsupported) + len(untried) + sum(map(len, op.states.values()))
        vocabulary.faults.size_limit.spend(op.cell_count * (len(op.values) + selections), name.location)
    return ops


def read_notes(section: Map, ops: Mapping[str, Op], vocabulary: Vocabulary) -> dict[str, Note]:
    # A selection that names no op is for the ops that cite the note.
    citing: dict[str, list[str]] = {name: [] for name in section}
    for op in ops.values():
        for name in op.notes:
            citing[name].append(op.name)
    notes = {}
    for name, entry in section.items():
        if ("text" in entry) == ("markdown" in entry):
            vocabulary.faults.add("a footnote has either `text` or `markdown`", name.location)
        if "when" in entry and "needs" not in entry:
            vocabulary.faults.add(
                "`when` says where `needs` applies, and there is no `needs`", entry["when"].location
            )
        # Without `when`, every cell of those ops needs the options.
        everywhere = (Selector(frozenset(citing[name]), {}, name.location),) if "needs" in entry else ()
        note = notes[str(name)] = Note(
            name=str(name),
            text=entry.text("text", entry.text("markdown")).strip(),
            is_markdown="markdown" in entry,
            location=name.location,
            unsupported=vocabulary.selectors(entry.get("unsupported"), citing[name]),
            only=vocabulary.selectors(entry.get("only"), citing[name]),
            when=vocabulary.selectors(entry.get("when"), citing[name]) or everywhere,
            needs={str(option): str(value) for option, value in entry.section("needs").items()},
        )
        for selector in (*note.unsupported, *note.only, *note.when):
            vocabulary.faults.size_limit.spend(
                sum(ops[op].cell_count for op in selector.ops or ()), name.location
            )
    return notes
