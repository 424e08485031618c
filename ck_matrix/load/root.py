"""Find the root: the folder that holds `matrix/` and `sampling/`."""

from __future__ import annotations

from pathlib import Path

__all__ = ["bundled_root", "find_root"]


def find_root(start: Path) -> Path | None:
    """The nearest root from `start` upwards."""
    start = start.absolute()
    return next(
        (folder for folder in (start, *start.parents) if any((folder / "matrix").glob("**/*.y*ml"))), None
    )


def bundled_root() -> Path:
    package = Path(__file__).parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parent
