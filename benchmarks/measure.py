"""Clocks, and the rows that the benchmarks print."""

import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

KBRUN = str(Path(sysconfig.get_path("scripts"), "kbrun"))


class Row(NamedTuple):
    work: str
    value: float
    unit: str
    detail: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def __str__(self) -> str:
        target = f">= {self.at_least:g}" if self.at_least else ""
        target += f"<= {self.at_most:g}" if self.at_most else ""
        verdict = "MISSED" if self.missed else "met" if target else ""
        value = f"{self.value:,.{0 if self.value >= 100 else 1 if self.value >= 10 else 2}f}"
        return f"{self.work:<54}{value:>8} {self.unit:<3}{target:>8} {verdict:<7}{self.detail}"


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time of a few runs."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def _start(command: tuple[object, ...]) -> psutil.Popen:
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return psutil.Popen([str(word) for word in command], **quiet)


def _check(status: int, command: tuple[object, ...]) -> None:
    if status not in (0, 1):  # 1 is for findings
        sys.exit(f"exit status {status}: {' '.join(map(str, command[:8]))}")


def wall_seconds(*command: object, repeats: int = 1) -> float:
    """The least time that a whole process takes."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        _check(_start(command).wait(), command)
        times.append(time.perf_counter() - began)
    return min(times)


def peak_bytes(*command: object) -> int:
    process, peak = _start(command), 0
    while process.poll() is None:
        try:
            peak = max(peak, process.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        time.sleep(0.002)
    _check(process.wait(), command)
    return peak
