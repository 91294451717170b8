"""One event, saved in many ways, is decided alike."""

import numpy as np
import polars as pl
import pytest

import kbrun
from kbrun.records.writer import write

ANGLES = """
each generator {
  input angle: deg
  rule swinging when rate(angle, over: 40 ms) > 100 deg/s then OSB
  rule slip when timer(angle > 121 deg, pickup: 40 ms) then OST
}
"""


def outputs(kb, record):
    result = kb.run(record)
    return result.decision, [(one.output, one.element, round(one.on, 6)) for one in result.outputs]


def table(separator=",", decimal=".", unit="deg", title="", encoding="utf-8"):
    def save(frame, path):
        if unit == "rad":
            frame = frame.with_columns(pl.nth(1).radians()).rename(
                {"G1.angle [deg]": "G1.angle [rad]"}
            )
        text = frame.write_csv(separator=separator, decimal_comma=decimal == ",")
        path.write_bytes((title + text).encode(encoding))

    return save


def converted(frame, path):
    frame.write_csv(path.with_name("plain.csv"))
    write(kbrun.read(path.with_name("plain.csv")), path)


FORMS = {
    "plain.csv": table(),
    "semicolons.csv": table(";", ","),
    "utf16.csv": table("\t", encoding="utf-16"),
    "titled.csv": table(title="Exported from the historian\n\n"),
    "radians.csv": table(unit="rad"),
    "event.xlsx": lambda frame, path: frame.write_excel(path, position="B3"),
    "event.parquet": pl.DataFrame.write_parquet,
    "event.cfg": converted,
    "event.cff": converted,
}


@pytest.mark.parametrize("name", FORMS)
def test_a_table_in_any_form(tmp_path, save, name):
    time = np.arange(101) / 100
    frame = pl.DataFrame({"time [s]": time, "G1.angle [deg]": 10.5 + 160 * time**2})
    FORMS[name](frame, tmp_path / name)
    found = outputs(kbrun.load(save("angles.kbr", ANGLES)), kbrun.read(tmp_path / name))
    assert found == ("OST", [("OSB", "G1", 0.34), ("OST", "G1", 0.88)])


@pytest.mark.parametrize(
    "form",
    [
        {"form": "BINARY"},
        {"form": "BINARY32", "year": "2013"},
        {"form": "FLOAT32", "year": "2013"},
        {"rates": []},  # only time stamps
    ],
)
def test_a_slip_in_any_comtrade_form(root, relay, form):
    line = kbrun.load("line")
    samples = np.loadtxt(root / "examples/line/slip.dat", delimiter=",")[:, 2:]
    values = samples * ([0.005] * 3 + [0.05] * 3)  # the example's 220 kV line, at 110 kV
    time = np.arange(len(values)) / 800

    def decided(**how):
        path = relay(time=time, values=values, **how)
        return outputs(line, kbrun.read(path, nominal="110 kV"))

    as_text = decided(form="ASCII")
    assert as_text[0] == "OST" and decided(**form) == as_text
