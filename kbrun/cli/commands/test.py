"""`kbrun test`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import options


def command(
    targets: options.Targets,
    engine: options.Engine = "fast",
    junit: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.xml", callback=options.ending_in(".xml"), help="Write JUnit XML, for CI."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run the tests in rule files, and name the rules that no test fires."""
    from kbrun.compiler.targets import compile_each
    from kbrun.engine.timelines import run_suite
    from kbrun.kb.files import write_text
    from kbrun.report import timelines as view
    from kbrun.report.terminal import console

    suites = [run_suite(target.name, target.base, engine) for target in compile_each(targets)]
    if junit:
        write_text(junit, view.junit(suites))
    for suite in suites:
        if suite.error:
            print(f"error: {suite.error}", file=sys.stderr)
        if as_json:
            print(json.dumps(view.suite_as_dict(suite)))
        elif not suite.error:
            view.show_suite(console(), suite)
    raise typer.Exit(max(2 if suite.error else int(bool(suite.failed)) for suite in suites))
