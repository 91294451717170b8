"""`kbrun fmt`."""

import sys
from typing import Annotated

import typer

from kbrun.kb.diagnostics import InputError


def command(
    names: Annotated[
        list[str], typer.Argument(metavar="FILE|FOLDER", help="Rule files, or folders of them.")
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing; exit 1 if a file would change.")
    ] = False,
) -> None:
    """Lay out rule files in one style. Comments and meaning stay."""
    from kbrun.compiler.layout import format_file
    from kbrun.compiler.targets import rule_files
    from kbrun.kb.files import matching
    from kbrun.report.terminal import counted

    found = (path for name in names for path in matching(name))
    paths = [one for path in found for one in (rule_files(path) if path.is_dir() else [path])]
    verb, changed, failed = "would change" if check else "changed", 0, 0
    for path in paths:
        try:
            if format_file(path, write=not check):
                changed += 1
                print(f"{verb} {path}")
        except InputError as error:
            failed += 1
            print(f"error: {error}", file=sys.stderr)
    print(f"{changed} of {counted(len(paths) - failed, 'file')} {verb}.")
    raise typer.Exit(2 if failed else int(check and changed > 0))
