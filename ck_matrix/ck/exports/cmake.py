"""Shell scripts that have CK's CMake build the matrix, or exactly a plan."""

from __future__ import annotations

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ck_matrix.ck.config import top_level_values
from ck_matrix.ck.exports.selection import CkSelection, as_json, read_exported_json
from ck_matrix.ck.instance import Instance, coordinate, covering_config, layout_of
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
    selection = CkSelection.of(request)
    cells_by_gfx = defaultdict(list)
    for cell in selection.cells():
        cells_by_gfx[coordinate(cell, "gfx")].append(cell)

    script = [_HEAD]
    for gfx, cells in sorted(cells_by_gfx.items()):
        options = _base_options(selection, gfx, cells)
        lists = _list_options(selection, cells)
        # A note's list is joined with the cells' values. Any other option it simply sets.
        for name, needed in _needed_options(selection, cells).items():
            options[name] = _union([needed, lists[name]]) if name in lists else needed
        script.append(_command(f'cmake -G Ninja -S "$CK_ROOT" -B build-{gfx}', _defines(options)))
    return "\n".join(script)


def ninja_builds(request: ExportRequest) -> dict[str, str]:
    """`build.sh`, and for each configure a config that covers its instances and the list of their names."""
    selection = CkSelection.of(request)
    extras = top_level_values(request.needed_plan().config)
    # A config holds one value of `k_block_per_cu` and its like, so each such value is configured separately.
    configures: dict[object, list[tuple[Cell, Instance]]] = defaultdict(list)
    for cell, instance in selection.instances():
        configures[instance.gfx, instance.engine.id, instance.unnamed_params].append((cell, instance))

    files: dict[str, str] = {}
    commands, config_variables = [], set()
    folder_uses: Counter[str] = Counter()
    for members in configures.values():
        cells, instances = zip(*members, strict=True)
        gfx, engine = instances[0].gfx, instances[0].engine
        folder = f"{gfx}/{engine.id}"
        folder_uses[folder] += 1
        if folder_uses[folder] > 1:
            folder += f"-{folder_uses[folder]}"
        files[f"{folder}/config.json"] = as_json(covering_config(instances, extras))
        files[f"{folder}/targets.txt"] = "".join(f"{instance.name}\n" for instance in instances)

        # The lists come last: a note may ask for more dtypes than the plan has.
        distinct_cells = sorted(set(cells))
        options = _base_options(selection, gfx, distinct_cells)
        options |= _needed_options(selection, distinct_cells)
        options |= _list_options(selection, distinct_cells)
        variable = _checked_variable(f"{engine.variable}_CONFIG_FILE")
        config_variables.add(variable)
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


def _base_options(selection: CkSelection, gfx: str, cells: Sequence[Cell]) -> dict[str, str]:
    options = {}
    for name, value in selection.settings["cmake"]["options"].items():
        options[name] = spell(value)
    options["GPU_TARGETS"] = gfx
    # An op that is left on configures its whole default space. An empty list of dtypes switches it off.
    for engine in selection.engines.values():
        if engine.variable:
            options[f"{engine.variable}_DATATYPE"] = ""
    for cell in cells:
        options |= selection.engines[cell.op].variables({})
    return options | _list_options(selection, cells)


def _list_options(selection: CkSelection, cells: Sequence[Cell]) -> dict[str, str]:
    """Each op's lists of dtypes and layouts, with just the values that the cells have."""
    lists = defaultdict(list)
    for cell in cells:
        engine = selection.engines[cell.op]
        lists[f"{engine.variable}_DATATYPE"].append(coordinate(cell, "dtype"))
        if engine.has_instances:
            lists[f"{engine.variable}_LAYOUT"].append(layout_of(engine, cell))
    return {name: _union(values) for name, values in lists.items()}


def _needed_options(selection: CkSelection, cells: Sequence[Cell]) -> dict[str, str]:
    """What the cells' notes ask for. Two notes may both add to a list, but must agree on anything else."""
    lists = _list_options(selection, cells)
    needs: dict[str, str] = {}
    for cell in cells:
        for name, value in selection.needs[cell].items():
            earlier = needs.setdefault(name, value)
            if name in lists:
                needs[name] = _union([earlier, value])
            elif earlier != value:
                raise InputError(
                    f"the notes need {name} to be both {earlier!r} and {value!r}; export fewer cells"
                )
    return needs


def _union(cmake_lists: Iterable[str]) -> str:
    items = ";".join(cmake_lists).split(";")
    return ";".join(dict.fromkeys(filter(None, items)))


def _checked_variable(name: str) -> str:
    if not _VARIABLE.fullmatch(name):
        raise InputError(f"{name!r} cannot be the name of a CMake variable")
    return name


def _defines(options: Mapping[str, str]) -> list[str]:
    return [f"-D{_checked_variable(name)}={shlex.quote(value)}" for name, value in options.items()]


def _command(start: str, words: Iterable[str]) -> str:
    return " \\\n    ".join([start, *words, '"$@"']) + "\n"
