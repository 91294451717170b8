"""The rule model → the fast evaluator: one Python generator that reduces a frame to votes."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from kbrun.compiler.bridge import Bridge, Column, plausibility
from kbrun.compiler.schedule import Schedule
from kbrun.compiler.signals import VARIABLE, SignalWriter, compiled, unknown_of
from kbrun.compiler.votes import VoteWriter
from kbrun.kb import model
from kbrun.kb.diagnostics import InputError
from kbrun.kb.memory import Memory
from kbrun.kb.model import Elements, Expression, Input, RuleBase, Value

MAX_ELEMENTS = 1000

Row = Sequence[Any]
Scan = Generator[tuple[tuple[Any, ...], ...] | None, tuple[float, Row], None]
Consult = Callable[[int, tuple[bool | None, ...]], int]


class Program:
    """With `by_network`, rules are put to Experta, and no signal, memory or vote is skipped.

    `watched` expressions are computed too, and handed to a callback on every frame.
    """

    def __init__(
        self,
        base: RuleBase,
        elements: Elements,
        watched: Sequence[tuple[Expression, str | None]] = (),
        by_network: bool = False,
    ) -> None:
        if sum(map(len, elements.values())) > MAX_ELEMENTS:
            raise InputError(f"there are more elements than the limit of {MAX_ELEMENTS}")
        self.base, self.elements, self.by_network = base, elements, by_network
        self.targets = _targets(base, elements)  # element: its kind
        self._writer = writer = SignalWriter(elements, skips_idle=not by_network)
        self._inputs = self._write_signals(needed_names(base, (node for node, _ in watched)))
        self.columns = list(self._inputs.values())
        self._compiled = cache(compiled)

        shown = "".join(f"{writer.atom(node, element)}, " for node, element in watched)
        voting = VoteWriter(base, writer, self._inputs, by_network)
        votes = [voting.fields(name, kind) for name, kind in self.targets.items()]
        self.groups, self.tree_variables = voting.groups, voting.tree_variables
        self._schedule = Schedule(writer, writer.lines if by_network else [shown, *voting.always])
        self.source = self._function(voting, votes, shown)
        exec(compiled(self.source, "exec"), writer.namespace)

    def start(
        self, consult: Consult | None = None, watch: Callable[[Row], object] | None = None
    ) -> tuple[Scan, list[Memory]]:
        """A fresh evaluator. Send it (time, row); it gives the votes, or None if unchanged."""
        memories = [make() for make in self._writer.memories]
        scan: Scan = self._writer.namespace["scan"](
            memories, Bridge(self.columns).fill, consult, watch
        )
        next(scan)
        return scan, memories

    def variables_of(self, scan: Scan) -> dict[str, Any]:
        """An evaluator's variables, less those that may be left from an earlier frame."""
        variables = dict(scan.gi_frame.f_locals)  # type: ignore[attr-defined]
        for variable in self._schedule.on_demand:
            variables.pop(variable, None)
        return variables

    def probe(self, node: Expression, element: str | None, variables: dict[str, Any]) -> Value:
        """The value of any part of a rule on some frame. Signals it skipped join `variables`."""
        code, namespace = self._writer.value(node, element), self._writer.namespace
        try:
            for line in self._schedule.missing(code, variables).values():
                exec(self._compiled(line, "exec"), namespace, variables)
            value: Value = eval(self._compiled(code, "eval"), namespace, variables)
        except (ArithmeticError, ValueError) as error:
            raise InputError(f"this is too large to compute: {error}", node.span) from None
        return value

    def memory_number(self, node: Expression, element: str | None) -> int | None:
        return self._writer.memory_of.get(self._writer.value(node, element))

    def unknown_channels(self, variables: Mapping[str, Any]) -> list[str]:
        pairs = ((column, variables[variable]) for variable, column in self._inputs.items())
        return [column.channel for column, value in pairs if value is None or value != value]

    def _write_signals(self, needed: set[str]) -> dict[str, Column]:
        """Gives the inputs, by their variables."""
        settings, inputs = self.base.settings, {}
        for name, defined in self.base.names.items():
            for element in self.elements.get(defined.per, ()) if defined.per else (None,):
                key = (name, element) if (name, element) in settings else (name, None)
                if key in settings:
                    self._writer.fix(name, element, settings[key])
                elif name not in needed:
                    continue
                elif isinstance(defined, Input):
                    column = Column(defined, element, unknown_of(defined.type))
                    inputs[self._writer.declare(name, element)] = column
                else:
                    self._writer.define(defined, element)
        return inputs

    def _function(self, voting: VoteWriter, votes: list[list[str]], shown: str) -> str:
        row = f"[{', '.join(self._inputs)}]"
        distinct = dict.fromkeys(field for fields in votes for field in fields)
        by_element = "".join(f"({', '.join(fields)}), " for fields in votes)
        body = [
            "time, row = yield changed",
            f"{row} = row",
            "try:",
            f"    complete = {plausibility(self._inputs)}",
            "except TypeError:",
            "    complete = False",
            "if complete:",
            "    good_time = time",
            "    good_row = row",
            "else:",
            f"    {row} = fill(time, row, good_time, good_row)",
            *self._schedule.frame_lines(),
            *voting.lines(self._schedule),
            *([f"if watch: watch(({shown}))"] if shown else []),
            f"votes = ({', '.join(distinct)},)",
            f"if votes == last and {not self.by_network}: changed = None",
            f"else: last = votes; changed = ({by_element})",
        ]
        memories = ", ".join(f"m{number}" for number in range(len(self._writer.memories)))
        loop = "".join(f"        {line}\n" for line in body)
        # Python reaches the first 256 variables that it meets the fastest.
        each_frame = " ".join(line for line in body if not line.startswith(" "))
        busiest = [name for name, _ in Counter(VARIABLE.findall(each_frame)).most_common()]
        starting = ["time", "new", "complete", "last", "changed", "good_row", "good_time"]
        starting += [*voting.flags, *busiest]
        carried = self._writer.carried
        return (
            "def scan(memories, fill, consult, watch):\n"
            f"    {' = '.join(starting)} = None\n"
            f"    [{', '.join(carried)}] = {list(carried.values())}\n"
            f"    [{memories}] = memories\n"
            f"    while True:\n{loop}"
        )


def needed_names(base: RuleBase, watched: Iterable[Expression] = ()) -> set[str]:
    return base.needed | base.behind(set().union(*map(model.names_in, watched)))


def _targets(base: RuleBase, elements: Elements) -> dict[str, str | None]:
    kinds = {rule.per for rule in base.rules_of(model.OPERATOR) if rule.per or not rule.veto}
    kinds |= {base.tree_target} if base.trees else set()
    targets: dict[str, str | None] = {
        name: kind for kind, names in elements.items() if kind in kinds for name in names
    }
    return targets | {model.SYSTEM: None} if None in kinds or not targets else targets
