"""How a plan is run."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ck_matrix.model.provenance import RunSettings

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

    def __post_init__(self) -> None:
        for name in ("cache", "history_file"):  # a path may be given as text
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, Path(value))

    @property
    def recorded(self) -> RunSettings:
        """The part that decides results, and that is therefore kept with them."""
        return RunSettings(dict(self.settings), self.build_only, self.build_timeout, self.run_timeout)

    def like(self, earlier: RunSettings) -> RunOptions:
        """With an earlier run's settings wherever these give none."""
        return dataclasses.replace(
            self,
            settings={**earlier.options, **self.settings},
            build_only=self.build_only or earlier.build_only,
            build_timeout=self.build_timeout or earlier.build_timeout,
            run_timeout=self.run_timeout or earlier.run_timeout,
        )
