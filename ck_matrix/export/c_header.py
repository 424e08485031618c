"""The axes' numeric codes as a C header."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.export.request import ExportRequest
from ck_matrix.model.axes import Axis
from ck_matrix.model.matrix import Op
from ck_matrix.review.check.table import codes_are_sound, codes_of_an_op_fit_together

__all__ = ["c_header"]

_PREAMBLE = """\
/* Written by `ck-matrix export --format c-header`. Make changes in matrix/.
 * Programs rely on these numbers, so none may change or go. */

#pragma once"""
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# What is left can end no comment, start none, and form no trigraph or line splice.
_UNSAFE_IN_COMMENT = re.compile(r"[^A-Za-z0-9_ ,.:/+-]")


@dataclass(frozen=True, slots=True)
class _Macro:
    name: str
    code: int
    meaning: str
    location: Location
    is_reserved: bool = False


def c_header(request: ExportRequest) -> str:
    """PREFIX_MASK, and PREFIX_NAME for each reserved name and each value that has a code.

    Names are put in capitals, and so is the axis's name where it stands in for a prefix.
    A filter on ops keeps the axes of those ops. Codes that `check` rejects are not written.
    """
    matrix, selector = request.matrix, request.selector
    if request.plan or selector.values:
        raise InputError("a C header holds whole axes, so it takes no plan and no filter but --op")
    ops = [op for op in matrix.ops.values() if selector.has_op(op.name)]
    sections = []
    for axis in matrix.axes.values():
        is_selected = selector.ops is None or _ops_with(axis, ops)
        if is_selected and (macros := _macros(axis)):
            sections.append((axis, macros))
    if not sections:
        raise InputError("no axis has codes to export; give an axis `codes` and its values a `code`")
    unsound = [*codes_are_sound(matrix), *codes_of_an_op_fit_together(matrix)]
    faults = [Fault(finding.message, finding.location) for finding in unsound]
    macros_by_name: dict[str, _Macro] = {}
    for _, macros in sections:
        faults += _naming_faults(macros, macros_by_name)
    if faults:
        raise InputError(faults)
    return "\n\n".join([_PREAMBLE, *(_section(axis, ops, macros) for axis, macros in sections)]) + "\n"


def _ops_with(axis: Axis, ops: Sequence[Op]) -> list[str]:
    return [op.name for op in ops if axis.name in op.values]


def _macros(axis: Axis) -> list[_Macro]:
    """The mask, then the codes in rising order."""
    codes = axis.codes
    prefix = codes.prefix if codes and codes.prefix != axis.name else _capitals(axis.name)

    def macro(name: str, code: int, meaning: str, location: Location, is_reserved: bool = False) -> _Macro:
        return _Macro(f"{prefix}_{_capitals(name)}", code, f"{meaning} of {axis.name}", location, is_reserved)

    macros, masks = [], []
    for value in axis.values.values():
        if value.code is not None:
            macros.append(macro(value.name, value.code, f"the value {value.name!r}", value.location))
    if codes:
        for name, code in codes.reserved.items():
            macros.append(macro(name, code, f"the reserved name {name!r}", codes.location, is_reserved=True))
        if codes.mask is not None:
            masks.append(macro("mask", codes.mask, "the mask", codes.location))
    return [*masks, *sorted(macros, key=operator.attrgetter("code", "name"))]


def _capitals(name: str) -> str:
    """Other text stays as it is, to be refused: in capitals, ß would pass as SS."""
    return name.upper() if name.isascii() else name


def _naming_faults(macros: Sequence[_Macro], taken: dict[str, _Macro]) -> Iterator[Fault]:
    """`taken` holds the macros of the earlier axes by name, and gets these too."""
    for macro in macros:
        first = taken.setdefault(macro.name, macro)
        named = f"{macro.meaning} would be named {macro.name!r}"
        if not _IDENTIFIER.fullmatch(macro.name):
            yield Fault(f"{named}, which is not a C identifier", macro.location)
        elif first is not macro:
            yield Fault(f"{named}, as is {first.meaning} ({first.location})", macro.location)


def _section(axis: Axis, ops: Sequence[Op], macros: Sequence[_Macro]) -> str:
    title = ", an axis of ".join(filter(None, [axis.name, ", ".join(_ops_with(axis, ops))]))
    # All numbers of an axis get the same number of whole bytes.
    digits = 2 * max(1, (max(macro.code for macro in macros).bit_length() + 7) // 8)
    lines = []
    for macro in macros:
        remark = " /* reserved */" if macro.is_reserved else ""
        lines.append(f"#define {macro.name} 0x{macro.code:0{digits}X}{remark}")
    return "\n".join([f"/* {_UNSAFE_IN_COMMENT.sub('_', title)} */", *lines])
