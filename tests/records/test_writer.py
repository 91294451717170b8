import csv
from datetime import datetime

import comtrade
import numpy as np
import pytest

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import PU
from kbrun.records.reader import read
from kbrun.records.record import Channel, Record
from kbrun.records.writer import write

VOLTS, BIT = np.array([63.5, np.nan, 12.25, -3]), np.array([0.0, 0, 1, 1])


def record(time=(0, 0.02, 0.04, 0.06)):
    channels = {
        "G1.v": Channel(VOLTS, "kV"),
        "=cmd, x": Channel(np.ones(4)),
        "mode": Channel(np.array(["auto", "=1+1", None, "auto"], dtype=object)),
    }
    status = {f"bit {n}": 1 - BIT for n in range(16)} | {"G1.OST": BIT}
    return Record("event", np.array(time), channels, status=status, start=datetime(2024, 3, 2))


def test_a_table_reads_back_and_holds_no_formula(tmp_path):
    (path,) = write(record(), tmp_path / "out.csv")
    cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
    assert not any(cell.startswith("=") for cell in cells)
    back = read(path)
    for name, channel in record().channels.items():
        np.testing.assert_equal(back.channels[name].values, channel.values)
        assert back.channels[name].unit == channel.unit
    np.testing.assert_equal(back.status["G1.OST"], BIT)


@pytest.mark.parametrize("name", ["out.cfg", "out.cff"])
@pytest.mark.parametrize("time", [(0, 0.02, 0.04, 0.06), (0, 0.02, 0.03, 0.07)])
def test_the_comtrade_package_reads_it_back(tmp_path, name, time):
    path = write(record(time), tmp_path / name)[0]
    theirs = comtrade.load(str(path))
    assert list(theirs.time) == pytest.approx(time, abs=1e-6)
    np.testing.assert_allclose(theirs.analog[0], VOLTS, atol=1e-3)
    assert list(theirs.status[theirs.status_channel_ids.index("G1.OST")]) == BIT.tolist()
    assert theirs.start_timestamp == datetime(2024, 3, 2)
    np.testing.assert_allclose(read(path).channel("G1.v").values, VOLTS, atol=1e-3)


def test_the_source_is_never_overwritten(relay):
    path = relay()
    with pytest.raises(InputError, match="would overwrite"):
        write(read(path), path)
    with pytest.raises(InputError, match="format to write"):
        write(read(path), path.with_suffix(".txt"))


def test_written_phasors_keep_their_base(relay, tmp_path):
    original = read(relay())
    back = read(write(original, tmp_path / "out.csv"))
    np.testing.assert_allclose(back.values("L1.i", PU), original.values("L1.i", PU))
