"""Options that several commands share."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ck_matrix.api.project import Project

__all__ = [
    "DATE",
    "DURATION",
    "PATH",
    "backend_option",
    "config_option",
    "emit",
    "filters",
    "format_option",
    "given_root",
    "open_project",
    "pairs",
    "pass_project",
    "root_option",
    "stack",
]

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path)
DATE = click.DateTime(["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"])

_AXES_WITH_FLAGS = ("dtype", "layout", "gfx")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class _Duration(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).lower().replace(" ", "").replace("min", "m")
        if not re.fullmatch(r"(\d+(\.\d+)?[dhms])+|\d+(\.\d+)?", text):
            self.fail(f"{value!r} is not a duration such as 90, 45m or 1h30m", param, ctx)
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([\d.]+)([dhms]?)", text))


DURATION = _Duration()


def stack(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(
        lambda inner, decorate: decorate(inner), reversed(decorators), command
    )


def pairs(texts: tuple[str, ...], flag: str) -> list[tuple[str, str]]:
    for text in texts:
        if "=" not in text:
            raise click.BadParameter(f"{text!r} is not NAME=VALUE", param_hint=flag)
    return [(name.strip(), value) for name, _, value in (text.partition("=") for text in texts)]


def format_option(*formats: str) -> Decorator:
    """The first is the default."""
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", "format_", type=choice, default=formats[0], show_default=True)


def emit(text: str, out: Path | None) -> None:
    from ck_matrix.files import write_atomically

    text = text.rstrip("\n") + "\n"
    if out is None or str(out) == "-":
        click.echo(text, nl=False)
    else:
        write_atomically(out, text)


backend_option = click.option("--backend", help="What builds and runs; the matrix's default unless given.")
config_option = click.option("--config", type=PATH, help="A CK config file, whose lists replace the spaces'.")
root_option = click.option("--root", type=PATH, help="The folder that holds matrix/ and sampling/.")


def given_root(root: Path | None) -> Path | None:
    """`--root` counts after the command too, which is the only place that nox can put it."""
    return root or click.get_current_context().find_root().params.get("root")


def open_project(root: Path | None) -> Project:
    from ck_matrix.api.project import Project

    project = Project.open(given_root(root))
    if project.is_bundled:
        click.echo("There is no matrix/ here or above, so the bundled matrix is used.", err=True)
    return project


def pass_project(command: Command) -> Command:
    """Adds `--root`; the command gets the `Project` as its first argument."""

    @root_option
    @functools.wraps(command)
    def with_project(*arguments: Any, root: Path | None, **options: Any) -> Any:
        return command(open_project(root), *arguments, **options)

    return with_project


def filters(command: Command) -> Command:
    """Adds the filters; the command gets them as `where`, for `Matrix.selector`."""

    @functools.wraps(command)
    def with_where(*arguments: Any, where: tuple[str, ...], **options: Any) -> Any:
        flagged = [(key, text) for key in ("op", *_AXES_WITH_FLAGS) for text in options.pop(key)]
        chosen: dict[str, list[str]] = {}
        for key, text in flagged + pairs(where, "--where"):
            chosen.setdefault(key, []).extend(word for word in re.split("[,;]", text) if word.strip())
        return command(*arguments, where=chosen, **options)

    return stack(
        click.option(
            "--op",
            multiple=True,
            help="Only these ops. A filter may be repeated, or list values with commas.",
        ),
        *(
            click.option(f"--{axis}", multiple=True, help=f"Short for --where {axis}=...")
            for axis in _AXES_WITH_FLAGS
        ),
        click.option(
            "--where", multiple=True, metavar="NAME=VALUE", help="Only this value of an axis or a parameter."
        ),
    )(with_where)
