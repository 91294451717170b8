"""Make a record from recordings that need a map, whether it is given or obvious."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.files import validated
from kbrun.kb.units import parse_unit
from kbrun.records.channel_map import ChannelMap, Element
from kbrun.records.columns import Columns
from kbrun.records.drafting import draft
from kbrun.records.framing import FramedColumns, common_frames
from kbrun.records.mapping import map_channels, named_phasors, with_base
from kbrun.records.plausibility import check_element
from kbrun.records.quality import STATUS_NAMES, tells_quality
from kbrun.records.record import Channel
from kbrun.records.recording import Recording

UNKNOWN_KIND = "element"
DRAFT_ONE = "`kbrun inspect FILE --output map.toml` drafts one, and --map uses it"


class Assembly(NamedTuple):
    columns: FramedColumns
    channels: dict[str, Channel]
    kinds: dict[str, str]
    waveforms: list[Recording]
    notes: list[str]
    hint: str


def assemble(
    recordings: Sequence[Recording], given: ChannelMap | None, nominal: float | None
) -> Assembly:
    columns = FramedColumns(recordings, recordings[0].time)
    elements = {name: (kind, element) for kind, name, element in given.elements()} if given else {}
    notes: list[str] = []
    hint = ""
    mapped = {name.casefold() for name in elements}
    for name in _named_elements(columns):
        if name.casefold() not in mapped:
            elements[name] = (UNKNOWN_KIND, Element())
    if not elements and not (given and given.inputs):
        elements, notes, hint = _obvious_elements(recordings, nominal)
    tables: dict[str, Any] = {"inputs": given.inputs if given else {}}
    for name, (kind, element) in elements.items():
        tables.setdefault(kind, {})[name] = _completed(name, element, columns, nominal)
    channel_map = ChannelMap.model_validate(tables)
    waveforms = _waveforms(channel_map, columns)
    columns = FramedColumns(recordings, common_frames(recordings, waveforms))
    channels = map_channels(channel_map, columns)
    for kind, name, element in channel_map.elements():
        _add_own_columns(channels, kind, name, element, columns)
        check_element(name, channels, columns.where)
    kinds = {name: kind for name, (kind, _) in elements.items() if kind != UNKNOWN_KIND}
    return Assembly(columns, channels, kinds, waveforms, notes, hint)


def _named_elements(columns: Columns) -> list[str]:
    """The elements of an event table: "G1" of "G1.v" and "G1.v_angle"."""
    names = dict.fromkeys(name.partition(".")[0] for name in columns.named if "." in name)
    distinct = {name.casefold(): name for name in reversed(names)}
    return [
        name
        for name in reversed(distinct.values())
        if named_phasors(name, "v", columns) or named_phasors(name, "i", columns)
    ]


def _obvious_elements(
    recordings: Sequence[Recording], nominal: float | None
) -> tuple[dict[str, tuple[str, Element]], list[str], str]:
    """One line for each recording that has one set of voltages and one of currents."""
    elements: dict[str, tuple[str, Element]] = {}
    notes, hint = [], ""
    for recording in recordings:
        found, file = draft(recording), recording.path.name
        if not found.is_obvious:
            if found.elements:
                hint = f"{file} has several circuits and needs a map: {DRAFT_ONE}"
                notes.append(hint)
            continue
        ((name, table),) = found.elements.items()
        if len(recordings) > 1:
            name = re.sub(r"\W", "_", recording.path.stem)
            name += f"_{len(elements) + 1}" * (name in elements)
        if nominal is not None:
            table.pop("nominal", None)
        elif "nominal" in table:
            notes.append(f"{file}: the nominal voltage, {table['nominal']}, is the VT's rating")
        elif name in found.measured:
            hint = (
                f"{file} states no nominal voltage (it shows {found.measured[name]:.4g} kV "
                "line to line): give it with --nominal"
            )
            notes.append(hint)
        elements[name] = ("line", validated(Element, {**table, "file": str(recording.path)}, file))
    return elements, notes, hint


def _completed(name: str, element: Element, columns: Columns, nominal: float | None) -> Element:
    """With the nominal voltage of the command line, and the status column named after it."""
    columns = columns.of_file(element.file)
    status = element.status
    for candidate in (f"{prefix}{word}" for prefix in (f"{name}.", "") for word in STATUS_NAMES):
        if status is None and (found := columns.find(candidate)) and tells_quality(found.values):
            status = candidate
    nominal = element.nominal or nominal or _stated_nominal(name, columns)
    return element.model_copy(update={"nominal": nominal, "status": status})


def _stated_nominal(name: str, columns: Columns) -> float | None:
    """From a column such as "L1.nominal [kV]"."""
    column = columns.find(f"{name}.nominal")
    if column is None or column.is_text or not column.measures("V"):
        return None
    stated = column.values[column.values > 0]
    return float(stated[0]) * parse_unit(column.unit).size / 1000 if len(stated) else None


def _waveforms(channel_map: ChannelMap, columns: FramedColumns) -> list[Recording]:
    waveforms = []
    for _, _, element in channel_map.elements():
        own = columns.of_file(element.file)
        for phasor in (*element.voltage, *element.current):
            if phasor.column:
                waveforms.append(own.owner(own.get(phasor.column)))
    return waveforms


def _add_own_columns(
    channels: dict[str, Channel], kind: str, name: str, element: Element, columns: Columns
) -> None:
    """Give the element's other columns, such as "G1.p [MW]", their bases."""
    made = {key.casefold() for key in channels}
    prefix = f"{name}.".casefold()
    for key, column in columns.named.items():
        if key.casefold().startswith(prefix) and key.casefold() not in made:
            signal = key[len(prefix) :]
            channel = Channel(columns.values(column), column.unit)
            channels[f"{name}.{signal}"] = with_base(channel, signal.lower(), kind, element)
    if not any(key.startswith(f"{name}.") for key in channels):
        message = f"the map gives {name} no voltage or current, and no column is named '{name}.v'"
        raise InputError(message, columns.where, did_you_mean(f"{name}.v", columns.named))
