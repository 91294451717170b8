"""Find the parts of a COMTRADE record, in a CFG and DAT pair or one CFF, and read them."""

import re
from pathlib import Path

import numpy as np

from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import MAX_TEXT_BYTES, decode
from kbrun.records.comtrade_config import parse_config
from kbrun.records.comtrade_samples import parse_samples
from kbrun.records.comtrade_time import sample_times
from kbrun.records.recording import MAX_BYTES, Recording

MAX_SECONDS = 1e7
SECTION = re.compile(rb"-- *file +type[: ]+(CFG|INF|HDR|DAT)\b[^\r\n]*\r?\n?", re.IGNORECASE)


def read_comtrade(path: Path, encoding: str | None = None) -> Recording:
    files: tuple[Path, ...]
    if path.suffix.lower() == ".cff":
        files = (path,)
        head, data, first_line = _sections(_contents(path, MAX_BYTES), path)
    else:
        files = (_part(path, ".cfg"), _part(path, ".dat"))
        head, data = _contents(files[0], MAX_TEXT_BYTES), _contents(files[1], MAX_BYTES)
        first_line = 1
    config_name, data_name = str(files[0]), str(files[-1])
    config = parse_config(decode(head.rstrip(b"\x1a"), config_name, encoding), config_name)
    samples = parse_samples(data, config, data_name, first_line)
    del data  # a large file need not be held twice
    with np.errstate(all="ignore"):
        time = sample_times(samples.stamps, config, data_name)
    if not ((time >= 0) & (time < MAX_SECONDS)).all():
        message = f"its rates and timestamps give times outside 0 to {MAX_SECONDS:g} s"
        raise InputError(message, config_name)
    notes = []
    if samples.rows > config.samples + 1:
        notes.append(f"only the {config.samples} declared samples of {samples.rows} are read")
    if (time[1:] < time[:-1]).any():
        notes.append("its segments overlap in time; where they do, the last one counts")
    is_within = config.trigger is not None and 0 <= config.trigger <= time[-1]
    return Recording(
        path=path,
        format=f"COMTRADE {config.revision} {config.format}",
        time=time,
        analog=samples.analog,
        status=samples.status,
        start=config.start,
        trigger=config.trigger if is_within else None,
        frequency=config.frequency,
        rates=tuple(dict.fromkeys(segment.rate for segment in config.segments)),
        files=files,
        notes=tuple(notes),
    )


def companion(path: Path, suffix: str) -> Path | None:
    """The file beside `path` with this suffix, in any letter case."""
    wanted = path.with_suffix(suffix)
    if wanted.is_file():
        return wanted
    name = wanted.name.casefold()
    return min(
        (near for near in path.parent.glob("*") if near.name.casefold() == name), default=None
    )


def _part(path: Path, suffix: str) -> Path:
    found = path if path.suffix.lower() == suffix else companion(path, suffix)
    if found is None:
        message = f"its companion file {path.with_suffix(suffix).name} is missing"
        raise InputError(message, str(path), "a COMTRADE record is a .cfg and a .dat in one folder")
    return found


def _contents(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise InputError(f"is larger than the limit of {limit / 1e6:g} MB", str(path))
    return path.read_bytes()


def _sections(contents: bytes, path: Path) -> tuple[bytes, bytes, int]:
    """A CFF's CFG, its DAT, and the line at which that starts."""
    head = None
    opened = None
    for marker in SECTION.finditer(contents, 0, MAX_TEXT_BYTES):
        if opened is not None and head is None:
            head = b"\n" + contents[opened : marker.start()].rstrip(b"-")  # keeps line numbers
        if marker[1].upper() == b"CFG":
            opened = marker.end()
        elif marker[1].upper() == b"DAT" and head is not None:
            return head, contents[marker.end() :], contents.count(b"\n", 0, marker.end()) + 1
    missing = "CFG" if opened is None else "DAT"
    raise InputError(f"has no '--- file type: {missing} ---' section", str(path))
