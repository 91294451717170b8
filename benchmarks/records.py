"""Time the record readers against the `comtrade` package, and measure their memory.

    python benchmarks/records.py [--megabytes 64]

Each reader runs in a process of its own, and decodes every sample of every channel.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

ANALOG, STATUS, RATE = 24, 32, 4000
REPEATS = 3


def write_comtrade(path: Path, data_format: str, size: float) -> None:
    """A second of noisy waveforms, repeated until the DAT has `size` bytes."""
    turns = 2 * np.pi * (50 * np.arange(RATE)[:, None] / RATE - np.arange(ANALOG) / 3)
    waves = (20000 * np.cos(turns) + np.random.default_rng(0).normal(0, 50, turns.shape)).astype(
        int
    )
    tails = [",".join(map(str, row)) + ",0,1" * (STATUS // 2) for row in waves.tolist()]
    block = np.zeros(RATE, f"<u4,<u4,({ANALOG},)<i2,<u4")
    block["f2"], block["f3"], samples = waves, 0xAAAAAAAA, 0
    with path.with_suffix(".dat").open("wb") as file:
        while file.tell() < size:
            rows = samples + np.arange(RATE)
            block["f0"], block["f1"] = rows + 1, rows * (1_000_000 // RATE)
            if data_format == "ASCII":
                cells = zip(block["f0"].tolist(), block["f1"].tolist(), tails, strict=True)
                file.write("".join(f"{n},{stamp},{tail}\r\n" for n, stamp, tail in cells).encode())
            else:
                file.write(block.tobytes())
            samples += RATE
    lines = ["Station,Recorder,1999", f"{ANALOG + STATUS},{ANALOG}A,{STATUS}D"]
    lines += [f"{n + 1},U{n},,,kV,0.01,0,0,-32767,32767,1,1,P" for n in range(ANALOG)]
    lines += [f"{n + 1},Bit {n},,,0" for n in range(STATUS)]
    lines += ["50", "1", f"{RATE},{samples}", *["01/01/2024,00:00:00.000000"] * 2, data_format, "1"]
    path.write_text("\n".join(lines) + "\n")


def write_table(path: Path, seconds: int) -> None:
    """Ten PMUs at 60 frames a second."""
    signals = ("v [pu]", "v_angle [deg]", "i [pu]", "i_angle [deg]")
    values = np.random.default_rng(0).uniform([0.9, -180] * 20, [1.1, 180] * 20, (60, 40))
    tails = [",".join(f"{value:.4f}" for value in row) for row in values]
    with path.open("w") as file:
        print("time [s]", *(f"G{n}.{s}" for n in range(1, 11) for s in signals), sep=",", file=file)
        file.writelines(f"{n / 60:.6f},{tails[n % 60]}\n" for n in range(60 * seconds + 1))


def load(reader: str, path: Path) -> dict[str, float]:
    """The least processor time of a few loads, and the whole process's peak memory."""
    if reader == "comtrade":
        import comtrade
    else:
        import kbrun.records.comtrade_files  # noqa: F401
        from kbrun.records.reader import read_recording
    process, peak, done = psutil.Process(), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()

    def once() -> tuple[float, float]:
        began = time.process_time()
        if reader == "comtrade":
            first = comtrade.load(str(path), use_numpy_arrays=True).analog[0]
        else:
            recording = read_recording(path)
            for column in reversed((*recording.analog, *recording.status)):
                first = column.values
        return time.process_time() - began, float(first.max())

    seconds, highest = min(once() for _ in range(REPEATS))
    done.set()
    return {"seconds": seconds, "peak": peak[0], "highest": highest}


def measured(reader: str, path: Path) -> dict[str, float]:
    command = [sys.executable, __file__, "--load", reader, str(path)]
    return json.loads(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=64)
    parser.add_argument("--load", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.load:
        print(json.dumps(load(options.load[0], Path(options.load[1]))))
        return
    with tempfile.TemporaryDirectory() as folder:
        for data_format in ("BINARY", "ASCII"):
            path = Path(folder, "record.cfg")
            write_comtrade(path, data_format, options.megabytes * 1e6)
            size = path.with_suffix(".dat").stat().st_size
            ours, theirs = measured("kbrun", path), measured("comtrade", path)
            if not np.isclose(ours["highest"], theirs["highest"]):
                sys.exit("the two readers disagree")
            print(
                f"{data_format}, {size / 1e6:.0f} MB: {ours['seconds']:.2f} s, "
                f"{theirs['seconds'] / ours['seconds']:.1f}x faster than comtrade, "
                f"peak memory {ours['peak'] / size:.1f}x the file"
            )
        path = Path(folder, "hour.csv")
        write_table(path, 3600)
        hour = measured("kbrun", path)
        print(f"One hour of 10 PMUs: {hour['seconds']:.2f} s, peak {hour['peak'] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
