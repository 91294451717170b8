"""The envelope that all IEEE C37.118.2 frames share, and how to find them in a byte stream."""

import re
import struct
from binascii import crc_hqx
from enum import IntEnum
from typing import NamedTuple

from kbrun.kb.diagnostics import InputError

LARGEST_FRAME = 65535
MAX_FALSE_STARTS = 256  # in one piece of input; past this it is noise, and not worth searching

_HEAD = struct.Struct(">BBHHII")
ENVELOPE_SIZE = _HEAD.size + 2
_START = re.compile(rb"\xaa(?=[\x01\x02\x11\x12\x21\x22\x31\x32\x41\x42\x51\x52](..))", re.DOTALL)


class Kind(IntEnum):
    DATA, HEADER, CFG1, CFG2, COMMAND, CFG3 = range(6)


class Command(IntEnum):
    STOP, START, SEND_HEADER, SEND_CFG1, SEND_CFG2, SEND_CFG3 = range(1, 7)


class Frame(NamedTuple):
    kind: int
    id_code: int
    second: int  # since 1970, UTC
    fraction: int  # of a second, in counts of the configuration's time base
    body: bytes

    def encoded(self) -> bytes:
        size = len(self.body) + ENVELOPE_SIZE
        if size > LARGEST_FRAME:
            message = f"a frame would need {size} bytes, and C37.118 allows {LARGEST_FRAME}"
            raise InputError(message, help="leave out some channels")
        version = 2 if self.kind == Kind.CFG3 else 1  # the other frames date from 2005
        head = _HEAD.pack(0xAA, self.kind << 4 | version, size, *self[1:4])
        return head + self.body + crc_hqx(head + self.body, 0xFFFF).to_bytes(2)


def _decoded(data: bytes) -> Frame | None:
    if len(data) < ENVELOPE_SIZE or crc_hqx(data, 0xFFFF):  # 0 over a frame and its own CRC
        return None
    _, kind, _, id_code, second, fraction = _HEAD.unpack_from(data)
    return Frame(kind >> 4, id_code, second, fraction & 0xFFFFFF, data[_HEAD.size : -2])


class Splitter:
    """Takes bytes as they come and gives the frames whose CRC is right."""

    def __init__(self) -> None:
        self.damaged = 0  # stretches of bytes that were no frame
        self._kept = b""
        self._skipping = False

    def feed(self, data: bytes) -> list[Frame]:
        data, frames = self._kept + data, []
        used = position = false_starts = 0
        unfinished = None
        # The search goes on past an unfinished frame, whose size may itself be the damage.
        while match := _START.search(data, position):
            start = match.start()
            end = start + int.from_bytes(match[1])
            if end <= len(data) and (frame := _decoded(data[start:end])):
                self._skip(start - used)
                frames.append(frame)
                used, position, unfinished, self._skipping = end, end, None, False
                continue
            position, false_starts = start + 1, false_starts + 1
            if false_starts > MAX_FALSE_STARTS:
                unfinished = None
                break
            if end > len(data) and unfinished is None:
                unfinished = start
        kept_from = max(used, len(data) - 3) if unfinished is None else unfinished
        self._skip(kept_from - used)
        self._kept = data[kept_from:]
        return frames

    def _skip(self, count: int) -> None:
        if count and not self._skipping:
            self.damaged += 1
            self._skipping = True
