"""The command-line flags that drivers declare, such as the path of a checkout."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ck_matrix.cli.options import PATH, Command
from ck_matrix.drivers import DriverOption, declared_drivers

__all__ = ["driver_options", "take_driver_options"]

# It keeps a driver's names apart from the command's other arguments.
_PREFIX = "driver_option_"


def driver_options(command: Command) -> Command:
    """Add each declared flag. The command gathers their values with `take_driver_options`."""
    options: dict[str, DriverOption] = {}
    for driver in declared_drivers().values():
        for option in driver.options:
            options.setdefault(option.name, option)  # several drivers may share a flag
    for option in reversed(options.values()):
        value_type = PATH if option.is_path else click.STRING
        command = click.option(option.flag, _PREFIX + option.name, type=value_type, help=option.help)(command)
    return command


def take_driver_options(arguments: dict[str, Any]) -> dict[str, str]:
    """Remove the drivers' flags from a command's arguments, and return those that were given."""
    given = {}
    for key in list(arguments):
        if key.startswith(_PREFIX) and (value := arguments.pop(key)) is not None:
            given[key.removeprefix(_PREFIX)] = str(value.absolute()) if isinstance(value, Path) else value
    return given
