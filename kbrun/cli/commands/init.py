"""`kbrun init`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Where the knowledge base goes.")],
    shipped: Annotated[
        str, typer.Option("--from", metavar="NAME", help="The shipped one to start from.")
    ] = "line",
) -> None:
    """Start a knowledge base of your own, with its rules, tests and a channel map."""
    from kbrun.compiler.starter import start_from

    *others, manifest = start_from(shipped, folder)
    for path in (manifest, *others):
        print(f"wrote {path}")
    print(f"\nThe comments in {manifest} say what to change.")
