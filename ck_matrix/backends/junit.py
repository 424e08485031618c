"""Read the JUnit XML of pytest, GoogleTest and CTest, and find its cases in a saved list."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ck_matrix.backends.gtest.output import GtestOutput, failure_message
from ck_matrix.backends.protocol import Verdict
from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_bytes
from ck_matrix.model.cases import Case

__all__ = ["CaseIndex", "JunitCase", "read_junit"]

MAX_JUNIT_BYTES = 512 << 20
_LONGEST_LOG = 16 << 10
_LONGEST_ERROR = 2000
_CTEST_DEATHS = re.compile(
    r"SEGFAULT|Subprocess aborted|Child aborted|ILLEGAL|NUMERICAL|INTERRUPT|Exception", re.I
)


@dataclass(frozen=True, slots=True)
class JunitCase:
    classname: str
    name: str
    verdict: Verdict

    def __str__(self) -> str:
        return self.name if self.classname in ("", self.name) else f"{self.classname}.{self.name}"

    @property
    def function(self) -> str:
        """Its name without what stands for its values: pytest's `[...]`, or GoogleTest's `/N`."""
        return re.sub(r"\[.*|/\d+", "", str(self))


def read_junit(path: Path) -> list[JunitCase]:
    try:
        root = ElementTree.fromstring(read_bytes(path, limit=MAX_JUNIT_BYTES).lstrip())
    except ElementTree.ParseError as error:
        cause = str(error).partition(": line")[0]
        raise InputError(f"not well-formed XML: {cause}", Location(str(path), error.position[0])) from None
    except (ValueError, LookupError) as error:  # an encoding that the parser lacks
        raise InputError(f"cannot be read as XML: {error}", Location(str(path), 1)) from None
    if root.tag not in ("testsuites", "testsuite"):
        raise InputError(f"not JUnit XML: it starts with <{root.tag}>, not <testsuites>", Location(str(path)))
    cases: list[JunitCase] = []
    for element in root.iter("testcase"):
        case = JunitCase(element.get("classname", ""), element.get("name", ""), _verdict(element))
        cases += _unwrapped(case, element.findtext("system-out") or "")
    return cases


def _verdict(element: ElementTree.Element) -> Verdict:
    try:
        seconds = float(element.get("time", 0))
    except ValueError:
        seconds = 0.0
    verdict = Verdict("passed", seconds=seconds if 0 <= seconds < math.inf else 0.0)
    for tag in ("error", "failure", "skipped"):
        if (child := element.find(tag)) is None:
            continue
        text = child.text or element.findtext("system-out") or ""
        message = child.get("message") or text.strip()
        if re.match(r".*:\d+\n", message):  # GoogleTest heads a message with its place
            message = failure_message(message.partition("\n")[2])
        verdict = dataclasses.replace(verdict, error=message[:_LONGEST_ERROR], log=text[-_LONGEST_LOG:])
        if tag == "skipped":
            # CTest lists a test whose program is missing among the skipped, though it fails the run.
            if message.startswith(("Unable to find", "Required Files Missing", "Fixture dependency failed")):
                return dataclasses.replace(verdict, status="crashed")
            is_expected = child.get("type") in ("pytest.xfail", "known-failure")
            return dataclasses.replace(verdict, status="known-failure" if is_expected else "skipped")
        if message == "Timeout":
            return dataclasses.replace(verdict, status="timed-out")
        if message.startswith("[XPASS(strict)]"):
            return dataclasses.replace(verdict, status="unexpected-pass")
        has_died = tag == "error" or _CTEST_DEATHS.fullmatch(message)
        return dataclasses.replace(verdict, status="crashed" if has_died else "wrong")
    # Older GoogleTest, and CTest for a disabled test, say so in an attribute alone.
    if element.get("status") in ("notrun", "disabled") or element.get("result") in ("skipped", "suppressed"):
        return dataclasses.replace(verdict, status="skipped", error="It was disabled or skipped.")
    if element.get("status") == "fail":
        return dataclasses.replace(verdict, status="wrong", error="failed")
    return verdict


def _unwrapped(case: JunitCase, output: str) -> Iterator[JunitCase]:
    """A test of CTest is a program. If that is GoogleTest's, its output says which cases ran and how.

    CTest goes by the exit status, which is 0 after a skip, and where the filter matched nothing.
    """
    if case.classname != case.name or "[==========] Running " not in output:
        yield case
        return
    follower, found = GtestOutput(), []
    for line in output.splitlines():
        if (progress := follower.feed(line)) and progress.verdict:
            found.append(JunitCase("", progress.name, progress.verdict))
    has_failed = case.verdict.status not in ("passed", "skipped")
    if follower.current:  # it died here, or else CTest cut off the output of a program that passed
        status = "crashed" if case.verdict.status == "wrong" else case.verdict.status
        if has_failed or "Running 1 test " in output:
            found.append(JunitCase("", follower.current, dataclasses.replace(case.verdict, status=status)))
    if not found:
        nothing = Verdict("crashed", "the program ran no test", log=output[-_LONGEST_LOG:])
        yield (
            case
            if has_failed or case.verdict.status == "skipped"
            else dataclasses.replace(case, verdict=nothing)
        )
    elif has_failed and all(inner.verdict.status in ("passed", "skipped") for inner in found):
        yield case  # it failed outside any case
    yield from found


class CaseIndex:
    """Finds a saved case by the name that a report gives it."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._by_name: dict[str, list[Case]] = {}
        for case in cases:
            for name in _names(case):
                self._by_name.setdefault(name, []).append(case)

    def find(self, case: JunitCase) -> Case | None:
        """None too where the name would fit several."""
        # pytest may put a prefix before the class name, and xdist a group after the case's.
        parts = case.classname.split(".") if case.classname not in ("", case.name) else []
        for name in dict.fromkeys([case.name, re.sub(r"@[\w.-]+$", "", case.name)]):
            for start in range(max(len(parts), 1)):
                if found := self._by_name.get(".".join([*parts[start:], name])):
                    return found[0] if len(found) == 1 else None
        return None


def _names(case: Case) -> Iterator[str]:
    if not case.file.endswith(".py"):
        yield case.labels[0]
        return
    # pytest names the file from its own rootdir, which may lie below the root.
    file, *rest = case.test.split("::")
    folders = file.removesuffix(".py").split("/")
    suffix = f"[{'-'.join(case.labels)}]" if case.labels else ""
    for start in range(len(folders)):
        yield ".".join([*folders[start:], *rest]) + suffix
