"""The `kbrun` command. Only the module of the command in use is imported."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from kbrun.cli import commands
from kbrun.kb.diagnostics import InputError, Problem

BAD_INPUT = 2
INTERRUPTED = 130
YOUNG_OBJECTS = 200_000  # between garbage collections; start-up makes many, and keeps them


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
        command = import_module(f"{commands.__name__}.{modules[name]}").command
        app.command(name, short_help=command.__doc__)(command)  # wrapped, and not cut off
    return app


def tune_process() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # the system frees the memory sooner than a last collection
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it searches every package
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # work is shared out by process instead


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        tune_process()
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
    except OSError as error:  # such as a path that the system refuses, or a full disk
        problem = Problem(error.strerror or str(error), str(error.filename or ""))
        print(f"error: {problem}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:  # while the command was still loading; Typer ends it the same way
        sys.exit(INTERRUPTED)
