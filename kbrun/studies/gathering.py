"""Rows to learn from, out of events. The engine computes them, as it will when the tree runs."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from kbrun.compiler.trees import Feature
from kbrun.engine.knowledge import KnowledgeBase
from kbrun.kb import model
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import Definition, RuleBase
from kbrun.learn.combinations import is_sum
from kbrun.learn.rows import Flags, Rows
from kbrun.learn.table_rows import Choice
from kbrun.records.reader import read
from kbrun.records.record import Floats, Record
from kbrun.studies.library import LabelledEvent
from kbrun.studies.replay import Reader, for_each_event
from kbrun.studies.scoring import Progress


def features_in(base: RuleBase, choice: Choice, where: str = "") -> list[Feature]:
    """By default the numeric `let`s outside `each` or, with none of those, such inputs."""
    units: dict[str, str] = {}
    lets, inputs = [], []
    for name, one in base.names.items():
        if one.type.kind != "number" or one.type.constant or is_sum(name):
            continue
        if one.per:
            units |= {f"{e}.{name}": str(one.type.unit) for e in base.elements.get(one.per, ())}
            continue
        units[name] = str(one.type.unit)
        if not isinstance(one, Definition):
            inputs.append(name)
        elif not one.expression.type.constant:
            lets.append(name)
    return [
        Feature(name, units[name]) for name in choice.among(units, sorted(lets or inputs), where)
    ]


def gather(
    kb: KnowledgeBase,
    events: Sequence[LabelledEvent],
    source: str,
    features: Sequence[Feature],
    reader: Reader = read,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = lambda done, total: None,
) -> Rows:
    """The frames on which `source` may vote. Those of an unstable event count only from the last
    clearing, before which nothing is settled, to the slip, after which anyone can tell."""
    work = partial(_voting_frames, kb, source, [one.name for one in features], reader)
    frames = for_each_event(work, events, jobs, cluster)
    parts = []
    for event, table in zip(events, frames, strict=True):
        if isinstance(table, str):
            raise InputError(table)
        if event.unstable and event.last_clearing is not None:
            table = table[table[:, 0] >= event.last_clearing]
        if event.t_slip is not None:
            table = table[table[:, 0] <= event.t_slip]
        parts.append(table)
        progress(len(parts), len(events))
    number = np.repeat(np.arange(len(events)), [len(part) for part in parts])
    if not len(number):
        hint = "a tree votes where the facts 'healthy' and 'swing' hold, and 'fault' does not"
        raise InputError("no event has a frame on which the tree may vote", help=hint)
    table = np.concatenate(parts)
    parts.clear()
    unstable = np.array([event.unstable for event in events])
    # Each study numbers its families from 0.
    families = [f"{event.path.parent}/{event.family}" for event in events]
    family = np.unique(families, return_inverse=True)[1]
    notes = []
    if untimed := sum(e.unstable and None in (e.last_clearing, e.t_slip) for e in events):
        notes.append(
            f"{untimed} unstable events lack t_clear or t_slip, so more of their rows count"
        )
    rows = Rows(
        tuple(features),
        table[:, 1:],
        unstable[number],
        number,
        family[number],
        table[:, 0].copy(),
        notes=tuple(notes),
    )
    return rows.complete()


def _voting_frames(
    kb: KnowledgeBase, source: str, names: list[str], reader: Reader, event: LabelledEvent
) -> Floats | str:
    """The time, then the features. Or what is wrong with the event."""
    try:
        table, may_vote = signals_and_voting(kb, source, names, event.record(reader))
    except InputError as error:
        return str(error)
    return table[may_vote]


def signals_and_voting(
    kb: KnowledgeBase, source: str, names: list[str], record: Record
) -> tuple[Floats, Flags]:
    """A column for the time and for each signal, and the frames on which `source` may vote."""
    wanted = {model.HEALTHY: 1, model.SWING: 1, model.FAULT: 0}
    wanted |= {model.WINDOW_COMPLETE: 1} if source == model.IDSS else {}
    gates = [gate for gate in wanted if gate in kb.base.names]
    signals = kb.signals(record, [*names, *gates])
    may_vote = np.ones(len(signals.time), bool)
    for gate in gates:
        own = [c.values for name, c in signals.channels.items() if name.split(".")[-1] == gate]
        may_vote &= (np.array(own) == wanted[gate]).any(axis=0)
    columns = [signals.time, *(signals.channels[name].values for name in names)]
    return np.column_stack(columns), may_vote
