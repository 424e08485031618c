"""What the back end's settings say about each op's engine, and where it lies in a checkout."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jsonschema

from ck_matrix.ck.checkout import OPS
from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import BackendEntry
from ck_matrix.model.targets import Scalar, spell

__all__ = ["Engine", "check_settings", "ck_backend", "engines_of"]


def ck_backend(matrix: Matrix, name: str | None = None) -> BackendEntry:
    """The named back end, or else the only one, whose driver is `ck`. Its settings are checked."""
    entries = [matrix.backend(name)] if name else matrix.backends.values()
    ours = [entry for entry in entries if entry.driver == "ck"]
    if len(ours) != 1:
        found = f"{name} has another" if name else f"the matrix has {len(ours)}; name one with --backend"
        raise InputError(f"this needs one back end whose driver is ck, but {found}")
    check_settings(ours[0].settings, ours[0].location)
    return ours[0]


def engines_of(matrix: Matrix, backend: BackendEntry) -> dict[str, Engine]:
    """The engine of each op that the settings describe, by op. A space's own settings count."""
    engines = {}
    for op in matrix.ops:
        source = matrix.spaces.get((backend.name, op), backend)
        if source.settings != backend.settings:
            check_settings(source.settings, source.location)
        if op in source.settings["ops"]:
            engines[op] = Engine.of(source.settings, op)
    return engines


def check_settings(settings: Mapping[str, Any], location: Location | None = None) -> None:
    schema = json.loads(Path(__file__).with_name("settings.schema.json").read_bytes())
    errors = jsonschema.Draft202012Validator(schema).iter_errors(settings)
    messages = sorted(f"the ck back end's settings{error.json_path[1:]}: {error.message}" for error in errors)
    if messages:
        raise InputError(Fault(message, location) for message in messages)


@dataclass(frozen=True, slots=True)
class Engine:
    """One entry of `settings.ops`, laid over `settings.engine`. docs/ck.md describes the keys."""

    id: str
    """CK's own name for the op."""
    kind: str
    directory: str
    script: str
    variable: str = ""
    source: str = ""
    gpu_flag: str = "--gpu_target"
    kernel_prefix: str = ""
    header_prefix: str = ""
    header_macro: str = ""
    list_file: str = ""
    layout_suffix: str = ""
    traits: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    fixed: Mapping[str, Scalar] = field(default_factory=dict)
    hashed_as: Mapping[str, str] = field(default_factory=dict)
    top_level: Sequence[str] = ()
    options: Mapping[str, Sequence[Scalar]] = field(default_factory=dict)
    sizes: Mapping[str, str] = field(default_factory=dict)
    arguments: Sequence[Scalar] = ()
    config: str = ""
    variants: Sequence[str] = ()
    include: Sequence[str] = ()
    libraries: Sequence[str] = ()
    copied: Sequence[str] = ()

    @classmethod
    def of(cls, settings: Mapping[str, Any], op: str) -> Engine:
        """The engine of `op`, from settings that `check_settings` has passed."""
        if op not in settings["ops"]:
            raise InputError(f"the ck back end does not know where {op} is built; add it to settings.ops")
        facts = {**settings["engine"], **settings["ops"][op]}
        name = Path(facts["directory"]).name
        for key, value in facts.items():
            if isinstance(value, str):
                facts[key] = value.replace("{id}", name).replace("{ID}", name.upper())
        return cls(name, **facts)

    @property
    def has_instances(self) -> bool:
        """Whether CK builds one executable for each point of the op's space."""
        return self.kind == "gemm"

    def folder(self, checkout: Path) -> Path:
        return checkout / OPS / self.directory

    def scripts(self, checkout: Path) -> list[Path]:
        """The Python files beside and above the op's script. Builders load them by path, not by import."""
        relative = Path(self.directory)
        folders = [checkout / OPS / folder for folder in (relative, *relative.parents)]
        return sorted(script for folder in folders for script in folder.glob("*.py"))

    def variables(self, needs: Mapping[str, str]) -> dict[str, str]:
        """The op's extra CMake variables. A footnote's value wins over the one in the settings."""
        values = {f"{self.variable}_{name}": spell(value) for name, (_, value) in self.options.items()}
        return {name: needs.get(name, value) for name, value in values.items()}

    def builder_flags(self, needs: Mapping[str, str]) -> list[str]:
        """What CMake would make of `variables`."""
        pairs = zip(self.options.values(), self.variables(needs).values(), strict=True)
        return [word for (flag, _), value in pairs for word in (spell(flag), value)]
