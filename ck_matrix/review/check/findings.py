"""What a check reports, and the forms in which it is printed."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.errors import Location

__all__ = ["Finding", "as_github", "as_json", "as_text", "error", "warning"]


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    location: Location
    check: str
    about: str
    """What `accepted_warnings` calls its subject."""
    message: str
    is_error: bool

    @property
    def severity(self) -> str:
        return "error" if self.is_error else "warning"


def error(check: str, about: str, message: str, location: Location | None) -> Finding:
    return Finding(location or Location(""), check, about, message, is_error=True)


def warning(check: str, about: str, message: str, location: Location | None) -> Finding:
    return Finding(location or Location(""), check, about, message, is_error=False)


def as_text(findings: Sequence[Finding]) -> str:
    return "\n".join(
        f"{own.location}: {own.severity}: {' '.join(own.message.split())} [{own.check}]" for own in findings
    )


def as_json(findings: Sequence[Finding]) -> str:
    records = [
        {
            **dataclasses.asdict(own.location),
            "severity": own.severity,
            "check": own.check,
            "about": own.about,
            "message": own.message,
        }
        for own in findings
    ]
    return json.dumps(records, indent=1)


def as_github(findings: Sequence[Finding]) -> str:
    """Workflow commands, which GitHub shows beside the lines concerned."""

    def data(text: str) -> str:
        return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")

    def value(text: str) -> str:
        return data(text).replace(":", "%3A").replace(",", "%2C")

    return "\n".join(
        f"::{own.severity} file={value(own.location.file)},line={own.location.line or 1},"
        f"title={value(own.check)}::{data(own.message)}"
        for own in findings
    )
