"""A loaded knowledge base: what `kbrun.load` gives."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from kbrun.compiler.program import Program, Row
from kbrun.compiler.settings import Settings, with_settings
from kbrun.compiler.sources import compile_path, locate
from kbrun.compiler.typecheck import split_name
from kbrun.engine.binding import channel_name, find_elements, frames, mentioned_elements
from kbrun.engine.result import Result, State
from kbrun.engine.scanner import Scanner
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import Elements, Name, RuleBase, Value
from kbrun.records.record import Channel, Record

ENGINES = ("fast", "experta")


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(f"there is no engine '{engine}'", help=f"choose {' or '.join(ENGINES)}")


class KnowledgeBase:
    def __init__(self, path: Path, base: RuleBase, settings: Settings | None = None) -> None:
        self.path = path
        self.name = path.resolve().name
        self.overrides = {name: str(value) for name, value in (settings or {}).items()}
        self.base = with_settings(base, self.overrides, "--set") if settings else base
        self._written = base
        self._programs: dict[object, Program] = {}

    @cached_property
    def hash(self) -> str:
        """Of the text of every file in it, and of any overridden settings."""
        parts = [file.text for file in self.base.files]
        parts += sorted(f"{name}={value}" for name, value in self.overrides.items())
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]

    @cached_property
    def mentioned_elements(self) -> Elements:
        return mentioned_elements(self.base)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process compiles the folder for itself, once."""
        return _load_in_worker, (self.path.resolve(), tuple(self.overrides.items()), self.hash)

    def with_settings(self, settings: Settings) -> "KnowledgeBase":
        return KnowledgeBase(self.path, self._written, {**self.overrides, **settings})

    def run(self, record: Record, engine: str = "fast") -> Result:
        """Replay a record."""
        scanner = Scanner(self.program(self.elements_in(record), engine))
        advance = scanner.advance
        try:
            for time, row in frames(scanner.program, record):
                advance(time, row)
        except InputError as error:
            placed = (replace(one, where=one.where or record.name) for one in error.problems)
            raise InputError.of(placed) from None
        return self.result(scanner, record.name)

    def replay(self, record: Record) -> Iterator[Scanner]:
        """The engine after each frame of a record."""
        scanner = Scanner(self.program(self.elements_in(record)))
        for time, row in frames(scanner.program, record):
            scanner.advance(time, row)
            yield scanner

    def start(self, engine: str = "fast") -> "Session":
        """Take frames one at a time."""
        return Session(self, engine)

    def signals(self, record: Record, names: Sequence[str] | None = None) -> Record:
        """Inputs, `let`s and facts on every frame, exactly as the rules see them.

        A name inside `each` gives a channel for each element; facts are 1, 0 or NaN.
        Without `names`, it gives every number and fact that a decision depends on.
        """
        elements = self.elements_in(record)
        if names is None:
            needed = [one for one in self.base.names.values() if one.name in self.base.needed]
            names = [
                one.name
                for one in needed
                if one.type.kind in ("number", "bool") and not one.type.constant
            ]
        watched = self._watched(names, elements)
        latest: list[Row] = []
        scanner = Scanner(self.program(elements, watched=tuple(names)), latest.append)
        kinds = {"phasor": np.complex128, "text": object}
        table = np.empty(
            len(record.time),
            [
                (f"f{i}", kinds.get(node.type.kind, float))
                for i, (node, _) in enumerate(watched.values())
            ],
        )
        for number, (time, row) in enumerate(frames(scanner.program, record) if watched else ()):
            scanner.advance(time, row)
            table[number] = latest[-1]  # a gap's empty frame may stand before it
            latest.clear()
        channels = {
            name: Channel(table[f"f{i}"], str(node.type.unit))
            for i, (name, (node, _)) in enumerate(watched.items())
        }
        return Record(record.name, record.time, channels, start=record.start)

    def elements_in(self, record: Record) -> Elements:
        return find_elements(self.base, record.channels, record.kinds)

    def program(
        self, elements: Elements, engine: str = "fast", watched: tuple[str, ...] = ()
    ) -> Program:
        check_engine(engine)
        key = (tuple(elements.items()), engine, watched)
        if key not in self._programs:
            present = {name for names in elements.values() for name in names}
            for name, element in self.base.settings:
                if element and element not in present:
                    hint = did_you_mean(element, present, cutoff=0)
                    raise InputError(
                        f"{element}.{name}: there is no element '{element}'", "--set", hint
                    )
            nodes = list(self._watched(watched, elements).values())
            self._programs[key] = Program(self.base, elements, nodes, engine == "experta")
        return self._programs[key]

    def result(self, scanner: Scanner, event: str = "") -> Result:
        decision, gaps = scanner.conclusion()
        outputs, changes = tuple(scanner.outputs), tuple(scanner.changes)
        return Result(event, decision, outputs, gaps, self.hash, self.overrides, changes)

    def _watched(
        self, names: Sequence[str], elements: Elements
    ) -> dict[str, tuple[Name, str | None]]:
        watched: dict[str, tuple[Name, str | None]] = {}
        for written in names:
            element, name = split_name(written, self.base.names)
            if name not in self.base.names:
                hint = did_you_mean(name, self.base.names, cutoff=0.3)
                raise InputError(f"there is no signal '{name}'", self.name, hint)
            defined = self.base.names[name]
            node = Name(name, defined.span, defined.type, element)
            if defined.per and not element:
                watched |= {f"{one}.{name}": (node, one) for one in elements[defined.per]}
            else:
                watched[written] = (node, element)
        return watched


def _not_started(values: Mapping[str, Any]) -> Row:
    raise KeyError


class Session:
    """Live frames. Where kb.toml lists no elements, the first frame's names give them."""

    def __init__(self, kb: KnowledgeBase, engine: str) -> None:
        self.kb, self._engine = kb, engine
        self.scanner = Scanner(kb.program(kb.mentioned_elements, engine))
        self._channels: list[tuple[str, Value]] | None = None  # and what absence means
        self._row: Callable[[Mapping[str, Any]], Row] = _not_started

    def step(self, time: float, values: Mapping[str, Any]) -> State:
        """Decide one frame. Values are in their inputs' units; an absent one is unknown."""
        row_of = self._row
        try:
            row = row_of(values)
        except KeyError:
            row = self._incomplete_row(values)
        return self.scanner.advance(time, row)

    def result(self, event: str = "") -> Result:
        """The decision on the frames so far."""
        return self.kb.result(self.scanner, event)

    def _incomplete_row(self, values: Mapping[str, Any]) -> Row:
        if self._channels is None and values:
            self._bind(values)
        if self._channels is None:
            return [None] * len(self.scanner.program.columns)
        return [values.get(name, absent) for name, absent in self._channels]

    def _bind(self, first: Mapping[str, Any]) -> None:
        program = self.kb.program(find_elements(self.kb.base, first), self._engine)
        if program is not self.scanner.program:
            earlier, self.scanner = self.scanner, Scanner(program)
            for gap in earlier.gaps[:1]:  # the frames so far were empty
                self.scanner.advance(gap.start, [None] * len(program.columns))
        names = [channel_name(column, first) for column in program.columns]
        # A default stands in for a channel that the stream lacks, never for a lost value.
        self._channels = [
            (name, None if name in first else column.input.default)
            for name, column in zip(names, program.columns, strict=True)
        ]
        if len(names) > 1:
            self._row = itemgetter(*names)


def load(kb: str | Path, settings: Settings | None = None) -> KnowledgeBase:
    """A shipped knowledge base by name, a folder with kb.toml, or a lone rule file."""
    path = locate(kb)
    return KnowledgeBase(path, compile_path(path), settings)


@lru_cache(maxsize=8)
def _load_in_worker(path: Path, settings: tuple[tuple[str, str], ...], hash: str) -> KnowledgeBase:
    kb = load(path, dict(settings))
    if kb.hash != hash:
        raise InputError("this knowledge base changed during the run", str(path), "run it again")
    return kb
