"""How a plan is run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

__all__ = ["RunOptions"]


@dataclass(frozen=True, slots=True)
class RunOptions:
    settings: Mapping[str, str] = field(default_factory=dict)
    """For the driver, as `--set` gives them."""
    build_only: bool = False
    jobs: int | None = None
    """Parallel builds; unless given, as many as cores and memory allow."""
    build_timeout: float | None = None
    run_timeout: float | None = None
    cache: Path | None = None
    use_cache: bool = True
    resume: bool = False
    rerun_failed: bool = False
    max_seconds: float | None = None
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A filter on the plan's targets, by `op` or axis. It comes before sharding."""
    shard: tuple[int, int] | None = None
    """Part I of N, counted from 1."""
    scheduler: str | None = None
    """The address of a Dask scheduler."""
    history_file: Path | None = None
    """In place of `$CK_MATRIX_HISTORY` or `reports/history.sqlite`."""
    record: bool = True
    """Whether the run goes into the history."""
    progress: bool = False
    """Whether to write to stderr."""
