"""The matrix's valid targets against what the checkout's builders list with `--list_kernels`."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ck_matrix.backends.process import StepError, execute
from ck_matrix.ck.drift.cmake import CheckoutEngine
from ck_matrix.ck.drift.report import DriftFinding, DriftKind
from ck_matrix.ck.engine import Engine
from ck_matrix.ck.instance import Instance
from ck_matrix.ck.recipes.gemm import CONFIG, builder_arguments
from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_text
from ck_matrix.model.axes import Selector
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import standings
from ck_matrix.resolve.targets import Resolver

__all__ = ["compare_with_builders"]

_TIMEOUT_SECONDS = 600
_MAX_LIST_BYTES = 512 << 20


@dataclass(frozen=True, slots=True)
class _BuilderCall:
    cell: Cell
    needs: Mapping[str, str]
    engine: Engine
    script: Path
    config: str


def compare_with_builders(
    resolver: Resolver,
    checkout: Path,
    declared: Mapping[str, Engine],
    actual: Mapping[str, CheckoutEngine],
    selector: Selector,
) -> tuple[int, list[DriftFinding]]:
    """How many cells were compared, and the findings. Builders get the resolver's config, if any."""
    calls = list(_builder_calls(resolver, checkout, declared, actual, selector))
    if not calls:
        raise InputError("the selection has no supported cell whose builder could be asked")
    findings = []
    # Each call is a process of its own, so threads are enough to use all cores.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for call, listed in zip(calls, pool.map(_list_instances, calls), strict=True):
            values = tuple(filter(None, map(call.cell.get, resolver.matrix.axes)))
            location = Location(call.script.relative_to(checkout).as_posix())
            for kind, reason in _differences(resolver, call, listed):
                findings.append(DriftFinding(kind, call.cell.op, "targets", values, reason, location))
    return len(calls), findings


def _builder_calls(
    resolver: Resolver,
    checkout: Path,
    declared: Mapping[str, Engine],
    actual: Mapping[str, CheckoutEngine],
    selector: Selector,
) -> Iterator[_BuilderCall]:
    """One for each supported GEMM cell whose engine both sides have."""
    for standing in standings(resolver.matrix, selector):
        op = standing.cell.op
        if not (standing.supported and op in actual and op in declared and declared[op].has_instances):
            continue
        # The engine may have moved, and may keep its configs elsewhere.
        engine = replace(declared[op], directory=actual[op].directory)
        folder = engine.folder(checkout)
        config_dir = actual[op].variables.get(f"{engine.variable}_CONFIG_DIR")
        configs = folder.joinpath(*(config_dir.values if config_dir else ["configs"]))
        config = resolver.config.text if resolver.config else read_text(configs / "default_config.json")
        yield _BuilderCall(standing.cell, standing.options, engine, folder / engine.script, config)


def _list_instances(call: _BuilderCall) -> set[str] | StepError:
    """The trait and tile of each listed instance. The list's first column is not always the target's name."""
    engine = call.engine
    command = [sys.executable, str(call.script), *builder_arguments(engine, call.cell, call.needs)]
    with tempfile.TemporaryDirectory(prefix="ck-matrix-") as scratch:
        Path(scratch, CONFIG).write_text(call.config, encoding="utf-8")
        finished = execute([*command, "--list_kernels"], Path(scratch), log=False, timeout=_TIMEOUT_SECONDS)
        if finished.code:
            return StepError(f"the builder ended with {finished}")
        listed = set()
        try:
            for line in read_text(Path(scratch, engine.list_file), _MAX_LIST_BYTES).split():
                _, tile, trait = line.split("|")
                if not _is_duplicate(engine, trait):
                    listed.add(f"{trait}_{tile}")
        except (InputError, ValueError):
            return StepError(f"the builder wrote no {engine.list_file} with lines of NAME|TILE|TRAIT")
    return listed


def _is_duplicate(engine: Engine, trait: str) -> bool:
    """A builder may list both values of a trait that it ignores. Only the fixed one stands for a kernel."""
    # Fields are paired from the right, since a pipeline's name may hold an underscore.
    fields = dict(zip(reversed(engine.traits), reversed(trait.split("_")), strict=False))
    return any(name in fields and fields[name] != str(value) for name, value in engine.fixed.items())


def _differences(
    resolver: Resolver, call: _BuilderCall, listed: set[str] | StepError
) -> Iterator[tuple[DriftKind, str]]:
    if isinstance(listed, StepError):
        yield "not-buildable", str(listed)
        return
    valid = set()
    for target in resolver.all_targets(call.cell):
        instance = Instance.of(call.engine, target)
        valid.add(f"{instance.trait}_{instance.tile}")

    if unlisted := valid - listed:
        counts = f"{len(unlisted)} of our {len(valid)}"
        yield "not-buildable", f"the builder omits {counts}, such as {min(unlisted)}"
    elif not listed:
        yield "not-buildable", "the builder lists no instance, and the matrix has none either"
    if unclaimed := listed - valid:
        counts = f"{len(unclaimed)} of the builder's {len(listed)}"
        yield "not-claimed", f"the matrix omits {counts}, such as {min(unclaimed)}"
