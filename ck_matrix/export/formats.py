"""The list of export formats. `export --help` imports this, so it stays light."""

from __future__ import annotations

from ck_matrix.drivers import ExportFormat, declared_drivers

__all__ = ["export_formats"]

_GENERIC = (
    ExportFormat("github", "A job matrix for GitHub Actions.", "ck_matrix.export.github:github_matrix"),
    ExportFormat(
        "c-header",
        "The axes' numeric codes as a C header. It needs no PLAN.",
        "ck_matrix.export.c_header:c_header",
    ),
)


def export_formats() -> dict[str, ExportFormat]:
    """Every format by name. Where two share a name, the built-in one wins."""
    formats = {export_format.name: export_format for export_format in _GENERIC}
    for driver in declared_drivers().values():
        for export_format in driver.exports:
            formats.setdefault(export_format.name.lower(), export_format)
    return formats
