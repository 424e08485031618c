"""Decide which targets one build serves.

Targets whose build commands are the same, word for word, differ only at run time and share one build.

With `batch`, the parameters that are compiled in go into a generated file, a line for each *instance*, and
no longer into the commands. Targets with the same commands can then be compiled together, and the compiler
parses their headers and instantiates their common templates once.
"""

from __future__ import annotations

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

from ck_matrix.backends.command.recipe import BatchRecipe, fill, placeholder_names
from ck_matrix.backends.protocol import Unit
from ck_matrix.model.targets import Job

__all__ = ["BatchMember", "batch_size", "batches", "instance_of", "spread"]

_SPARE_MEMORY = 0.2
"""The share of free memory that is left for the runs and for errors in the estimate."""


@dataclass(frozen=True, slots=True)
class BatchMember:
    name: str
    """An identifier in any language. It depends on the values alone, so it is the same in every batch."""
    line: str
    values: tuple[str, ...]
    """What the line's other placeholders were filled with."""


def instance_of(batch: BatchRecipe, values: Mapping[str, Any]) -> BatchMember:
    names = [name for name in placeholder_names(batch.line) if name != "instance"]
    # The text before the placeholder keeps a list from being spread over several words.
    filled = tuple(fill(tuple(f"={{{name}}}" for name in names), values))
    name = "instance_" + hashlib.sha256(repr(filled).encode()).hexdigest()[:16]
    [line] = fill((batch.line,), {**values, "instance": name})
    return BatchMember(name, line, filled)


def batch_size(batch: BatchRecipe, instances: int, builders: int, machines: int) -> int:
    """As many as allowed, unless memory is too short for that, or some builders would be left idle."""
    free_mb = psutil.virtual_memory().available * (1 - _SPARE_MEMORY) / 2**20
    mb_a_builder = free_mb / math.ceil(builders / machines)
    by_memory = int((mb_a_builder - batch.base_mb) / batch.instance_mb)
    by_cores = math.ceil(instances / builders)
    return max(1, min(batch.size, by_memory, by_cores))


def batches(jobs_by_instance: Mapping[BatchMember, Sequence[Job]], size: int) -> Iterator[Unit]:
    """Cut instances that have the same build commands into even batches of neighbours."""
    ordered = _similar_together(list(jobs_by_instance))
    count = math.ceil(len(ordered) / size)
    for number in range(count):
        members = ordered[number * len(ordered) // count : (number + 1) * len(ordered) // count]
        yield Unit(tuple(tuple(jobs_by_instance[instance]) for instance in members))


def _similar_together(instances: Sequence[BatchMember]) -> list[BatchMember]:
    """Sort by the placeholders that have fewest values first, so that neighbours agree in the most."""
    distinct: defaultdict[int, set[str]] = defaultdict(set)
    for instance in instances:
        for column, value in enumerate(instance.values):
            distinct[column].add(value)
    columns = sorted(distinct, key=lambda column: len(distinct[column]))
    return sorted(instances, key=lambda instance: [instance.values[column] for column in columns])


def spread(jobs: Sequence[Job], most: int) -> Iterator[Unit]:
    """Units of jobs that need the very same code, with at most so many jobs in each."""
    for start in range(0, len(jobs), most):
        yield Unit((tuple(jobs[start : start + most]),))
