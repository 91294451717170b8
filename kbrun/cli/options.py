"""Options that several commands share, so that they read the same everywhere."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kbrun.kb.diagnostics import InputError

if TYPE_CHECKING:
    from kbrun.records.record import Record


def _engine(name: str) -> str:
    from kbrun.engine.knowledge import check_engine

    check_engine(name)
    return name


def ending_in(*suffixes: str) -> Callable[[Path | None], Path | None]:
    """A check of a file to write, so that a slip cannot put a page in the place of data."""

    def check(path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"its name must end in {suffixes[0]}", str(path))
        return path

    return check


def for_workers(context: typer.Context, given: Any) -> Any:
    """A path, or several, in full where a cluster must find them from another folder."""
    if not (given and context.params.get("cluster")):
        return given
    return given.absolute() if isinstance(given, Path) else [Path(one).absolute() for one in given]


def _expanded(patterns: list[Path]) -> list[Path]:
    from kbrun.kb.files import matching

    return [path for pattern in patterns for path in matching(pattern)]


Event = Annotated[
    list[Path],
    typer.Argument(
        callback=_expanded, help="An event table or COMTRADE record; or several of one event."
    ),
]
Kb = Annotated[
    str,
    typer.Option("--kb", metavar="KB", help="ieee39, smib, line, …, a folder, or a rule file."),
]
Targets = Annotated[
    list[str],
    typer.Argument(metavar="FILE|KB", help="Rule files, knowledge bases, or folders of them."),
]
Libraries = Annotated[
    list[Path], typer.Argument(callback=for_workers, help="Folders of events with a labels.csv.")
]
Map = Annotated[
    Path | None, typer.Option("--map", metavar="FILE", callback=for_workers, help="A channel map.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help='Try a setting: "limit=120 deg".'),
]
Engine = Annotated[
    str,
    typer.Option(
        metavar="fast|experta", callback=_engine, help="'experta' puts every frame to Experta."
    ),
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file's code page, such as cp1251.")
]
Rate = Annotated[
    str | None, typer.Option(metavar="N", help="Frames per second, where a table lost them.")
]
Frequency = Annotated[
    str | None, typer.Option(metavar="QUANTITY", help='The nominal frequency: "50 Hz".')
]
Nominal = Annotated[
    str | None, typer.Option(metavar="QUANTITY", help='The line-to-line voltage: "110 kV".')
]
Candidate = Annotated[
    Path | None,
    typer.Option("--output", metavar="FOLDER", help="The candidate; FILE.kbr for the tree alone."),
]
Replace = Annotated[bool, typer.Option("--replace", help="Write over an earlier candidate.")]
Unstable = Annotated[
    list[str] | None, typer.Option("--unstable", metavar="CLASS", help="The class that trips.")
]
Report = Annotated[
    Path | None,
    typer.Option(
        "--report",
        metavar="FILE.html",
        callback=ending_in(".html", ".htm"),
        help="Write a page with charts.",
    ),
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use. [default: all]")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", is_eager=True, help="A Dask scheduler to use.")
]


def reader(
    map: Path | None,
    encoding: str | None,
    rate: str | None,
    frequency: str | None,
    nominal: str | None,
) -> "partial[Record]":
    """`read` with the record options. A wrong one is refused here, and not for every event."""
    from kbrun.records.reader import option_in, read

    option_in(rate, "Hz", "--rate")
    option_in(frequency, "Hz", "--frequency")
    option_in(nominal, "kV", "--nominal")
    if map:
        from kbrun.records.channel_map import load_map

        load_map(map)
    return partial(
        read, map=map, encoding=encoding, rate=rate, frequency=frequency, nominal=nominal
    )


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
            raise InputError(f"'{text}' has no unit")
        return value and quantity_in(text, unit)
    except InputError as error:
        raise InputError(error.problems[0].message, option, f"write a number and {unit}") from None
