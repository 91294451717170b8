"""The operator's two questions: why, and why not."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from kbrun.engine import findings
from kbrun.engine.explain import Opinion, Proof, opinions
from kbrun.engine.findings import Finding
from kbrun.engine.history import History
from kbrun.engine.misses import closest_misses
from kbrun.engine.moment import Moment
from kbrun.engine.phrases import listed
from kbrun.engine.result import Change, Gap
from kbrun.engine.turning import turning_point
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import OSB, OST, OUTPUTS, SYSTEM, UNAVAILABLE

MAX_MISSES = 12
_DONE = {OST: "tripped", OSB: "blocked"}


@dataclass(frozen=True)
class Answer:
    sentence: str
    output: str  # the one that is explained, or UNAVAILABLE
    raised: bool
    element: str
    time: float  # of the frame that the sources, vetoes and timers are from
    findings: tuple[Finding, ...]  # the rule that raised it; or the misses, the closest first
    sources: tuple[Opinion, ...]
    vetoes: tuple[Finding, ...]
    timers: tuple[Proof, ...]
    reasons: tuple[str, ...]  # the merge rules that fired

    def as_dict(self, history: History) -> dict[str, Any]:
        """Plain data, as `kbrun why --json` prints it."""
        result = history.result
        origin = {"kb_hash": result.kb_hash, "overrides": dict(result.overrides)}
        return {"event": result.event, "decision": result.decision, **asdict(self), **origin}


def why(
    history: History, output: str | None = None, element: str | None = None, at: float | None = None
) -> Answer:
    """Explain an output: by default the most serious one, in the whole event or at one time."""
    question = _Question(history, element, at)
    for asked in [_output(output)] if output else OUTPUTS:
        if answer := question.if_raised(asked):
            if asked == OSB and not output:
                return question.with_nothing_tripped(answer)
            return answer
    if output:
        return question.not_raised(_output(output))
    return question.if_unavailable() or question.not_raised(OSB, "blocked or tripped")


def why_not(
    history: History, output: str | None = None, element: str | None = None, at: float | None = None
) -> Answer:
    """Find what kept an output (by default OST) from rising, where it came closest."""
    question, asked = _Question(history, element, at), _output(output or OST)
    return question.if_raised(asked, "in fact ") or question.not_raised(asked)


def _output(written: str) -> str:
    if written.upper() not in OUTPUTS:
        raise InputError(f"there is no output '{written}'", help="ask about OST or OSB")
    return written.upper()


def _opening(words: str) -> str:
    """An element's name keeps its letter case."""
    return (
        words.capitalize()[0] + words[1:]
        if words.startswith(("the ", "all ", "nothing "))
        else words
    )


def _answer(
    sentence: str, output: str, moment: Moment, element: str, found: Sequence[Finding], raised: bool
) -> Answer:
    return Answer(
        _opening(sentence),
        output,
        raised,
        element,
        moment.time,
        tuple(found),
        opinions(moment, element),
        findings.vetoes(moment, element),
        findings.pending_timers(moment, element),
        tuple(moment.verdicts[element].reasons),
    )


class _Question:
    def __init__(self, history: History, element: str | None, at: float | None) -> None:
        self.history = history
        self.elements = [history.element(element)] if element else list(history.program.targets)
        self.now = None if at is None else history.moment(history.frame_at(at))

    def if_raised(self, output: str, emphasis: str = "") -> Answer | None:
        rises = [one for one in self._rises(output) if one.element in self.elements]
        if not rises:
            return None
        first = rises[0]
        names = [one.element for one in rises if (one.time, one.rule) == (first.time, first.rule)]
        moment, rule, element = first.moment, first.rule, first.element
        when = f"at {first.time:.3f} s"
        if self.now and output == OSB:  # unlike a trip, it is on only while a source asks for it
            moment = self.now
            rule = moment.rule_behind(moment.verdicts[element].outputs[OSB], element)
            names = [one.element for one in rises if one.time == first.time]
            when = f"at {moment.time:.3f} s" + f" (since {first.time:.3f} s)" * (
                first.time < moment.time
            )
        finding = findings.raised(moment, output, element, rule)
        whose = f", for {element}," * (len(names) > 1 and rule.per is not None)
        sentence = (
            f"{self._subject(names)} {emphasis}{_DONE[output]} {when} "
            f"because{whose} {finding.summary}."
        )
        if others := [one.element for one in rises if one.element not in names]:
            sentence += f" {_opening(self._subject(others))} {_DONE[output]} too."
        return _answer(sentence, output, self.now or moment, element, [finding], raised=True)

    def with_nothing_tripped(self, blocked: Answer) -> Answer:
        """A block must not read as "all was well" where the data then failed."""
        if gap := self._gap():
            if not self.now and self.history.result.decision == UNAVAILABLE:
                return self.if_unavailable() or blocked
            return replace(blocked, sentence=f"{blocked.sentence} {_opening(_undecided(gap))}.")
        return replace(blocked, sentence=f"{blocked.sentence} {_opening(self._not(_DONE[OST]))}.")

    def if_unavailable(self) -> Answer | None:
        if (gap := self._gap()) is None:
            return None
        moment = self.now or self.history.moment(gap.start)
        return _answer(f"{_undecided(gap)}.", UNAVAILABLE, moment, gap.element, (), raised=False)

    def not_raised(self, output: str, done: str = "") -> Answer:
        history, opening = self.history, self._not(done or _DONE[output])
        if elsewhere := self._rises(output):
            first = elsewhere[0]
            opening += f" ({self._subject([first.element])}, at {first.time:.3f} s)"
        elif self.now and (drop := self._latest_drop(output)):
            opening += f" (the block ended at {drop.time:.3f} s)"
        misses = closest_misses(history, output, self.elements, self.now)[:MAX_MISSES]
        if not misses:
            moment = self.now or history.moment(history.times[-1])
            sentence = f"{opening}: no rule or tree in {history.kb.name} can raise {output} for it."
            return _answer(sentence, output, moment, self.elements[0], (), raised=False)
        moments = history.moments({miss.time for miss in misses})
        found = [findings.missed(moments[miss.time], output, miss.route) for miss in misses]
        closest, gap = found[0], self._gap()
        moment, element = moments[closest.time], closest.element
        own = len(self.elements) > 1 and _differs_by_element(moment, closest)
        if self.now:
            account = f"on {element}, " * own + closest.summary
        else:
            on = f" on {element}" * own
            account = f"the closest miss was at {closest.time:.3f} s{on}, when {closest.summary}"
        if gap:
            sentence = f"{opening}, and {_undecided(gap)}. {account[0].upper()}{account[1:]}."
        else:
            sentence = f"{opening}: {account}."
            if output == OST and not (self.now or elsewhere):
                turned = turning_point(history, moment, misses[0].route)
                sentence = f"{sentence} {turned}".rstrip()
        return _answer(sentence, output, moment, element, found, raised=False)

    def _subject(self, elements: Sequence[str]) -> str:
        names = ["the system" if name == SYSTEM else name for name in dict.fromkeys(elements)]
        for kind, members in self.history.program.elements.items():
            if len(names) > 2 and set(names) == set(members):
                return f"all {len(names)} {kind}s were"
        return f"{listed(names)} {'was' if len(names) == 1 else 'were'}"

    def _not(self, done: str) -> str:
        when = f" at {self.now.time:.3f} s" if self.now else ""
        if len(self.elements) > 1:
            return f"nothing was {done}{when}"
        return f"{self._subject(self.elements)} not {done}{when}"

    def _changes(self, output: str) -> list[Change]:
        changes = (one for one in self.history.result.changes if one.output == output)
        return [one for one in changes if not self.now or one.time <= self.now.time]

    def _rises(self, output: str) -> list[Change]:
        """On any element: all of the event's or, at one time, those still in force."""
        changes = self._changes(output)
        if self.now:
            changes = list({one.element: one for one in changes}.values())
        return sorted((one for one in changes if one.on), key=lambda one: one.time)

    def _latest_drop(self, output: str) -> Change | None:
        own = [one for one in self._changes(output) if one.element in self.elements]
        return own[-1] if own else None

    def _gap(self) -> Gap | None:
        gaps = self.history.result.gaps
        if self.now:
            gaps = self.history.gaps_at(self.now.time)
        return next((gap for gap in gaps if gap.element in self.elements), None)


def _differs_by_element(moment: Moment, finding: Finding) -> bool:
    base = moment.program.base
    return any(rule.per for rule in base.rules_of(finding.source))


def _undecided(gap: Gap) -> str:
    until = "on" if gap.end is None else f"to {gap.end:.3f} s"
    whose = "" if gap.element == SYSTEM else f" for {gap.element}"
    return f"nothing could be decided{whose} from {gap.start:.3f} s {until}: {gap.reason}"
