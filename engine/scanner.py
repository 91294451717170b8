"""Step through frames, live or recorded, and keep the outputs."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, isfinite

from kbrun.compiler.branches import NO_RULE
from kbrun.compiler.network import Network
from kbrun.compiler.program import Program, Row
from kbrun.compiler.votes import IN_FAULT
from kbrun.engine.merge import Verdict
from kbrun.engine.moment import Moment
from kbrun.engine.result import Change, Gap, Output, State
from kbrun.engine.tally import NOTHING, Tally, counter
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import NONE, OSB, OST, UNAVAILABLE, Rule

LONGEST_INTERVAL = 0.101  # seconds; frames further apart have a gap between them
LONGEST_GAP = 0.25  # seconds; a longer one could hide a slip


def _telling(gaps: list[Gap]) -> list[Gap]:
    """Those that are long, or still open. Gaps with only a glimpse between them count as one."""
    joined: list[tuple[Gap, float]] = []  # with the time for which each was blind
    latest: dict[str, int] = {}  # by element: its place in `joined`
    for gap in (gap for gap in gaps if gap.end != gap.start):
        blind = inf if gap.end is None else gap.end - gap.start
        if gap.element in latest:
            earlier, blind_before = joined[latest[gap.element]]
            if earlier.end is not None and gap.start - earlier.end <= LONGEST_INTERVAL:
                joined[latest[gap.element]] = (replace(earlier, end=gap.end), blind_before + blind)
                continue
        latest[gap.element] = len(joined)
        joined.append((gap, blind))
    return [gap for gap, blind in joined if blind > LONGEST_GAP]


class Scanner:
    """Runs one program over rows whose values stand in the order of `program.columns`."""

    def __init__(self, program: Program, watch: Callable[[Row], object] | None = None) -> None:
        self.program = program
        self.time = -inf
        self.state = State(UNAVAILABLE, unavailable=tuple(program.targets))
        self.changes: list[Change] = []
        self.outputs: list[Output] = []
        self.gaps: list[Gap] = []
        self._networks = [Network(group) for group in program.groups]
        self._scan, self._memories = program.start(self._consult, watch)
        self._count = counter(program)
        self._tally = NOTHING
        self._raised: dict[tuple[str, str], tuple[int, Rule]] = {}  # its place in `outputs`
        self._blind: dict[str, int] = {}  # its place in `gaps`
        self._starting: set[str] = set()
        self._moment: Moment | None = None
        self._is_leaping = False

    def advance(self, time: float, row: Row) -> State:
        interval = time - self.time
        if not (interval > 0.0 and interval <= LONGEST_INTERVAL):
            self._leap_to(time)
        self.time = time
        try:
            votes = self._scan.send((time, row))
        except (ArithmeticError, ValueError) as error:
            raise InputError(f"at {time:g} s a signal is too large to compute: {error}") from None
        except StopIteration:
            raise InputError("an earlier frame could not be computed", help="start again") from None
        if votes is not None:
            before, self._tally = self._tally, self._count(votes)
            if self._tally.lamps != before.lamps:
                self._show(before, is_first=before is NOTHING)
        return self.state

    def moment(self) -> Moment:
        """The latest frame, for questions and traces."""
        if self._moment is None or self._moment.time != self.time:
            self._moment = Moment(
                self.time,
                self.program,
                self._tally.votes,
                self._tally.verdicts,
                self.program.variables_of(self._scan),
                self._memories,
                [memory.mark for memory in self._memories],
            )
        return self._moment

    def raised_by(self, output: str, element: str) -> Rule | None:
        raised = self._raised.get((output, element))
        return raised[1] if raised else None

    def conclusion(self) -> tuple[str, tuple[Gap, ...]]:
        """The decision on all frames so far, and the gaps that bear on it."""
        gaps = _telling(self.gaps)
        if self._tally is NOTHING:
            gaps = [Gap(name, 0.0, None, "there are no frames") for name in self.program.targets]
        elif not self.outputs:
            gaps += [
                Gap(element, self.time, None, "the record ends while a fault is on")
                for element, votes in self._tally.votes.items()
                if IN_FAULT in votes
            ]
        in_doubt = {gap.element for gap in gaps}
        if any(output.output == OST for output in self.outputs):
            return OST, tuple(gaps)
        if any(output.element not in in_doubt for output in self.outputs):
            return OSB, tuple(gaps)
        return UNAVAILABLE if gaps else NONE, tuple(gaps)

    def reset_outputs(self) -> None:
        """Release latched trips and forget the event. Timers and signals run on."""
        for kept in (self.changes, self.outputs, self.gaps, self._raised, self._blind):
            kept.clear()
        if self._tally is not NOTHING:
            self._show(NOTHING, is_first=False)

    def open_gaps(self) -> list[Gap]:
        return [self.gaps[place] for place in self._blind.values()]

    def forget_past(self) -> None:
        """Keep only the outputs and gaps that are still on, for a stream that never ends."""
        self.outputs[:] = [self.outputs[place] for place, _ in self._raised.values()]
        self._raised = {key: (n, rule) for n, (key, (_, rule)) in enumerate(self._raised.items())}
        self.gaps[:] = self.open_gaps()
        self._blind = {element: place for place, element in enumerate(self._blind)}

    def _consult(self, group: int, truths: tuple[bool | None, ...]) -> int:
        return self._networks[group].first_to_fire(truths)

    def _leap_to(self, time: float) -> None:
        if not isfinite(time) or time <= self.time:
            raise InputError(f"time must rise, but {time} s follows {self.time} s")
        if self._tally is NOTHING or self._is_leaping:
            return
        # Empty frames, so that no timer or rate runs across the gap: one at once, and one
        # where each longer hold ends.
        start, columns = self.time, self.program.columns
        first = min(start + LONGEST_INTERVAL - 1e-4, (start + time) / 2 + 0.04)
        ends = {start + column.input.hold + 1e-4 for column in columns}
        self._is_leaping = True
        try:
            for empty in (first, *sorted(end for end in ends if first < end < time)):
                self.advance(empty, [None] * len(columns))
        finally:
            self._is_leaping = False

    def _show(self, before: Tally, is_first: bool) -> None:
        """Update the outputs and gaps of the elements whose lamps differ from `before`."""
        self._moment, changes = None, len(self.changes)
        is_new = before is NOTHING
        for element, verdict in self._tally.verdicts.items():
            if before is NOTHING or verdict.lamps != before.verdicts[element].lamps:
                self._update_outputs(element, verdict)
                if verdict.blind != (element in self._blind):
                    self._toggle_gap(element, is_first)
                    is_new = True
        if is_new or len(self.changes) > changes:
            self.state = self._state()

    def _state(self) -> State:
        ost, osb, blind = [], [], []
        for element in self.program.targets:
            if (OST, element) in self._raised:
                ost.append(element)
            if (OSB, element) in self._raised:
                osb.append(element)
            if element in self._blind:
                blind.append(element)
        decision = OST if ost else OSB if osb else UNAVAILABLE if blind else NONE
        return State(decision, tuple(ost), tuple(osb), tuple(blind))

    def _update_outputs(self, element: str, verdict: Verdict) -> None:
        for output in (OSB, OST):
            cause, key = verdict.outputs.get(output), (output, element)
            if cause and key not in self._raised:
                rule = self.moment().rule_behind(cause, element)
                self._raised[key] = (len(self.outputs), rule)
                self.outputs.append(
                    Output(output, element, self.time, None, cause.source, rule.name)
                )
            elif not cause and key in self._raised and output == OSB:  # OST latches
                place, rule = self._raised.pop(key)
                was = self.outputs[place]
                self.outputs[place] = Output(OSB, element, was.on, self.time, was.source, was.rule)
            else:
                continue
            self.changes.append(
                Change(self.time, output, element, bool(cause), rule, self.moment())
            )

    def _toggle_gap(self, element: str, first_frame: bool) -> None:
        if element not in self._blind:
            self._blind[element] = len(self.gaps)
            self.gaps.append(Gap(element, self.time, None, self._why_blind(element)))
            votes = self._tally.votes[element]
            if first_frame and votes.operator_has_data and votes.trip_veto != NO_RULE:
                self._starting.add(element)
        else:
            place = self._blind.pop(element)
            # A veto that holds from the first frame and then lifts, as when a dead line is
            # switched on, hid nothing: the inputs were there.
            end = self.gaps[place].start if element in self._starting else self.time
            self.gaps[place] = replace(self.gaps[place], end=end)
            self._starting.discard(element)

    def _why_blind(self, element: str) -> str:
        if not self.program.base.rules:
            return "the knowledge base has no rules"
        moment = self.moment()
        if own := moment.unknown_channels.get(element) or moment.unknown_channels[None]:
            others = f" and {len(own) - 1} more" if len(own) > 1 else ""
            return f"no usable data in {own[0]}{others}"
        if veto := moment.veto(OST, element):
            return f"veto {veto.name}" + (f" ({veto.description})" if veto.description else "")
        return moment.verdicts[element].reasons[-1]
