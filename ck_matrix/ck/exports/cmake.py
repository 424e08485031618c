"""Shell scripts that have CK's own CMake build the matrix, or exactly a plan."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ck_matrix.ck.exports.selection import CkView, as_json, grouped, read_exported_json
from ck_matrix.ck.instance import coordinate, covering_config, layout_of, passed_through
from ck_matrix.errors import InputError
from ck_matrix.export.request import ExportRequest
from ck_matrix.model.targets import Cell, spell

__all__ = ["cmake_commands", "is_ninja_export", "ninja_builds"]

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_HEAD = """\
#!/bin/sh
# Written by `ck-matrix export`. Set CK_ROOT to a CK checkout. Arguments are passed on to cmake.
set -eu
: "${CK_ROOT:?}"
"""
_NINJA_HEAD = """\
here=$(cd "$(dirname "$0")" && pwd -P)
# CK appends a config's name to its own configs/ folder, so the name must first climb to the top.
up={up}
# These would win over the -D options.
unset {config_variables}
status=0

build() {{
    folder=$here/$1
    shift
    cmake -G Ninja -S "$CK_ROOT" -B "$folder/build" "$@" &&
        xargs ninja -k 0 -C "$folder/build" < "$folder/targets.txt" || status=1
}}
"""
_DEEPEST_CHECKOUT = 40


def cmake_commands(request: ExportRequest) -> str:
    """One configure command for each gfx, with the cells' dtypes and layouts and what their notes need."""
    view = CkView.of(request)
    script = [_HEAD]
    for gfx, cells in sorted(grouped(view.cells(), lambda cell: coordinate(cell, "gfx")).items()):
        options = _options(view, gfx, cells)
        lists = _lists(view, cells)
        for name, needed in _needs(view, cells).items():
            options[name] = _union([needed, lists[name]]) if name in lists else needed
        script.append(_command(f'cmake -G Ninja -S "$CK_ROOT" -B build-{gfx}', _defines(options)))
    return "\n".join(script)


def ninja_builds(request: ExportRequest) -> dict[str, str]:
    """`build.sh`, and for each configure a config that covers its instances and the list of their names.

    A config holds one value of `k_block_per_cu` and its like, so each such value gets a configure of its own.
    """
    view = CkView.of(request)
    extras = passed_through(request.needed_plan().config)
    groups = grouped(view.instances(), lambda pair: (pair[1].gfx, pair[1].engine.id, pair[1].scalars))
    files: dict[str, str] = {}
    commands, config_variables = [], set()
    taken: Counter[str] = Counter()
    for (gfx, op, _), members in groups.items():
        cells, instances = zip(*members, strict=True)
        taken[folder := f"{gfx}/{op}"] += 1
        folder += f"-{taken[folder]}" if taken[folder] > 1 else ""
        files[f"{folder}/config.json"] = as_json(covering_config(instances, extras))
        files[f"{folder}/targets.txt"] = "".join(f"{instance.name}\n" for instance in instances)

        cells_once = sorted(set(cells))
        options = _options(view, gfx, cells_once) | _needs(view, cells_once) | _lists(view, cells_once)
        config_variables.add(variable := _checked(f"{instances[0].engine.variable}_CONFIG_FILE"))
        config = f'-D{variable}="$up$here"/{shlex.quote(folder)}/config.json'
        commands.append(_command(f"build {shlex.quote(folder)}", [*_defines(options), config]))
    up = "/".join([".."] * _DEEPEST_CHECKOUT)
    head = _HEAD + _NINJA_HEAD.format(up=up, config_variables=" ".join(sorted(config_variables)))
    return {"build.sh": "\n".join([head, *sorted(commands), "exit $status\n"]), **files}


def is_ninja_export(path: Path) -> bool:
    """The script says who wrote it. A config and its list of targets are known as a pair."""
    if path.name == "build.sh":
        return path.read_bytes().startswith(_HEAD.encode())
    config, targets = read_exported_json(path.with_name("config.json")), path.with_name("targets.txt")
    if list(config)[:2] != ["tile_config", "trait_config"] or not targets.is_file():
        return False
    return re.fullmatch(rb"(benchmark_[\w-]+\n)+", targets.read_bytes()) is not None


def _options(view: CkView, gfx: str, cells: Sequence[Cell]) -> dict[str, str]:
    """An op that is not switched off configures its whole default space, so every other one is."""
    options = {name: spell(value) for name, value in view.settings["cmake"]["options"].items()}
    options["GPU_TARGETS"] = gfx
    options |= {f"{engine.variable}_DATATYPE": "" for engine in view.engines.values() if engine.variable}
    for op in dict.fromkeys(cell.op for cell in cells):
        options |= view.engines[op].variables({})
    return options | _lists(view, cells)


def _lists(view: CkView, cells: Sequence[Cell]) -> dict[str, str]:
    lists = {}
    for op, own in grouped(cells, lambda cell: cell.op).items():
        engine = view.engines[op]
        lists[f"{engine.variable}_DATATYPE"] = _union(coordinate(cell, "dtype") for cell in own)
        if engine.has_instances:
            lists[f"{engine.variable}_LAYOUT"] = _union(layout_of(engine, cell) for cell in own)
    return lists


def _needs(view: CkView, cells: Sequence[Cell]) -> dict[str, str]:
    lists = _lists(view, cells)
    needs: dict[str, str] = {}
    for cell in cells:
        for name, value in view.needs[cell].items():
            earlier = needs.setdefault(name, value)
            if name in lists:
                needs[name] = _union([earlier, value])
            elif earlier != value:
                raise InputError(
                    f"the notes need {name} to be both {earlier!r} and {value!r}; export fewer cells"
                )
    return needs


def _union(lists: Iterable[str]) -> str:
    return ";".join(dict.fromkeys(item for text in lists for item in text.split(";") if item))


def _checked(name: str) -> str:
    if not _VARIABLE.fullmatch(name):
        raise InputError(f"{name!r} cannot be the name of a CMake variable")
    return name


def _defines(options: Mapping[str, str]) -> list[str]:
    return [f"-D{_checked(name)}={shlex.quote(value)}" for name, value in options.items()]


def _command(start: str, words: Iterable[str]) -> str:
    return " \\\n    ".join([start, *words, '"$@"']) + "\n"
