"""What a check reports, and the formats in which it is printed."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass

from ck_matrix.errors import Location

__all__ = ["LintFinding", "as_github", "as_json", "as_text", "error", "warning"]


@dataclass(frozen=True, slots=True, order=True)
class LintFinding:
    location: Location
    check: str
    """The name of the check, such as `unused-rule`."""
    about: str
    """Its subject, by which `accepted_warnings` can single it out."""
    message: str
    is_error: bool

    @property
    def severity(self) -> str:
        return "error" if self.is_error else "warning"


def error(check: str, about: str, message: str, location: Location | None) -> LintFinding:
    return LintFinding(location or Location(""), check, about, message, is_error=True)


def warning(check: str, about: str, message: str, location: Location | None) -> LintFinding:
    return LintFinding(location or Location(""), check, about, message, is_error=False)


def as_text(findings: Sequence[LintFinding]) -> str:
    lines = []
    for finding in findings:
        message = " ".join(finding.message.split())  # a name may hold a line break
        lines.append(f"{finding.location}: {finding.severity}: {message} [{finding.check}]")
    return "\n".join(lines)


def as_json(findings: Sequence[LintFinding]) -> str:
    records = []
    for finding in findings:
        record = dataclasses.asdict(finding.location)
        record.update(
            severity=finding.severity, check=finding.check, about=finding.about, message=finding.message
        )
        records.append(record)
    return json.dumps(records, indent=1)


def as_github(findings: Sequence[LintFinding]) -> str:
    """Workflow commands, which GitHub shows beside the lines concerned."""
    lines = []
    for finding in findings:
        file, title = _escape_property(finding.location.file), _escape_property(finding.check)
        properties = f"file={file},line={finding.location.line or 1},title={title}"
        lines.append(f"::{finding.severity} {properties}::{_escape_message(finding.message)}")
    return "\n".join(lines)


def _escape_message(text: str) -> str:
    # An unescaped line break would let a name in the matrix start a workflow command.
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_message(text).replace(":", "%3A").replace(",", "%2C")
