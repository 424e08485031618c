"""Find the root: the folder that holds `matrix/` and `sampling/`."""

from __future__ import annotations

from pathlib import Path

__all__ = ["bundled_root", "find_root"]


def find_root(start: Path) -> Path | None:
    """The nearest root from `start` upwards."""
    start = start.absolute()
    for folder in (start, *start.parents):
        for path in (folder / "matrix").rglob("*"):
            # rglob does not enter a linked folder, which may hold all the YAML.
            if path.match("*.y*ml") or (path.is_symlink() and path.is_dir()):
                return folder
    return None


def bundled_root() -> Path:
    # A wheel carries the root inside the package. In a checkout it is the repository itself.
    package = Path(__file__).parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parent
