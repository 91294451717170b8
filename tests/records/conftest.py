import numpy as np
import pytest

STORED = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}


@pytest.fixture(scope="session")
def waves():
    """110 kV, and 500 A that lag by 30°: Va, Vb, Vc in kV and Ia, Ib, Ic in A."""

    def make(time, hertz=50.0):
        turns = 2 * np.pi * (hertz * time[:, None] - np.arange(3) / 3)
        volts, amps = 110 / np.sqrt(3) * np.cos(turns), 500 * np.cos(turns - np.pi / 6)
        return np.sqrt(2) * np.hstack([volts, amps])

    return make


@pytest.fixture
def relay(tmp_path, waves):
    """Write a COMTRADE record of `waves`, with a bit that rises at 0.1 s."""

    def write(
        name="relay",
        time=None,
        form="BINARY",
        hertz=50.0,
        rates=None,
        stamps=None,
        start="02/03/2024,10:00:00.000000",
        year="1999",
        skew=0,
        values=None,
    ):
        time = np.arange(400) / 1000 if time is None else time
        values = waves(time + skew * 1e-6, hertz) if values is None else values
        scales = [0.005] * 3 + [0.05] * 3
        stored = np.round(values / scales).astype(int)
        stamps = np.round(time * 1e6).astype(int) if stamps is None else stamps
        rates = [(1 / (time[1] - time[0]), len(time))] if rates is None else rates
        lines = [f"Station,Relay,{year}", "7,6A,1D"]
        for n, channel in enumerate(["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]):
            unit, ratings = ("kV", "110,0.1") if n < 3 else ("A", "1000,1")
            fields = f"{channel},{channel[1].upper()},,{unit},{scales[n]},0,{skew}"
            lines.append(f"{n + 1},{fields},-32767,32767,{ratings},P")
        lines += ["1,Zone 1,,,0", "50", str(len(rates))]
        lines += [f"{rate:.9g},{last}" for rate, last in rates or [(0, len(time))]]
        path = tmp_path / f"{name}.cfg"
        path.write_text("\n".join([*lines, start, start, form, "1", ""]))
        numbers, bit = np.arange(1, len(time) + 1), time >= 0.1
        if form == "ASCII":
            table = np.column_stack([numbers, stamps, stored, bit])
            np.savetxt(path.with_suffix(".dat"), table, "%d", ",")
        else:
            rows = np.zeros(len(time), f"<u4,<u4,(6,){STORED[form]},<u2")
            rows["f0"], rows["f1"], rows["f2"], rows["f3"] = numbers, stamps, stored, bit
            rows.tofile(path.with_suffix(".dat"))
        return path

    return write


@pytest.fixture
def save(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write
