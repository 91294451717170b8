"""`kbrun check`."""

import json
import sys
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.kb.diagnostics import InputError


def command(
    targets: options.Targets,
    rate: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=100_000,
            metavar="N",
            help="Frames per second, for timers. [default: of the fastest test, or 120]",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find mistakes in rules: dead, vetoed, subsumed and contradicting rules, and gaps."""
    from kbrun.compiler.check import review
    from kbrun.compiler.targets import compile_each
    from kbrun.report.findings import review_as_dict, show_review
    from kbrun.report.terminal import console

    status = 0
    for name, base, whole in compile_each(targets):
        try:
            if isinstance(base, InputError):
                raise base
            result = review(base, whole, rate)
        except InputError as error:
            status = 2
            print(f"error: {error}", file=sys.stderr)
            if as_json:
                print(json.dumps({"kb": name, "error": str(error)}))
            continue
        status = max(status, int(bool(result.findings)))
        if as_json:
            print(json.dumps(review_as_dict(name, result)))
        else:
            show_review(console(), name, result)
    raise typer.Exit(status)
