"""Compare what two matrices hand to their drivers: settings, time limits, attributes and derived values.

No driver is loaded. The settings `build`, `run`, `verdict` and `devices` are known by name, because losing
part of one always weakens a test. Any other difference is listed for the reviewer.
"""

from __future__ import annotations

import dataclasses
import difflib
import json
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ck_matrix.model.matrix import Matrix
from ck_matrix.model.targets import spell
from ck_matrix.review.diff.difference import Edit, EditKind
from ck_matrix.review.diff.pairs import MatrixPair, SpacePair, same_formula, same_tree

__all__ = ["attribute_edits", "backend_edits", "derived_value_edits", "setting_edits"]

_Command = tuple[str, ...]


def backend_edits(matrices: MatrixPair) -> Iterator[Edit]:
    """Back ends and spaces that go, a back end that changes its driver, and another default."""
    base, head = matrices.base, matrices.head
    for name, backend in base.backends.items():
        if name not in head.backends:
            yield Edit(EditKind.BACKEND_REMOVED, name, location=backend.location)
            continue
        if backend.driver != head.backends[name].driver:
            yield Edit(EditKind.SETTING_CHANGED, "driver", backend.driver, head.backends[name].driver, name)
        for op, cells in matrices.kept.items():
            space = base.spaces.get((name, matrices.base_op(op)))
            if space and (name, op) not in head.spaces:
                yield Edit(EditKind.SPACE_REMOVED, space.name, backend=name, cells=tuple(cells))
    old_default, new_default = _default_backend(base), _default_backend(head)
    if old_default != new_default:
        yield Edit(EditKind.SETTING_CHANGED, "the default back end", old_default, new_default)


def _default_backend(matrix: Matrix) -> str | None:
    for name, backend in matrix.backends.items():
        if backend.is_default or len(matrix.backends) == 1:
            return name
    return None


def setting_edits(matrices: MatrixPair) -> Iterator[Edit]:
    """Settings are compared after inheritance, so moving one between a space and its parent is no edit."""
    for spaces in matrices.spaces.values():
        for edit in _space_edits(spaces):
            yield dataclasses.replace(edit, backend=spaces.backend, cells=edit.cells or tuple(spaces.cells))


def _space_edits(spaces: SpacePair) -> Iterator[Edit]:
    old, new = spaces.base, spaces.head
    for key in sorted(old.settings.keys() | new.settings.keys()):
        before, after = old.settings.get(key), new.settings.get(key)
        if before == after:
            continue
        if key in ("build", "run"):
            yield from _command_edits(spaces, key, _commands(before), _commands(after))
        elif key == "verdict":
            yield from _verdict_edits(before, after)
        elif key == "devices":
            yield from _device_edits(spaces, before, after)
        else:
            yield from _value_edits(key, before, after)
    yield from _value_edits("build_timeout", old.build_timeout, new.build_timeout)
    yield from _value_edits("run_timeout", old.run_timeout, new.run_timeout)
    yield from _value_edits("sources", sorted(old.sources), sorted(new.sources))


def _value_edits(path: str, before: Any, after: Any) -> Iterator[Edit]:
    """One edit for each leaf that differs. A list is a leaf, and its order counts."""
    if before == after:
        return
    # A mapping that comes or goes is reported key by key, like one that is edited.
    if isinstance(before, Mapping | None) and isinstance(after, Mapping | None):
        before, after = before or {}, after or {}
        for key in sorted(before.keys() | after.keys()):
            yield from _value_edits(f"{path}.{key}", before.get(key), after.get(key))
    elif _show(before) != _show(after):
        yield Edit(EditKind.SETTING_CHANGED, path, _show(before), _show(after))


def _show(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _commands(setting: Any) -> list[_Command]:
    """A setting is one list of arguments or a list of such lists. The driver refuses any other form."""
    if not setting:
        return []
    if not isinstance(setting, list):
        return [(spell(setting),)]
    is_several = all(isinstance(item, list) for item in setting)
    return [tuple(map(spell, command)) for command in (setting if is_several else [setting])]


def _command_edits(spaces: SpacePair, key: str, old: list[_Command], new: list[_Command]) -> Iterator[Edit]:
    if old == new:
        return
    gone = list((Counter(old) - Counter(new)).elements())
    arrived = list((Counter(new) - Counter(old)).elements())

    # Each new command is taken for an edit of the most similar one that went. Those left over are removed.
    losses = []
    while gone and arrived:
        before, after = _most_alike(gone, arrived)
        gone.remove(before)
        arrived.remove(after)
        if key == "run":
            is_loss = _loses_argument(spaces, before, after)
        else:
            # A build may drop a flag and check as much as before, unless it drops the notes' options.
            is_loss = "{needs}" in before and "{needs}" not in after
        if is_loss:
            losses.append(Edit(EditKind.ARGUMENT_REMOVED, key, _line([before]), _line([after])))
    for command in gone:
        losses.append(Edit(EditKind.COMMAND_REMOVED, key, _line([command])))
    # Where nothing is lost, commands were added, reordered or given other arguments.
    yield from losses or [Edit(EditKind.SETTING_CHANGED, key, _line(old), _line(new))]


def _most_alike(gone: Sequence[_Command], arrived: Sequence[_Command]) -> tuple[_Command, _Command]:
    best, most_shared = (gone[0], arrived[0]), 0
    for before in gone:
        for after in arrived:
            if (shared := len(set(before) & set(after))) > most_shared:
                best, most_shared = (before, after), shared
    return best


def _loses_argument(spaces: SpacePair, before: _Command, after: _Command) -> bool:
    """Whether an argument goes with nothing in its place. One that is replaced or moved does not count."""
    if len(after) < len(before):
        return True
    # The line may be as long as before, with one argument dropped here and another added elsewhere.
    for action, start, stop, new_start, new_stop in difflib.SequenceMatcher(
        None, before, after
    ).get_opcodes():
        missing = [argument for argument in before[start:stop] if argument not in after]
        if action != "equal" and len(missing) > new_stop - new_start:
            return True
    # A constant in place of a size turns all the problems into one.
    for problem in spaces.head.problems:
        for size in problem.sizes:
            placeholder = f"{{{size}}}"
            if placeholder in " ".join(before) and placeholder not in " ".join(after):
                return True
    return False


def _line(commands: Sequence[_Command]) -> str | None:
    return " && ".join(map(shlex.join, commands)) or None


def _verdict_edits(old: Any, new: Any) -> Iterator[Edit]:
    old_patterns = old if isinstance(old, Mapping) else {}
    new_patterns = new if isinstance(new, Mapping) else {}
    for status in sorted(old_patterns.keys() | new_patterns.keys()):
        before, after = _show(old_patterns.get(status)), _show(new_patterns.get(status))
        if before == after:
            continue
        if after is None:
            kind = EditKind.VERDICT_PATTERN_REMOVED
        elif status == "skipped":
            kind = EditKind.SKIP_PATTERN_SET  # it may match the output of a failure
        else:
            kind = EditKind.SETTING_CHANGED
        yield Edit(kind, f"verdict.{status}", before, after)


def _device_edits(spaces: SpacePair, old: Any, new: Any) -> Iterator[Edit]:
    """A target with no device of its architecture is built and never run."""
    matrices = spaces.matrices
    old_devices = old if isinstance(old, list) else []
    new_devices = new if isinstance(new, list) else []
    old_archs, new_archs = _archs(matrices.base, old_devices), _archs(matrices.head, new_devices)
    losses = []
    for arch in sorted(old_archs - new_archs):
        losses.append(Edit(EditKind.DEVICE_REMOVED, arch, old_archs[arch], new_archs[arch]))
    if new_archs and not old_archs:
        # With no device declared, every target ran on the host.
        for cell in spaces.cells:
            device = cell.get(matrices.head.device_axis)
            if device and device not in new_archs:
                losses.append(Edit(EditKind.DEVICE_REMOVED, device, 1, 0, cells=(cell,)))
    # The order of the devices means nothing.
    yield from losses or _value_edits(
        "devices", sorted(old_devices, key=_sort_key), sorted(new_devices, key=_sort_key)
    )


def _sort_key(device: Any) -> str:
    return _show(device) or ""


def _archs(matrix: Matrix, devices: Sequence[Any]) -> Counter[str]:
    """How many devices there are of each architecture, under its name on the device axis."""
    axis = matrix.axes.get(matrix.device_axis or "")
    archs: Counter[str] = Counter()
    for device in devices:
        if isinstance(device, Mapping) and "arch" in device:
            arch = spell(device["arch"])
            archs[axis.find(arch) if axis and arch in axis.names else arch] += 1
    return archs


def attribute_edits(matrices: MatrixPair) -> Iterator[Edit]:
    """Commands and kernels can read any attribute, and one may be a tolerance."""
    for spaces in matrices.spaces.values():
        for cell in spaces.rebound_cells:
            old = matrices.base.attributes(matrices.base_cell(cell), spaces.backend)
            new = matrices.head.attributes(cell, spaces.backend)
            for axis, value in cell.coordinates:
                for edit in _value_edits(f"the attribute {value}", old[axis], new[axis]):
                    yield dataclasses.replace(edit, backend=spaces.backend, cells=(cell,))


def derived_value_edits(matrices: MatrixPair) -> Iterator[Edit]:
    for spaces in matrices.spaces.values():
        for name in sorted(spaces.base.derive.keys() | spaces.head.derive.keys()):
            old, new = spaces.base.derive.get(name), spaces.head.derive.get(name)
            for cell in spaces.cells_to_compare(same_formula(old, new)):
                if old and new:
                    # An edit to one row of a table changes the value in some cells only.
                    old_space, new_space = spaces.in_cell(cell)
                    if same_tree(old_space.binding.node(old.node), new_space.binding.node(new.node)):
                        continue
                yield Edit(
                    EditKind.DERIVED_VALUE_CHANGED,
                    name,
                    old.text if old else None,
                    new.text if new else None,
                    spaces.backend,
                    cells=(cell,),
                )
