"""What a driver adds to the product: its class, its command-line options and its export formats.

A package declares one `Driver` under the entry point group `ck_matrix.drivers`. The command line loads every
declaration to build its help, and pure code may ask it about a checkout. So the module that holds it must
import nothing heavy: code is named as `"module:attribute"`, and is loaded only when it is used.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

__all__ = ["Driver", "DriverOption", "ExportFormat", "checkout_under_test", "declared_drivers"]

_GROUP = "ck_matrix.drivers"
_BUILT_IN = {"ck": "ck_matrix.ck:DRIVER", "ck-dispatcher": "ck_matrix.ck:DISPATCHER_DRIVER"}
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class DriverOption:
    """A flag of the commands that build. `--sdk-root X` is short for `--set sdk_root=X`."""

    name: str
    """Its key in `Context.options`."""
    help: str
    is_path: bool = False
    """A path is made absolute, because builds run in other folders."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


@dataclass(frozen=True, slots=True)
class ExportFormat:
    """A value of `export --format`."""

    name: str
    summary: str
    """One line for `export --help`."""
    writer: str
    """Names a function of an `ExportRequest`. It returns one text, or several by relative path."""
    recogniser: str | None = None
    """For several files: names a function that says whether the file at a `Path` is from an earlier export.

    Without one, a file that differs from the new text is replaced only with `--force`.
    """


@dataclass(frozen=True, slots=True)
class Driver:
    backend: str
    """Names the subclass of `Backend`."""
    options: tuple[DriverOption, ...] = ()
    exports: tuple[ExportFormat, ...] = ()
    find_checkout: Callable[[Mapping[str, str]], Path | None] | None = None
    """Given the run's options, the checkout outside the root that is tested, or None if they name none.

    It may look at files, but it starts no program.
    """
    checkout_option: str | None = None
    """The option that names that checkout. `bisect` and `compare` set it to a copy of another commit."""


def declared_drivers() -> dict[str, Driver]:
    """The built-in declarations, then the installed ones. A broken one is left out with a warning."""
    points = {name: EntryPoint(name, value, _GROUP) for name, value in _BUILT_IN.items()}
    # An installed package cannot replace a built-in driver.
    for point in sorted(entry_points(group=_GROUP), key=lambda point: point.name):
        points.setdefault(point.name, point)

    drivers = {}
    for name, point in points.items():
        try:
            declaration = point.load()
        except (ImportError, AttributeError) as error:
            _log.warning("The driver %s cannot be loaded: %s", name, error)
            continue
        if isinstance(declaration, Driver):
            drivers[name] = declaration
        else:
            _log.warning("The driver %s cannot be loaded: %s is not a Driver", name, point.value)
    return drivers


def checkout_under_test(driver_name: str, options: Mapping[str, str]) -> Path | None:
    """The checkout outside the root that a back end with this driver tests, or None if there is none.

    `InputError` is raised only when the options name a folder that is not such a checkout.
    """
    driver = declared_drivers().get(driver_name)
    if driver is None or driver.find_checkout is None:
        return None
    return driver.find_checkout(options)
