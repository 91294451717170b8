import pickle
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import DEGREE, PLAIN, PU, parse_unit
from kbrun.records.cells import numbers_among_words, plain_numbers
from kbrun.records.reader import read
from kbrun.records.table import read_table

TIME = np.arange(150) / 60
VOLTS, ANGLES = np.round(1 + 0.03 * np.sin(TIME), 4), np.round(70 * TIME - 90, 2)
HEADER = "time [s],G1.v [pu],G1.v_angle [deg]"
NOON = datetime(2024, 3, 2, 12)


def table(stamp=lambda time: f"{time:.6f}", header=HEADER):
    rows = (f"{stamp(t)},{v},{a}" for t, v, a in zip(TIME, VOLTS, ANGLES, strict=True))
    return "\n".join([header, *rows, ""])


def stamped(form, start=NOON):
    header = HEADER.replace("time [s]", "Date,Time" if "," in form else "Timestamp")
    return table(lambda time: f"{start + timedelta(seconds=time):{form}}", header)


def assert_clean(record):
    assert record.time == pytest.approx(TIME, abs=2e-6)
    assert record.values("G1.v", PU) == pytest.approx(VOLTS)
    assert record.values("G1.v_angle", DEGREE) == pytest.approx(ANGLES)


CLEAN = table()
BODY = CLEAN.partition("\n")[2]
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": HEADER.replace(",", ";") + "\n" + BODY.replace(",", ";").replace(".", ","),
    "notes that hold semicolons": CLEAN.replace("\n", ",a;b\n").replace("a;b", "note", 1),
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "a note of two lines": CLEAN.replace("\n", ',"a, b\nc"\n').replace('"a, b\nc"', "note", 1),
    "title": "Export 7,,\nStation,North\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\r\n,,\r\n\r\n"),
    "spaced names": CLEAN.replace("v_angle", "V Angle"),
    "upper case": CLEAN.upper(),
    "units row": "time,G1.v,G1.v_angle\ns,p.u.,°\n" + BODY,
    "round brackets": CLEAN.replace("[", "(").replace("]", ")"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "footer": CLEAN + "End of export\n",
    "newest first": "\n".join([HEADER, *BODY.splitlines()[::-1]]),
    "milliseconds": table(lambda time: f"{time * 1000:.3f}", HEADER.replace("[s]", "[ms]")),
    "rounded": table(lambda time: f"{time:.3f}"),
    "unix": table(lambda time: f"{1.7e9 + time:.6f}"),
    "iso": stamped("%Y-%m-%dT%H:%M:%S.%f+01:00"),
    "us": stamped("%m/%d/%Y %I:%M:%S.%f %p"),
    "month name": stamped("%d-%b-%y %H:%M:%S.%f"),
    "two columns": stamped("%d.%m.%Y,%H:%M:%S.%f"),
    "midnight": stamped("%m/%d/%Y %H:%M:%S.%f", datetime(2024, 3, 2, 23, 59, 59)),
    "no date": stamped("%H:%M:%S.%f", datetime(2024, 3, 2, 23, 59, 59)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_one(save, form):
    assert_clean(read(save("event.csv", FORMS[form])))


def test_utf_16(save):
    assert_clean(read(save("event.txt", FORMS["tabs"], "utf-16")))


@pytest.mark.parametrize("has_clock", [False, True])
def test_excel_and_parquet(save, tmp_path, has_clock):
    frame = pl.read_csv(save("event.csv", CLEAN))
    if has_clock:
        clock = pl.Series("Time", [NOON + timedelta(seconds=time) for time in TIME])
        frame = frame.drop("time [s]").insert_column(0, clock)
    frame.write_parquet(tmp_path / "event.parquet")
    frame.write_excel(tmp_path / "event.xlsx", position="B3")
    assert_clean(read(tmp_path / "event.parquet"))
    assert_clean(read(tmp_path / "event.xlsx"))


def test_lost_fractions_ask_for_the_rate(save):
    path = save("event.csv", stamped("%Y-%m-%d %H:%M:%S", NOON + timedelta(seconds=0.5)))
    with pytest.raises(InputError, match=r"(?s)fractions of a second were lost.*--rate"):
        read(path)
    with pytest.raises(InputError, match="do not fit 30 frames per second"):
        read(path, rate=30)
    record = read(path, rate="60 Hz")
    assert_clean(record)
    assert record.start == NOON + timedelta(seconds=0.5)


@pytest.mark.parametrize("word", ["", "NaN", "#N/A", "-1.#IND", "null", "inf", "Comm Fail"])
def test_words_for_no_number_are_unknown(save, word):
    record = read(save("event.csv", f"time [s],G1.v [pu]\n0,1\n0.1,{word}\n0.2,0.9\n"))
    np.testing.assert_equal(record.values("G1.v", PU), [1, np.nan, 0.9])


@pytest.mark.parametrize(
    "words", [("0", "32768", "8192"), ("0x0000", "0xC000", "0x2000"), ("Good", "Bad", "Suspect")]
)
def test_frames_that_the_pmu_disowns_are_unknown(save, words):
    rows = "".join(f"{n / 50},1,5,{word}\n" for n, word in enumerate(words))
    record = read(save("event.csv", f"{HEADER},G1.stat\n{rows}"))
    np.testing.assert_allclose(record.values("G1.v", PU), [1, np.nan, np.nan])


def test_the_last_row_of_a_switching_instant_counts(save):
    record = read(save("run.csv", "0, 1\n0.005, 2\n0.005, 3\n0.01, 4\n0.015, 5\n"))
    assert record.values("column 2", PLAIN).tolist() == [1, 3, 4, 5]
    assert "read as seconds" in record.notes[0]


def test_a_cut_last_row_is_unknown(save):
    record = read(save("event.csv", f"{HEADER}\n0,1,5\n0.1,1,5\n0.2,0."))
    np.testing.assert_equal(record.values("G1.v", PU), [1, 1, np.nan])


def test_a_long_gap_has_unknown_frames(save):
    record = read(save("event.csv", "time [s],x\n0,1\n0.02,1\n0.04,1\n3,1\n3.02,1\n"))
    assert record.time[np.isnan(record.values("x", PLAIN))] == pytest.approx([0.06, 2.98])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("G1.v [pu],G1.v_angle [deg]\n1,2\n", "no column tells the time"),
        ("time,G1.v [pu]\n0,1\n20,1\n40,1\n", "'time' has no unit"),
        ("time [s],G1.v\n0,1\n", "'G1.v' has no unit"),
        ("time [s],G1.v [furlong]\n0,1\n", "unknown unit 'furlong'"),
        ("time [s],G1.v [kV]\n0,1\n", "base is not known"),
        ("time [s],G1.v [pu]\n0,1\n1,1.0.3\n", "'1.0.3' in data row 2"),
        ("time [s],G1.v [pu]\n0,1\n1,1\n2,1,03\n", "line 4: has 3 cells"),
        ("time [s],G1.v [pu]\nabout 0,1\n1,1\n2,1\n3,1\n", "'about 0' in data row 1"),
        ("time [s],G2.v [pu]\n0,1\n", "did you mean 'G2.v'"),
        (CLEAN + BODY, "time steps back"),
        ('time [s],G1.v [pu]\n0,1\n1,"1\n2,1\n', "line 3: a quote"),
        ('time [s],G1.v [pu]\n0,1\n1,"1\n2,1\n3,1"\n4,1\n', "line 3: a quote"),
        ("time [ms];G1.v [pu]\n980;1\n1,000;1\n", "could mark decimals or thousands"),
    ],
)
def test_nothing_is_guessed(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read(save("event.csv", text)).values("G1.v", PU)


def test_a_plain_table_keeps_words_and_truth_values(save):
    text = "file,label,t_slip [s],place,ok\n007,stable,,21,TRUE\n008,unstable,1.8,L5-6,false\n"
    columns = read_table(save("labels.csv", text), text={"file"}).columns
    assert [(column.name, column.unit) for column in columns][1:3] == [
        ("label", ""),
        ("t_slip", "s"),
    ]
    expected = [["007", "008"], ["stable", "unstable"], [np.nan, 1.8], ["21", "L5-6"], [1, 0]]
    np.testing.assert_equal([column.values.tolist() for column in columns], expected)


def test_a_table_of_many_blocks(save, monkeypatch):
    monkeypatch.setattr("kbrun.records.table_body.BLOCK_CELLS", 30)
    assert_clean(read(save("event.csv", FORMS["footer"])))


@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("cells", [1000, 4])
def test_three_decimals_are_not_taken_for_thousands(save, monkeypatch, delimiter, mark, cells):
    monkeypatch.setattr("kbrun.records.table_body.BLOCK_CELLS", cells)
    text = "a;b\n1.006;1.249\n1.012;2.110\n1.020;\n1.031;12.000\n"
    columns = read_table(save("t.csv", text.replace(";", delimiter).replace(".", mark))).columns
    np.testing.assert_equal(columns[1].values, [1.249, 2.11, np.nan, 12])


def test_each_column_may_have_a_decimal_mark_of_its_own(save):
    text = "a;b;c\n0.990;0,5;132.790,5\n1.010;1,249;1.000\n"
    values = [column.values.tolist() for column in read_table(save("t.csv", text)).columns]
    assert values == [[0.99, 1.01], [0.5, 1.249], [132790.5, 1000]]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("t;b\n10:00:00,020;903\n10:00:00,040;1.497\n", [903, 1497]),
        ('t,b\n10:00:00.020,903\n10:00:00.040,"1,497"\n', [903, 1497]),
        ('t,b\n0.02,"1,200"\n0.04,Comm Fail\n', [1200, np.nan]),
        ("t;b\n0,02;1.200\n0,04;Comm Fail\n", [1200, np.nan]),
        ("t;b\n0.02;1,030\n0.04;1,201\n", [1.03, 1.201]),
        ("t;b\n0;230\xa0000,5\n1;1’200,25\n", [230000.5, 1200.25]),
        ("North, 5, 2027\nt, s;b, A\n0,02;1,5\n0,04;2,5\n", [1.5, 2.5]),
        ('t,b,c\n0,1,"x\ny, z, w\nv"\n1,2,\n', [1, 2]),
    ],
)
def test_marks_are_told_from_the_rest_of_the_table(save, text, values):
    column = read_table(save("t.csv", text)).columns[1].values
    numbers = numbers_among_words(column, "b", "") if column.dtype == object else column
    np.testing.assert_equal(numbers, values)


def test_numbers_that_excel_holds_as_text(tmp_path):
    frame = pl.DataFrame({"t": [0.5, 1.249], "a": ["1,030", "1,229"], "b": [1.249, 120]})
    frame.write_excel(tmp_path / "t.xlsx")
    values = [column.values.tolist() for column in read_table(tmp_path / "t.xlsx").columns]
    assert values == [[0.5, 1.249], [1.03, 1.229], [1.249, 120]]


def test_a_title_above_a_table_of_words(save):
    path = save("labels.csv", "Study;March\nFile;Label\na.csv;stable\n")
    assert [one.name for one in read_table(path, text=("file",)).columns] == ["File", "Label"]


@pytest.mark.parametrize(
    ("header", "encoding"),
    [("Winkel [°],b", "cp1252"), ("Süd [µs],b", "cp1252"), ("母线电压,线路电流", "gbk")],
)
def test_rows_of_numbers_do_not_drown_the_code_page(save, header, encoding):
    columns = read_table(save("t.csv", f"time [s],{header}\n{BODY * 9}", encoding)).columns
    assert header.startswith(columns[1].name) and columns[1].unit in header


def test_a_late_remark_may_be_in_any_code_page(save):
    table = read_table(save("t.csv", CLEAN + BODY * 20 + "Geprüft von uns\n", "cp1252"))
    assert len(table.columns[0].values) == 21 * len(TIME) and "--encoding" in table.notes[0]


def test_a_record_crosses_to_another_process(save):
    assert_clean(pickle.loads(pickle.dumps(read(save("event.csv", CLEAN)))))


def test_an_event_table_needs_no_heavy_library(save):
    script = "import sys, kbrun.records.reader as r; r.read(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, save("event.csv", CLEAN)]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert loaded.isdisjoint({"polars", "pandas", "pydantic", "comtrade"})


def test_public_labels(shared):
    labels = read_table(shared / "events/ieee39/labels.csv")
    assert len(labels.find("FILE").values) == 120
    assert set(labels.find("label").values) == {"stable", "unstable"}


@pytest.mark.parametrize(
    ("file", "column", "unit", "first"),
    [
        ("sim/powerfactory_ieee39.csv", '"G 02:s:phi"', "rad", -0.803680),
        ("sim/powerfactory_k2a.csv", '"G2:s:speed"', "pu", 1),
        ("sim/psse_exac1.csv", "2", "pu", 1.08),
        ("sim/psse_genrou_delta.csv", "2", "deg", 55.0949),
        ("sim/psse_multigen_line_trip.csv", '"ANGL 102[BUS 2 LV 20.000]EG"', "deg", 17.0961),
        ("pmu/sttp_single_measurement.csv", '"Flags"', "pu", 0),
    ],
)
def test_public_tables_open_with_a_map(shared, save, file, column, unit, first):
    text = f'[generator.G.inputs]\nx = {{ column = {column}, unit = "{unit}" }}'
    record = read(shared / "records" / file, save("map.toml", text))
    assert record.values("G.x", parse_unit(unit))[0] == pytest.approx(first)
    assert (np.diff(record.time) > 0).all()


SPELLINGS = ("{!r}", "{:.17e}", "{:+.3f}", " {:.0f} ", "{:012.4f}", "{:.0f}.")
ODD_CELLS = ("nan", "NaN", "", "true", "null", '"1"', "[1]", "1_0", "1,5", "1e999", "9" * 400, "-0")
CELLS = st.builds(str.format, st.sampled_from(SPELLINGS), st.floats()) | st.sampled_from(ODD_CELLS)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3), st.sampled_from(",;\t"))
@example([("1", "2"), ("",), ("3e2", "-4.5")], ";")
@example([("1",), ("2", "3", "4")], ",")
def test_the_quick_way_reads_numbers_as_python_does_or_not_at_all(rows, delimiter):
    lines = [delimiter.join(row) + "\n" for row in rows]
    numbers = plain_numbers(lines, delimiter, 2)
    cells = [line.split(delimiter) for line in lines if line.strip()]
    try:
        expected = np.array([[float(cell.replace("_", "?")) for cell in row] for row in cells])
    except ValueError:
        expected = np.empty(0)
    if expected.shape[1:] == (2,):
        np.testing.assert_array_equal(numbers, expected)
    else:
        assert numbers is None
