"""Find a recording's sets of voltages and currents, and draft a map from them."""

import json
import math
import re
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import write_text
from kbrun.kb.units import parse_unit
from kbrun.records.columns import distinctly_named
from kbrun.records.phasors import LONGEST_STEP
from kbrun.records.recording import Column, Recording

PHASE_NAMES = (("a", "b", "c"), ("r", "s", "t"), ("r", "y", "b"), ("1", "2", "3"), ("а", "в", "с"))
RATED_WITHIN = 0.2  # how near the measured voltage must be to the VT's rating


class PhaseSet(NamedTuple):
    phases: tuple[Any, ...]  # as a map gives them
    first: Column

    @property
    def is_waveform(self) -> bool:
        return isinstance(self.phases[0], str)


class Draft(NamedTuple):
    elements: dict[str, dict[str, Any]]  # as under [line] in a map
    measured: dict[str, float]  # each element's line-to-line voltage, in kV
    is_obvious: bool  # one set of voltages and one of currents


def draft(recording: Recording) -> Draft:
    voltages, currents = _sets(recording, "V"), _sets(recording, "A")
    elements: dict[str, dict[str, Any]] = {}
    measured = {}
    for number, current in enumerate(currents if voltages else [], 1):
        voltage = max(voltages, key=lambda each: _likeness(each.first, current.first))
        name = re.sub(r"\W+", "_", current.first.circuit).strip("_")
        if not re.fullmatch(r"[^\W\d]\w{0,23}", name) or name in elements:
            name = f"L{number}"
        elements[name] = {"voltage": list(voltage.phases), "current": list(current.phases)}
        if level := _measured_kilovolts(voltage):
            measured[name] = level
            if rated := _rated_kilovolts(voltage.first, level):
                elements[name] = {"nominal": f"{float(f'{rated:.3g}'):g} kV", **elements[name]}
    return Draft(elements, measured, len(voltages) == len(currents) == 1)


def draft_text(recording: Recording) -> str:
    """A map to check and complete, or "" where none is needed or none can be drafted."""
    found = draft(recording)
    if not found.elements or any(column.name.endswith(".v_angle") for column in recording.analog):
        return ""
    columns = distinctly_named(recording.analog)
    lines = ["# A draft: check that each current has the right voltage, and delete the rest."]
    for name, element in found.elements.items():
        first = element["current"][0]
        if isinstance(first, str) and recording.frequency is None and len(lines) == 1:
            lines.append('# frequency = "50 Hz"  # waveforms need it')
        lines += ["", f"[line.{name if name.isascii() else _toml(name)}]"]
        if isinstance(first, str) and columns[first].circuit:
            lines[-1] += f"  # {_toml(columns[first].circuit)[1:-1]}"
        if "nominal" not in element and name in found.measured:
            shown = f"the record shows {found.measured[name]:.4g} kV"
            lines.append(f'# nominal = "… kV"  # line to line; {shown}')
        lines += [f"{key} = {_toml(value)}" for key, value in element.items()]
    return "\n".join(lines) + "\n"


def save_draft(recording: Recording, path: Path) -> None:
    if path.exists():
        raise InputError("exists already, and a draft would replace it", str(path))
    if not (text := draft_text(recording)):
        message = "it is an event table, or has no voltages and currents to draft a map from"
        raise InputError(message, str(recording.path), "docs/maps.md shows how to write one")
    write_text(path, text)


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(name)}' for key, name in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _sets(recording: Recording, unit: str) -> list[PhaseSet]:
    """Three-phase waveforms, or else phasors that come as a magnitude and then an angle."""
    named = list(distinctly_named(recording.analog).items())
    waves, polar = [], []
    for (name, column), following in zip(named, [*named[1:], None], strict=False):
        if column.is_text or not (column.measures(unit) or _is_per_unit(column, unit)):
            continue
        if following and following[1].measures("deg"):
            polar.append(({"magnitude": name, "angle": following[0]}, column))
        else:
            waves.append((name, column))
    is_fast = recording.step * (recording.frequency or 50) <= LONGEST_STEP
    found = _triples(waves) if is_fast else []
    return found or _triples(polar) or [PhaseSet((pair,), column) for pair, column in polar]


def _is_per_unit(column: Column, unit: str) -> bool:
    letters = "uv" if unit == "V" else "i"
    named = re.search(rf"(?<![a-z])[{letters}][abc1]?(?![a-z])", column.name.lower())
    return bool(named) and column.measures("pu")


def _triples(candidates: list[tuple[Any, Column]]) -> list[PhaseSet]:
    """Neighbours that are three phases by their phase fields, or else by their names."""
    found, index = [], 0
    while index + 3 <= len(candidates):
        references, columns = zip(*candidates[index : index + 3], strict=True)
        order = _order([column.phase for column in columns]) or _order(
            [column.name for column in columns]
        )
        if order:
            found.append(PhaseSet(tuple(references[n] for n in order), columns[order[0]]))
        index += 3 if order else 1
    return found


def _order(labels: list[str]) -> list[int] | None:
    """Where A, B and C are among three labels that differ by their phase alone."""
    labels = [re.sub(r"^\w?\d+-(?=\D)", "", label.casefold()) for label in labels]  # "F1-IA"
    start = _common_start(labels)
    end = _common_start([label[start:][::-1] for label in labels])
    letters = [label[start : len(label) - end] for label in labels]
    for names in PHASE_NAMES:
        if sorted(letters) == sorted(names):
            return [letters.index(name) for name in names]
    return None


def _common_start(texts: list[str]) -> int:
    alike = [len(set(letters)) == 1 for letters in zip(*texts, strict=False)]
    return [*alike, False].index(False)


def _likeness(voltage: Column, current: Column) -> tuple[int, int]:
    """How much of their circuits, and then of their names, the two share."""

    def shared(one: str, other: str) -> int:
        return SequenceMatcher(None, one[:80], other[:80]).find_longest_match().size

    prefix = _common_start([voltage.circuit, current.circuit])
    return prefix, shared(voltage.name, current.name)


def _measured_kilovolts(voltage: PhaseSet) -> float | None:
    size = np.abs(voltage.first.values)
    size = size[np.isfinite(size)]
    if not len(size) or not voltage.first.measures("V"):
        return None
    level = np.quantile(size, 0.97) / (math.sqrt(2) if voltage.is_waveform else 1)
    return float(level * math.sqrt(3) * parse_unit(voltage.first.unit).size / 1000)


def _rated_kilovolts(voltage: Column, measured: float) -> float | None:
    """The VT's primary, which vendors give in V or kV, to earth or line to line."""
    readings = [
        (voltage.primary or 0) * scale * factor
        for scale in (1, 0.001)
        for factor in (1, math.sqrt(3))
    ]
    return next((kv for kv in readings if abs(kv / measured - 1) < RATED_WITHIN), None)
