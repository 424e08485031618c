"""Find a back end's driver, among ours or among the installed ones."""

from __future__ import annotations

from importlib.metadata import EntryPoint, entry_points

from ck_matrix.backends.protocol import Backend
from ck_matrix.drivers import declared_drivers
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.spaces import BackendEntry

__all__ = ["driver_of"]

_GROUP = "ck_matrix.backends"
_BUILT_IN = {
    "command": "ck_matrix.backends.command:CommandBackend",
    "gtest": "ck_matrix.backends.gtest.backend:GtestBackend",
    "pytest": "ck_matrix.backends.pytest.backend:PytestBackend",
    "triton": "ck_matrix.backends.triton:TritonBackend",
}


def driver_of(entry: BackendEntry) -> type[Backend]:
    points = {name: EntryPoint(name, value, _GROUP) for name, value in _BUILT_IN.items()}
    if entry.driver not in points:
        points |= {point.name: point for point in entry_points(group=_GROUP)}
        for name, declaration in declared_drivers().items():
            points[name] = EntryPoint(name, declaration.backend, _GROUP)
    if entry.driver not in points:
        raise InputError(unknown("driver", entry.driver, points), entry.location)
    try:
        driver = points[entry.driver].load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"the driver {entry.driver} cannot be loaded: {error}", entry.location) from None
    if not (isinstance(driver, type) and issubclass(driver, Backend)):
        raise InputError(f"the driver {entry.driver} is not a subclass of Backend", entry.location)
    return driver
