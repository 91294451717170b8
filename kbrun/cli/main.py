"""The `kbrun` command. Only the module of the command in use is imported."""

import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from kbrun.cli import commands
from kbrun.kb.diagnostics import InputError

BAD_INPUT = 2


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kbrun {version('kbrun')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Decide whether a power swing is blocked (OSB) or split (OST), and say why."""


def _application(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        callback=_options,
    )
    modules = {
        module.name.rstrip("_").replace("_", "-"): module.name
        for module in pkgutil.iter_modules(commands.__path__)
    }
    for name in arguments[:1] if arguments and arguments[0] in modules else modules:
        app.command(name)(import_module(f"{commands.__name__}.{modules[name]}").command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a legacy console lacks some letters
    try:
        _application(arguments)(args=list(arguments), prog_name="kbrun")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
