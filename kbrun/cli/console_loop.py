"""The console's prompt: read a line, carry it out, and go on whatever happens."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import typer
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from rich.console import Console
from rich.table import Table

from kbrun.cli.console_commands import COMMANDS
from kbrun.cli.desk import Desk
from kbrun.compiler.sources import shipped_names
from kbrun.engine.typed import inputs_of
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import OUTPUTS
from kbrun.report.listings import settings_of
from kbrun.report.terminal import console, plain

LEAVING = ("quit", "exit", "q")
NAMES = (*COMMANDS, "help", "quit")
TAKE_FILES = ("open", "journal", "kb", "report")

_LINE = re.compile(r"(why[\s_-]*not\b|\S*)\s*(.*)", re.IGNORECASE | re.DOTALL)


def _split(line: str) -> tuple[str, str]:
    """The command and the rest. "Why not G3?" is `why-not G3`."""
    match = _LINE.fullmatch(line.strip().rstrip("?") or "help")
    assert match is not None
    return re.sub(r"^why[\s_-]*not$", "why-not", match[1].lower()), match[2].strip()


def _check(name: str) -> None:
    if name not in NAMES:
        hint = did_you_mean(name, NAMES) or "'help' lists the commands"
        raise InputError(f"there is no command '{name}'", help=hint)


def _help(out: Console, name: str) -> None:
    if name:
        _check(name)
    rows = {name: (one.arguments, one.help) for name, one in COMMANDS.items()}
    rows |= {"help": ("[COMMAND]", "This list"), "quit": ("", "Leave; so does Ctrl-D")}
    table = Table.grid(padding=(0, 2))
    for command in [name] if name else rows:
        arguments, help = rows[command]
        table.add_row(plain(f"{command} {arguments}"), plain(help))
    out.print(table)


def _choices(desk: Desk, name: str) -> Iterable[str]:
    """The words that may follow a command."""
    if name in ("help", "kb", "at"):
        return {"help": NAMES, "kb": shipped_names(), "at": ("start", "end", "all")}[name]
    if desk.loaded is None:
        return ()
    base, history = desk.loaded.base, desk.opened
    elements = list(history.program.targets) if history else []
    match name:
        case "why" | "why-not":
            return [*OUTPUTS, *elements, "at", "full"]
        case "element":
            return [*elements, "all"]
        case "rules":
            return [*base.trees, *(rule.name for rule in base.rules)]
        case "set":
            return settings_of(desk.loaded)
        case "measure" | "ramp":
            return inputs_of(desk.loaded)
        case "plot" | "signals":
            recorded = [*history.record.channels, *history.record.status] if history else []
            return [*base.names, *(recorded if name == "plot" else ())]
    return ()


class Completions(Completer):
    def __init__(self, desk: Desk) -> None:
        self.desk = desk

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor.lstrip()
        word = typed.rpartition(" ")[2]
        name = _split(typed)[0] if " " in typed else None
        if name in TAKE_FILES:
            yield from PathCompleter(expanduser=True).get_completions(Document(word), event)
        for choice in sorted(set(NAMES if name is None else _choices(self.desk, name))):
            for stem in dict.fromkeys((word, word.rpartition(".")[2])):  # as in "G1.ang"
                if choice.casefold().startswith(stem.casefold()) and name not in ("open", "report"):
                    yield Completion(choice, -len(stem))


def _prompt(desk: Desk) -> str:
    where = [desk.element, None if desk.now is None else f"{desk.now:.3f} s"]
    return " ".join(filter(None, ["kbrun", *where])) + "> "


def _history() -> History:
    path = Path(typer.get_app_dir("kbrun")) / "console-history"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError:  # a read-only home must not keep the operator out
        return InMemoryHistory()
    return FileHistory(path)


def _typed_lines(desk: Desk, out: Console) -> Iterator[str]:
    session: PromptSession[str] = PromptSession(
        history=_history(),
        completer=Completions(desk),
        complete_while_typing=False,
        reserve_space_for_menu=4,
    )
    out.print("Type 'help' for the commands. Tab completes, and Ctrl-D leaves.")
    while True:
        try:
            yield from session.prompt(_prompt(desk)).splitlines()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _piped_lines(desk: Desk, out: Console) -> Iterator[str]:
    """Echoed, so that the output reads as a session."""
    for line in sys.stdin:
        out.print(plain(_prompt(desk) + line.strip().lstrip("\ufeff"), "bold"))
        yield line.lstrip("\ufeff")


def converse(desk: Desk, out: Console) -> None:
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    for line in (_typed_lines if interactive else _piped_lines)(desk, out):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, rest = _split(line)
        if name in LEAVING:
            return
        try:
            _check(name)
            if name == "help":
                _help(out, _split(rest)[0] if rest else "")
            else:
                COMMANDS[name].run(desk, out, rest)
        except KeyboardInterrupt:
            out.print("Stopped.")
        except BrokenPipeError:
            raise
        except InputError as error:
            _complain(str(error))
        except Exception as error:  # such as a path that the system refuses
            _complain(f"{name} failed: {type(error).__name__}: {error}")


def _complain(message: str) -> None:
    console(stderr=True).print(plain(f"error: {message}"))
