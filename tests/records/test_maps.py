import json

import numpy as np
import pytest

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import DEGREE, PLAIN, PU, parse_unit
from kbrun.records.channel_map import ChannelMap, load_map
from kbrun.records.columns import Columns
from kbrun.records.mapping import map_channels
from kbrun.records.reader import read
from kbrun.records.recording import Column

LINE = """[line.N]
nominal = "110 kV"
voltage = ["Va", "Vb", "Vc"]
current = ["Ia", "Ib", "Ic"]
"""


def rows(header, cells):
    return "\n".join([header, *(f"{n / 50},{cells}" for n in range(10))])


def test_bases_bits_and_direction(relay, save):
    text = LINE + 'reverse_current = true\ninputs.quiet = { column = "ZONE 1", invert = true }'
    record = read(relay(), save("map.toml", text))
    assert record.values("N.i", PU)[-1] == pytest.approx(500 / 524.86, rel=1e-3)
    assert record.values("N.i_angle", DEGREE)[-1] == pytest.approx(150, abs=0.1)
    assert record.values("N.quiet", PLAIN)[[0, -1]].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"Vb", "Vc"', '"Vc", "Vb"', "two phases of the voltages of N are swapped"),
        ('"Ia", "Ib"', '"Ib", "Ia"', "two phases of the currents of N are swapped"),
        ("110 kV", "220 kV", "220 kV, is implausible: the record shows 110 kV"),
        ("110 kV", "63.5 kV", "`nominal` is the line-to-line voltage"),
        ("110 kV", "110 V", "check V against kV"),
        ('"110 kV"', "110", "write '110 kV'"),
        ('"Va"', '"Ia"', "'Ia' is mapped as a voltage, but is in 'A'"),
        ('"Va"', '"Vb"', "the same channel is given for two phases"),
        ('"Va"', '"Vaa"', "did you mean 'Va'"),
        ('"Va", ', "", "give the three phases"),
        ("nominal", "nomnal", "did you mean 'nominal'"),
        ("[line.N]", "frequenzy = 50\n[line.N]", "did you mean 'frequency'"),
        ("[line.N]", "frequency = 60\n[line.N]", "runs at 50 Hz, not the nominal 60 Hz"),
    ],
)
def test_a_wrong_map_names_its_cause(relay, save, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(relay(), save("map.toml", LINE.replace(old, new)))


def test_a_reversed_phase_is_named(relay, waves):
    with pytest.raises(InputError, match="polarity reversed"):
        read(relay(values=waves(np.arange(400) / 1000) * [1, 1, 1, 1, -1, 1]))


def test_dead_data_is_no_mistake_of_the_map(relay, save):
    noise = np.random.default_rng(1).normal(0, 0.1, (400, 6))
    for values in (noise, 0 * noise):
        assert read(relay(values=values), save("map.toml", LINE)).values("N.v", PU)[-1] < 0.01


def test_the_nominal_voltage_is_asked_for(relay):
    path = relay()
    path.write_text(path.read_text().replace("110,0.1", "1,1"))
    with pytest.raises(InputError, match="--nominal"):
        read(path).values("L1.v", PU)
    assert read(path, nominal="110 kV").values("L1.v", PU)[-1] == pytest.approx(1, abs=1e-3)


def test_an_event_table_in_volts_and_amperes(save):
    header = "time [s],G1.v [V],G1.v_angle [rad],G1.i_re [kA],G1.i_im [kA],G1.p [MW],G1.x [pu]"
    path = save("event.csv", rows(header, "11547,1,3,4,100,0.5"))
    text = '[generator.G1]\nnominal = "20 kV"\n'
    with pytest.raises(InputError, match="`rating`"):
        read(path, save("map.toml", text)).values("G1.i", PU)
    record = read(path, save("map.toml", text + 'rating = "200 MVA"'))
    found = [record.values(f"G1.{signal}", PU)[0] for signal in "vip"]
    assert found == pytest.approx([1, 0.866, 0.5], rel=1e-3)
    assert record.values("G1.v_angle", DEGREE)[0] == pytest.approx(57.2958)
    assert record.values("G1.x", parse_unit("ohm"))[0] == pytest.approx(1)


def test_voltages_between_phases(relay, waves, save):
    values = waves(np.arange(400) / 1000)
    values[:, :3] -= np.roll(values[:, :3], -1, axis=1)
    record = read(relay(values=values), save("map.toml", LINE + "line_to_line = true"))
    assert record.values("N.v", PU)[-1] == pytest.approx(1, abs=1e-3)
    assert record.values("N.v_angle", DEGREE)[-1] == pytest.approx(0, abs=0.1)


def test_waveforms_in_a_table_need_the_frequency(waves, tmp_path):
    time, path = np.arange(400) / 2000, tmp_path / "waves.csv"
    header = "time [s],Va [kV],Vb [kV],Vc [kV],Ia [A],Ib [A],Ic [A]"
    np.savetxt(path, np.column_stack([time, waves(time)]), delimiter=",", header=header)
    with pytest.raises(InputError, match="--frequency"):
        read(path)
    assert read(path, frequency=50, nominal="110 kV").values("L1.v", PU)[-1] == pytest.approx(1)


def test_both_line_ends_align_by_their_clocks(relay, waves, save):
    late = waves(np.arange(480) / 1200 + 0.1234)
    relay("south", np.arange(480) / 1200, values=late, start="02/03/2024,10:00:00.123400")
    ends = LINE + 'file = "north"\n' + LINE.replace(".N", ".S") + 'file = "south.cfg"'
    record = read(relay("north"), save("map.toml", 'files = ["south.cfg"]\n' + ends))
    apart = record.values("N.v_angle", DEGREE) - record.values("S.v_angle", DEGREE)
    both = (record.time > 0.145) & (record.time < 0.399)
    assert apart[both] == pytest.approx(0, abs=0.1)
    assert np.isnan(apart[record.time < 0.14]).all()
    assert list(record.status) == ["Zone 1 #1", "Zone 1 #2"]


def test_records_of_different_hours_are_refused(relay):
    with pytest.raises(InputError, match=r"begins 3599\.6 s after north\.cfg ends"):
        read([relay("north"), relay("south", start="02/03/2024,11:00:00")])


def test_one_file_for_each_pmu(save):
    def pmu(name, clock, first):
        lines = (f"2024-03-02 {clock % (n / 50)},{n}" for n in range(first, first + 4))
        return save(f"{name}.csv", "\n".join([f"time,{name}.v [pu]", *lines]))

    record = read([pmu("G1", "10:00:%06.3fZ", 0), pmu("G2", "11:00:%06.3f+01:00", 2)])
    np.testing.assert_equal(record.values("G1.v", PU), [0, 1, 2, 3, np.nan, np.nan])
    np.testing.assert_equal(record.values("G2.v", PU), [np.nan, np.nan, 2, 3, 4, 5])


def test_a_map_works_on_columns_in_memory():
    channel_map = ChannelMap.model_validate({"line": {"N": {"nominal": "110 kV", "voltage": "V1"}}})
    channels = map_channels(channel_map, Columns([Column("V1", np.array([63509j]), "V")]))
    assert channels["N.v"].values * channels["N.v"].factor_to(PU, "N.v") == pytest.approx(1, 1e-4)
    assert channels["N.v_angle"].values == pytest.approx(90)


def test_the_example_maps_are_valid(root):
    paths = list((root / "examples/maps").glob("*.toml"))
    assert paths
    assert all(list(load_map(path).elements()) for path in paths)


def test_inspect_drafts_a_map_that_reads_the_field_record(shared, cli, tmp_path):
    path, draft = shared / "records/comtrade/wisp/2.cfg", tmp_path / "map.toml"
    assert cli("inspect", path, "--output", draft).status == 0
    drafted = {element.current: element.voltage for _, _, element in load_map(draft).elements()}
    for _, _, element in load_map(shared / "records/maps/wisp-2.toml").elements():
        assert drafted[element.current] == element.voltage
    assert len(read(path, draft, nominal="110 kV").kinds) == len(drafted)
    assert "exists already" in cli("inspect", path, "--output", draft).err


def test_inspect_shows_changes_and_keeps_markup_as_text(relay, cli, save):
    path = relay()
    path.write_text(path.read_text().replace("Zone 1", "[red]Z1[/]"))
    shown = cli("inspect", path).out
    assert "[red]Z1[/]" in shown and "on 0.100" in shown and "[line.L1]" in shown
    found = json.loads(cli("inspect", path, "--json", "--map", save("map.toml", LINE)).out)
    assert found["elements"][0]["i"] == "500 A"
