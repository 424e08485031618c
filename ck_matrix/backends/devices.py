"""The devices that a matrix or the command line declares, for drivers that cannot find them by themselves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ck_matrix.backends.protocol import Context, Device
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.targets import spell

__all__ = ["HOST", "declared_devices"]

HOST = Device("host", None, exclusive=False)

_KEYS = ("arch", "name", "environment")
_SHAPE = "`devices` is a list of {arch, name, environment}, in which arch is required"


def declared_devices(context: Context, settings: Mapping[str, Any]) -> list[Device]:
    """Those of `--set device=A,B`, else of the setting `devices`, else the host."""
    if "device" in context.options:
        archs = [
            _arch(context, word.strip(), "--set device") for word in context.options["device"].split(",")
        ]
        # The same arch twice means two devices, which results must be able to tell apart.
        names = [f"{arch} ({place})" if archs.count(arch) > 1 else arch for place, arch in enumerate(archs)]
        return list(map(Device, names, archs))
    entries = settings.get("devices", [])
    if not isinstance(entries, list):
        raise InputError(_SHAPE)
    devices = []
    for entry in entries:
        if (
            not isinstance(entry, dict)
            or "arch" not in entry
            or not isinstance(entry.get("environment", {}), dict)
        ):
            raise InputError(_SHAPE)
        for key in sorted(entry.keys() - _KEYS):
            raise InputError(f"`devices`: {unknown('key', key, _KEYS)}")
        arch = _arch(context, spell(entry["arch"]), "`devices`")
        environment = {name: str(value) for name, value in entry.get("environment", {}).items()}
        devices.append(Device(str(entry.get("name", arch)), arch, environment))
    return devices or [HOST]


def _arch(context: Context, word: str, where: str) -> str:
    """A misspelt device would run nothing."""
    if context.device_axis is None:
        raise InputError(f"{where} names {word!r}, but no axis of the matrix has `device: true`")
    try:
        return context.device_axis.find(word)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
