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
    candidates = [matrix.backend(name)] if name else matrix.backends.values()
    backends = [backend for backend in candidates if backend.driver == "ck"]
    if len(backends) != 1:
        found = f"{name} has another" if name else f"the matrix has {len(backends)}; name one with --backend"
        raise InputError(f"this needs one back end whose driver is ck, but {found}")
    check_settings(backends[0].settings, backends[0].location)
    return backends[0]


def engines_of(matrix: Matrix, backend: BackendEntry) -> dict[str, Engine]:
    """The engine of each op that the settings describe, by op."""
    engines = {}
    for op in matrix.ops:
        # A space may lay settings over the back end's.
        owner = matrix.spaces.get((backend.name, op), backend)
        if owner.settings != backend.settings:
            check_settings(owner.settings, owner.location)
        if op in owner.settings["ops"]:
            engines[op] = Engine.of(owner.settings, op)
    return engines


def check_settings(settings: Mapping[str, Any], location: Location | None = None, driver: str = "ck") -> None:
    schema = json.loads(Path(__file__).with_name("settings.schema.json").read_bytes())
    validator = jsonschema.Draft202012Validator({**schema, "$ref": f"#/$defs/{driver}"})
    messages = []
    for error in validator.iter_errors(settings):
        messages.append(f"the {driver} back end's settings{error.json_path[1:]}: {error.message}")
    if messages:
        raise InputError(Fault(message, location) for message in sorted(messages))


@dataclass(frozen=True, slots=True)
class Engine:
    """One entry of `settings.ops`, laid over `settings.engine`. docs/ck.md describes the keys."""

    id: str
    """CK's name for the op."""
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
    max_err: float = 0.125
    """Twice the spacing of fp8 numbers below 1. fmha's outputs are near 0.5, so zeros are far outside it."""

    @classmethod
    def of(cls, settings: Mapping[str, Any], op: str) -> Engine:
        """The engine of `op`, from settings that `check_settings` has passed."""
        if op not in settings["ops"]:
            raise InputError(f"the ck back end does not know where {op} is built; add it to settings.ops")
        facts = {**settings["engine"], **settings["ops"][op]}
        name = Path(facts["directory"]).name
        # Most file and variable names follow from the folder's name.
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

    def variables(self, needs: Mapping[str, str]) -> dict[str, str]:
        """The op's extra CMake variables. A note's value wins over the one in the settings."""
        variables = {}
        for ending, (_, default) in self.options.items():
            name = f"{self.variable}_{ending}"
            variables[name] = needs.get(name, spell(default))
        return variables

    def builder_flags(self, needs: Mapping[str, str]) -> list[str]:
        """What CMake would make of `variables`."""
        flags = []
        for (flag, _), value in zip(self.options.values(), self.variables(needs).values(), strict=True):
            flags += [spell(flag), value]
        return flags
