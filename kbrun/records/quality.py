"""Which frames a PMU's own status column disowns."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

DISTRUSTED_BITS = 0xE000  # of the C37.118 STAT word: data error (15, 14) and lost time sync (13)
HEX_READ_AS_DECIMAL = (2000, 4000, 6000, 8000)  # those bits, written in hex without "0x"
GOOD_WORDS = {"good", "ok", "okay", "valid", "normal"}
STATUS_NAMES = ("stat", "status")


def flagged_bad(status: NDArray[Any]) -> NDArray[np.bool_]:
    """True where a STAT word or a word such as "Bad" says so, or the status is blank."""
    if status.dtype == object:
        verdicts = {word: _is_bad(word) for word in set(status)}
        return np.array([verdicts[word] for word in status], dtype=bool)
    known = np.abs(status) < 2**32
    bits = np.where(known, status, DISTRUSTED_BITS).astype(np.int64)
    return np.asarray((bits & DISTRUSTED_BITS != 0) | np.isin(bits, HEX_READ_AS_DECIMAL))


def tells_quality(status: NDArray[Any]) -> bool:
    """False for a column named "status" that holds, say, "open" and "closed"."""
    if status.dtype != object:
        return bool(np.isfinite(status).any())
    return any(word and (not _is_bad(word) or word.lower() == "bad") for word in set(status))


def _is_bad(word: str | None) -> bool:
    if word and re.fullmatch(r"(0x)?[0-9a-f]{1,4}", word, re.IGNORECASE) and word.lower() != "bad":
        return bool(int(word, 16) & DISTRUSTED_BITS)
    return word is None or word.lower() not in GOOD_WORDS


def blanked(values: NDArray[Any], bad: NDArray[np.bool_]) -> NDArray[Any]:
    unknown: Any = None if values.dtype == object else np.nan
    return np.where(bad, unknown, values)
