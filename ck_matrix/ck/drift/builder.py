"""The matrix's valid targets against what the checkout's builders list with `--list_kernels`."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ck_matrix.backends.process import StepError, execute
from ck_matrix.ck.drift.cmake import Found
from ck_matrix.ck.drift.findings import DriftFinding, DriftKind
from ck_matrix.ck.engine import Engine
from ck_matrix.ck.gemm import CONFIG, builder_arguments
from ck_matrix.ck.instance import Instance
from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_text
from ck_matrix.model.axes import Selector
from ck_matrix.resolve.cells import Standing, standings
from ck_matrix.resolve.targets import Resolver

__all__ = ["compare_with_builders"]

_PATIENCE_SECONDS = 600
_MAX_LIST_BYTES = 512 << 20


@dataclass(frozen=True, slots=True)
class _Question:
    """One call of a builder."""

    standing: Standing
    engine: Engine
    script: Path
    config: str


def compare_with_builders(
    resolver: Resolver,
    checkout: Path,
    ours: Mapping[str, Engine],
    theirs: Mapping[str, Found],
    selector: Selector,
) -> tuple[int, list[DriftFinding]]:
    """How many cells were compared, and the findings. Builders get the resolver's config, if any."""
    questions = list(_questions(resolver, checkout, ours, theirs, selector))
    if not questions:
        raise InputError("the selection has no supported cell whose builder could be asked")
    findings: list[DriftFinding] = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for question, answer in zip(questions, pool.map(_ask, questions), strict=True):
            cell = question.standing.cell
            values = tuple(filter(None, map(cell.get, resolver.matrix.axes)))
            where = Location(question.script.relative_to(checkout).as_posix())
            if isinstance(answer, StepError):
                differences: Sequence[tuple[DriftKind, str]] = [("not-buildable", str(answer))]
            else:
                instances = (Instance.of(question.engine, target) for target in resolver.all_targets(cell))
                differences = list(_differences({f"{one.trait}_{one.tile}" for one in instances}, answer))
            findings += [
                DriftFinding(kind, cell.op, "targets", values, why, where) for kind, why in differences
            ]
    return len(questions), findings


def _questions(
    resolver: Resolver,
    checkout: Path,
    ours: Mapping[str, Engine],
    theirs: Mapping[str, Found],
    selector: Selector,
) -> Iterator[_Question]:
    for standing in standings(resolver.matrix, selector):
        op = standing.cell.op
        if standing.supported and op in theirs and op in ours and ours[op].has_instances:
            engine = replace(ours[op], directory=theirs[op].directory)
            home = engine.folder(checkout)
            elsewhere = theirs[op].variables.get(f"{engine.variable}_CONFIG_DIR")
            configs = home.joinpath(*(elsewhere.values if elsewhere else ["configs"]))
            config = resolver.config.text if resolver.config else read_text(configs / "default_config.json")
            yield _Question(standing, engine, home / engine.script, config)


def _ask(question: _Question) -> set[str] | StepError:
    """The trait and tile of each listed instance. The list's first column is not always the target's name."""
    arguments = builder_arguments(question.engine, question.standing.cell, question.standing.options)
    with tempfile.TemporaryDirectory(prefix="ck-matrix-") as scratch:
        Path(scratch, CONFIG).write_text(question.config, encoding="utf-8")
        command = [sys.executable, str(question.script), *arguments, "--list_kernels"]
        finished = execute(command, Path(scratch), log=False, timeout=_PATIENCE_SECONDS)
        if finished.code:
            return StepError(f"the builder ended with {finished}")
        try:
            lines = read_text(Path(scratch, question.engine.list_file), _MAX_LIST_BYTES).split()
            return {f"{trait}_{tile}" for _, tile, trait in (line.split("|") for line in lines)}
        except (InputError, ValueError):
            return StepError(
                f"the builder wrote no {question.engine.list_file} with lines of NAME|TILE|TRAIT"
            )


def _differences(valid: set[str], listed: set[str]) -> Iterator[tuple[DriftKind, str]]:
    if only := valid - listed:
        yield "not-buildable", f"the builder omits {len(only)} of our {len(valid)}, such as {min(only)}"
    elif not listed:
        yield "not-buildable", "the builder lists no instance, and the matrix has none either"
    if only := listed - valid:
        yield (
            "not-claimed",
            f"the matrix omits {len(only)} of the builder's {len(listed)}, such as {min(only)}",
        )
