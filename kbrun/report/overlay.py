"""A run's signals and outputs as a record, to lay over the original in another viewer."""

from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np

from kbrun.engine.knowledge import KnowledgeBase
from kbrun.engine.result import Result
from kbrun.kb.model import OUTPUTS, UNAVAILABLE
from kbrun.records.record import Record
from kbrun.records.writer import write


def write_overlay(kb: KnowledgeBase, record: Record, result: Result, path: Path) -> None:
    elements = kb.program(kb.elements_in(record)).targets
    bits = {
        f"{element}.{output}": np.zeros(len(record.time))
        for element in elements
        for output in (*OUTPUTS, UNAVAILABLE)
    }
    stretches = [(f"{one.element}.{one.output}", one.on, one.off) for one in result.outputs]
    stretches += [(f"{gap.element}.{UNAVAILABLE}", gap.start, gap.end) for gap in result.gaps]
    for name, start, end in stretches:
        bits[name][(record.time >= start) & (record.time < (inf if end is None else end))] = 1
    numbers = {}
    for name, channel in kb.signals(record).channels.items():
        defined = kb.base.names.get(name) or kb.base.names[name.rpartition(".")[2]]
        if defined.type.kind == "bool":
            bits[name] = channel.values
        else:  # "never", from since(), has no place on a plot
            finite = np.where(np.isfinite(channel.values), channel.values, np.nan)
            numbers[name] = replace(channel, values=finite)
    write(replace(record, channels=numbers, status=bits | dict(record.status)), path)
