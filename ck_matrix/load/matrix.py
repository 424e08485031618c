"""Load a root: merge its files, check them, and report all faults at once."""

from __future__ import annotations

from pathlib import Path

from ck_matrix.errors import InputError, Location
from ck_matrix.files import Folder, Tree
from ck_matrix.load import exceptions, ops, sampling
from ck_matrix.load.axes import RESERVED, Vocabulary, read_axes
from ck_matrix.load.document import Map, items_of
from ck_matrix.load.formulas import read_rules
from ck_matrix.load.limits import MAX_FILES
from ck_matrix.load.page import read_page
from ck_matrix.load.schema import matrix_schema
from ck_matrix.load.spaces import SpaceReader, read_backends
from ck_matrix.load.validate import Faults, check_format, read_document, validate
from ck_matrix.model.matrix import Matrix

__all__ = ["load_matrix", "matrix_files"]


def matrix_files(files: Tree) -> list[str]:
    """Editors' hidden lock and swap files are not part of a matrix."""
    return [
        name
        for name in files.names("matrix")
        if name.lower().endswith((".yaml", ".yml")) and "/." not in name
    ]


def load_matrix(root: Path | str | Tree) -> Matrix:
    """Load and check a root, or raise `InputError`. It reads no file outside the root and runs nothing."""
    files = Folder(Path(root)) if isinstance(root, Path | str) else root
    faults = Faults()
    sections = _merge(_read_documents(files, faults), faults)

    words = Vocabulary(
        read_axes(sections.section("axes"), faults), ops.op_names(sections.section("ops")), faults
    )
    states = ops.read_states(sections.section("states"))
    all_ops = ops.read_ops(sections.section("ops"), sections.section("notes"), states, words)
    notes = ops.read_notes(sections.section("notes"), all_ops, words)
    backends = read_backends(sections.section("backends"), words)
    rules = read_rules(sections.section("rules"), faults)
    failures = exceptions.read_known_failures(sections.section("known_failures"), backends, words)
    weights, tiers = {}, {}
    with faults.catching():
        weights = sampling.read_weights(files, words.ops, faults)
    with faults.catching():
        tiers = sampling.read_tiers(files, backends, words)
    matrix = Matrix(
        files=files,
        axes=words.axes,
        ops=all_ops,
        op_names=words.ops,
        notes=notes,
        states=states,
        weights=weights,
        tiers=tiers,
        backends=backends,
        spaces=SpaceReader(sections, files, words, all_ops, backends, rules, failures).read(),
        rules=rules,
        known_failures=failures,
        known_gaps=exceptions.read_known_gaps(sections.section("known_gaps"), backends, words),
        accepted_warnings=exceptions.read_accepted_warnings(sections.get("accepted_warnings", ())),
        page=read_page(sections.section("page"), files, all_ops, bool(weights), words),
        irrelevant=tuple(map(str, sections.get("irrelevant", ()))),
    )
    faults.raise_any()
    return matrix


def _read_documents(files: Tree, faults: Faults) -> list[Map]:
    names = matrix_files(files)
    if not 0 < len(names) <= MAX_FILES:
        cause = (
            f"is past the limit of {MAX_FILES:,} files"
            if names
            else "holds no YAML file, so this is not a root"
        )
        raise InputError(cause, Location(files.label("matrix")))
    documents = []
    for name in names:
        with faults.catching():
            document = read_document(files, name, faults)
            check_format(document)
            documents.append(document)
    if documents and not any(documents) and not faults:
        raise InputError("is empty", Location(files.label(names[0])))
    if len(documents) < len(names):
        faults.raise_any()  # what the unread files declare would show up as unknown everywhere else
    axes = [
        name for document in documents if isinstance(document.get("axes"), Map) for name in document["axes"]
    ]
    schema = matrix_schema({name: () for name in axes if name not in RESERVED})
    for document in filter(None, documents):
        validate(document, schema, faults)
    return documents


def _merge(documents: list[Map], faults: Faults) -> Map:
    sections = Map()
    for document in documents:
        for title, section in document.items():
            if title in ("accepted_warnings", "irrelevant"):
                sections.setdefault(title, []).extend(items_of(section or None))
            elif title != "format":
                merged = sections.setdefault(title, Map())
                for name, entry in section.items():
                    if name in merged:
                        first = next(key for key in merged if key == name)
                        faults.add(f"duplicate key {name!r}; it is first at {first.location}", name.location)
                    merged.setdefault(name, entry)
    return sections
