"""`init`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from ck_matrix.cli.options import PATH, given_root
from ck_matrix.text import count

__all__ = ["init"]


class _WithRunnerArguments(click.Command):
    """What follows `--` is for the test runner, and is not taken for FOLDER."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_suite = any(word.startswith(("--pytest", "--gtest")) for word in args)
        end = args.index("--") if has_suite and "--" in args else len(args)
        ctx.meta["runner_arguments"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@click.command(cls=_WithRunnerArguments)
@click.argument("folder", type=PATH, required=False)
@click.option("--pytest", "tests", type=PATH, multiple=True, help="Start from the pytest suite at this path.")
@click.option("--gtest", "programs", type=PATH, multiple=True, help="Start from this GoogleTest program.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
def init(folder: Path | None, tests: tuple[Path, ...], programs: tuple[Path, ...], force: bool) -> None:
    """Start a root in FOLDER, or else in the current one.

    With --pytest or --gtest it is made from that suite, and what follows `--` is given to the test runner.
    Otherwise it is a small starter, with a noxfile.
    """
    folder = folder or given_root(None) or Path()
    if tests and programs:
        raise click.UsageError("give --pytest or --gtest; a second back end can be added to the matrix later")
    if tests or programs:
        _from_suite(folder, "pytest" if tests else "gtest", tests or programs, force)
    else:
        from ck_matrix.api.starting import init_root

        for name in init_root(folder, force=force):
            click.echo(f"Wrote {folder / name}", err=True)
    where = [] if folder == Path() else ["--root", str(folder)]
    click.echo(f"Try it: {shlex.join(['ck-matrix', *where, 'daily'])}", err=True)


def _from_suite(folder: Path, driver: str, paths: tuple[Path, ...], force: bool) -> None:
    from ck_matrix.api.suites import init_from_suite

    arguments = click.get_current_context().meta["runner_arguments"]
    matrix = init_from_suite(folder, driver, paths, arguments=arguments, force=force)
    amounts = f"{count(len(matrix.cases(driver)), 'case')} of {count(len(matrix.ops), 'op')}"
    click.echo(f"Wrote {folder / 'matrix'}, with {amounts}, and {folder / matrix.page.output}", err=True)
    for axis in matrix.axes.values():
        click.echo(
            f"  axis {axis.name}{' (the device)' * axis.is_device}: {', '.join(axis.values)}", err=True
        )
