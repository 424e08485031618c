"""Load a root: merge its files, check them, and report all faults at once."""

from __future__ import annotations

from pathlib import Path

from ck_matrix.errors import InputError, Location
from ck_matrix.files import Folder, Tree
from ck_matrix.load import known_failures, ops, sampling
from ck_matrix.load.axes import RESERVED, Vocabulary, read_axes
from ck_matrix.load.document import Map, items_of
from ck_matrix.load.formulas import read_rules
from ck_matrix.load.likes import read_heirs
from ck_matrix.load.page import read_page
from ck_matrix.load.schema import matrix_schema
from ck_matrix.load.sources import check_glob
from ck_matrix.load.spaces import SpaceReader, read_backends
from ck_matrix.load.suite import add_suites, suite_axes
from ck_matrix.load.validate import Faults, check_format, read_document, validate
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import BackendEntry

__all__ = ["load_backends", "load_matrix", "matrix_files"]

MAX_FILES = 10_000
_LIST_SECTIONS = ("accepted_warnings", "irrelevant")
"""Their items are joined across files. Every other section maps names to entries."""


def matrix_files(files: Tree) -> list[str]:
    """The YAML files of a root."""
    names = []
    for name in files.names("matrix"):
        if "/." in name:  # editors' lock and swap files
            continue
        if name.lower().endswith((".yaml", ".yml")):
            names.append(name)
        elif not files.has(name):
            # It may be meant to lead to a folder of YAML, whose ops would then go untested unseen.
            raise InputError(
                "is neither a file nor a folder; is it a broken link?", Location(files.label(name))
            )
    return names


def load_matrix(root: Path | str | Tree) -> Matrix:
    """Load and check a root, or raise `InputError`. It reads no file outside the root and runs nothing."""
    files = Folder(Path(root)) if isinstance(root, Path | str) else root
    faults = Faults()
    sections = _merge(_read_documents(files, faults), faults)

    derived = add_suites(sections, files, faults)
    # Each section is read after those that it refers to.
    axes, op_names = read_axes(sections.section("axes"), faults), ops.op_names(sections.section("ops"))
    heirs = read_heirs(sections, axes, op_names, faults)
    vocabulary = Vocabulary(axes, op_names, faults, heirs)
    states = ops.read_states(sections.section("states"))
    all_ops = ops.read_ops(sections.section("ops"), sections.section("notes"), states, vocabulary)
    notes = ops.read_notes(sections.section("notes"), all_ops, vocabulary)
    backends = read_backends(sections.section("backends"), vocabulary)
    rules = read_rules(sections.section("rules"), faults)
    failures = known_failures.read_known_failures(sections.section("known_failures"), backends, vocabulary)
    code_paths = known_failures.read_code_paths(sections.section("code_paths"), backends, vocabulary)
    weights, tiers = {}, {}
    with faults.catching():
        weights = sampling.read_weights(files, vocabulary.ops, faults)
    with faults.catching():
        tiers = sampling.read_tiers(files, backends, vocabulary)
    matrix = Matrix(
        files=files,
        axes=vocabulary.axes,
        ops=all_ops,
        op_names=vocabulary.ops,
        notes=notes,
        states=states,
        weights=weights,
        tiers=tiers,
        backends=backends,
        spaces=SpaceReader(
            sections, files, vocabulary, all_ops, backends, rules, failures, code_paths, derived
        ).read(),
        rules=rules,
        known_failures=failures,
        known_gaps=known_failures.read_known_gaps(sections.section("known_gaps"), backends, vocabulary),
        accepted_warnings=known_failures.read_accepted_warnings(sections.get("accepted_warnings", ())),
        page=read_page(sections.section("page"), files, all_ops, bool(weights), vocabulary),
        irrelevant=tuple(map(check_glob, sections.get("irrelevant", ()))),
        code_paths=code_paths,
    )
    faults.raise_any()
    return matrix


def load_backends(files: Tree) -> dict[str, BackendEntry]:
    """Only the back ends, which is all that `collect` needs. The rest may not load until it has run."""
    faults = Faults()
    sections = _merge(_read_documents(files, faults), faults)
    faults.raise_any()
    return read_backends(sections.section("backends"), Vocabulary({}, ops.op_names(Map()), Faults()))


def _read_documents(files: Tree, faults: Faults) -> list[Map]:
    names = matrix_files(files)
    if not names:
        raise InputError("holds no YAML file, so this is not a root", Location(files.label("matrix")))
    if len(names) > MAX_FILES:
        raise InputError(f"is past the limit of {MAX_FILES:,} files", Location(files.label("matrix")))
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
    # Axes are keys of ops and selections, so the schema depends on the axes that any file declares.
    axes = suite_axes(documents)
    for document in documents:
        if isinstance(document.get("axes"), Map):
            axes.extend(document["axes"])
    schema = matrix_schema({name: () for name in axes if name not in RESERVED})
    for document in filter(None, documents):
        validate(document, schema, faults)
    return documents


def _merge(documents: list[Map], faults: Faults) -> Map:
    sections = Map()
    for document in documents:
        for title, section in document.items():
            if title in _LIST_SECTIONS:
                sections.setdefault(title, []).extend(items_of(section or None))
            elif title != "format":
                merged = sections.setdefault(title, Map())
                for name, entry in section.items():
                    if name in merged:
                        # The stored key is equal to this one, but carries its own location.
                        first = next(key for key in merged if key == name)
                        faults.add(f"duplicate key {name!r}; it is first at {first.location}", name.location)
                    merged.setdefault(name, entry)
    return sections
