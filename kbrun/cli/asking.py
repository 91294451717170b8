"""What `kbrun why` and `kbrun why-not` share: everything but the question."""

import json
from collections.abc import Callable
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.cli.warnings import warn
from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import PLAIN, parse_quantity, quantity_in

At = Annotated[
    str | None, typer.Option(metavar="TIME", help='Ask about one moment: 1.42, or "1420 ms".')
]
Element = Annotated[str | None, typer.Option(metavar="NAME", help="Ask about one element: G3.")]
Output = Annotated[str | None, typer.Option(metavar="OST|OSB", help="The output to ask about.")]
Full = Annotated[bool, typer.Option("--full", help="Open every condition, down to the inputs.")]


def seconds(written: str) -> float:
    """A time as operators type it. A bare number is in seconds."""
    try:
        value, unit = parse_quantity(written.replace(",", "."))
        return value if unit == PLAIN else quantity_in(written.replace(",", "."), "s")
    except InputError:
        raise InputError(f"'{written}' is not a time", help="write 1.42 or 1420 ms") from None


def question_command(question: str, help: str) -> Callable[..., None]:
    """The command for a function of engine.questions."""

    def command(
        event: options.Event,
        kb: options.Kb,
        at: At = None,
        element: Element = None,
        output: Output = None,
        full: Full = False,
        map: options.Map = None,
        as_json: options.Json = False,
        settings: options.Set = None,
        encoding: options.Encoding = None,
        rate: options.Rate = None,
        frequency: options.Frequency = None,
        nominal: options.Nominal = None,
    ) -> None:
        from kbrun.engine import questions
        from kbrun.engine.history import History
        from kbrun.engine.knowledge import load

        time = None if at is None else seconds(at)
        knowledge = load(kb, options.settings_from(settings))
        record = options.reader(map, encoding, rate, frequency, nominal)(event)
        warn(record.notes)
        history = History(knowledge, record)
        answer = getattr(questions, question)(history, output, element, time)
        if as_json:
            print(json.dumps(answer.as_dict(history)))
        else:
            from kbrun.report.answers import show_answer
            from kbrun.report.terminal import console

            show_answer(console(), answer, history, full)

    command.__doc__ = help
    return command
