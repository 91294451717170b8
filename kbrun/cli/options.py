"""Options that several commands share, so that they read the same everywhere."""

from pathlib import Path
from typing import Annotated

import typer

from kbrun.kb.diagnostics import InputError

Kb = Annotated[
    str,
    typer.Option("--kb", metavar="KB", help="ieee39, smib, line, …, a folder, or a rule file."),
]
Targets = Annotated[
    list[str],
    typer.Argument(metavar="FILE|KB...", help="Rule files, knowledge bases, or folders of them."),
]
Map = Annotated[Path | None, typer.Option("--map", metavar="FILE", help="A channel map.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help='Try a setting: "limit=120 deg".'),
]
Engine = Annotated[
    str, typer.Option(metavar="fast|experta", help="'experta' puts every frame to Experta.")
]
Encoding = Annotated[str | None, typer.Option(help="The record's code page, such as cp1251.")]
Rate = Annotated[str | None, typer.Option(help="Frames per second, where a table lost them.")]
Frequency = Annotated[str | None, typer.Option(help='The nominal frequency: "50 Hz".')]
Nominal = Annotated[str | None, typer.Option(help='The line-to-line voltage: "110 kV".')]
Candidate = Annotated[
    Path | None,
    typer.Option("--output", metavar="FOLDER", help="The candidate; FILE.kbr for the tree alone."),
]
Replace = Annotated[bool, typer.Option("--replace", help="Write over an earlier candidate.")]
Unstable = Annotated[
    list[str] | None, typer.Option("--unstable", metavar="CLASS", help="The class that trips.")
]
Report = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Write a page with charts.")
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Cores to use. [default: all]")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use.")]


def settings_from(assignments: list[str] | None) -> dict[str, str]:
    settings = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' has no value", "--set", 'write "NAME=120 deg"')
        settings[name.strip()] = value.strip()
    return settings


def quantity_from(text: str, unit: str, option: str) -> float:
    from kbrun.kb.units import PLAIN, parse_quantity, quantity_in

    if not text:
        return 0.0
    try:
        value, given = parse_quantity(text)
        if value and given == PLAIN:  # 2 could be 2 % or 200 %, 40 ms or 40 s
            raise InputError(f"'{text}' has no unit", help=f"such as {unit}")
        return value and quantity_in(text, unit)
    except InputError as error:
        raise InputError(error.problems[0].message, option, error.problems[0].help) from None
