"""What a run tested and how, so that results of different code are never taken for one run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

__all__ = ["CodeState", "RunSettings"]

_MOST_NAMED = 3


@dataclass(frozen=True, slots=True)
class RunSettings:
    """The options of a run that decide its results."""

    options: Mapping[str, str] = field(default_factory=dict)
    """For the driver, as `--set` gives them."""
    build_only: bool = False
    build_timeout: float | None = None
    run_timeout: float | None = None


@dataclass(frozen=True, slots=True)
class CodeState:
    """All that decides a result and that the commit does not say."""

    digest: str
    """Of every file that differs from the commit; outside a repository, of every file."""
    files: Mapping[str, str]
    """The first of those files, each with a digest of its own, by which a message can name it."""
    tools: Mapping[str, str]
    """Versions of compilers and libraries."""
    variables: Mapping[str, str]
    """Digests of the environment variables that builds and tests may read. Their values are never stored."""
    options: Mapping[str, str]
    """The driver's options, without those that only say where to run."""
    unversioned: Mapping[str, str] = field(default_factory=dict)
    """Digests of the ignored sources, the programs and the outside headers that the commands lead to."""

    def difference(self, other: CodeState, *, same_machines: bool = True) -> str:
        """What differs, in words; nothing if the two are one state.

        Runs for different kinds of device have their own tools, so without `same_machines` only files count.
        """
        if self.digest != other.digest:
            return f"the files differ: {_differing(self.files, other.files) or 'some that are not listed'}"
        parts = {
            "the options differ": (self.options, other.options),
            # A shard knows only the tools that its own targets need.
            "the tools differ": _shared(self.tools, other.tools),
            "the environment differs": (self.variables, other.variables),
            # A build may generate an ignored source, which the run did not have when it began.
            "files outside git differ": _shared(self.unversioned, other.unversioned),
        }
        for what, (ours, theirs) in parts.items():
            if same_machines and ours != theirs:
                return f"{what}: {_differing(ours, theirs)}"
        return ""


def _shared(ours: Mapping[str, str], theirs: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    names = ours.keys() & theirs.keys()
    return {name: ours[name] for name in names}, {name: theirs[name] for name in names}


def _differing(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str:
    names = sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name))
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
