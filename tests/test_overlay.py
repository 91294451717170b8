import comtrade
import numpy as np
import pytest

import kbrun

RULES = """
each line {
  input r: ohm
  let depth = 30 ohm - r
  fact near = depth > 10 ohm
  rule block when near then OSB
}
"""


@pytest.fixture
def run(cli, tmp_path):
    (tmp_path / "a.kbr").write_text(RULES)
    rows = "".join(f"{frame / 100},{r}\n" for frame, r in enumerate([30, 25, 15, 10, 25]))
    (tmp_path / "event.csv").write_text(f"time [s],L1.r [ohm]\n{rows}")

    def write(name):
        target = tmp_path / name
        outcome = cli("run", tmp_path / "event.csv", "--kb", tmp_path / "a.kbr", "--output", target)
        return outcome, target

    return write


def test_csv_holds_signals_facts_and_outputs(run):
    written = kbrun.read(run("out.csv")[1])
    assert written.channel("L1.depth").values.tolist() == [0, 5, 15, 20, 5]
    assert written.status["L1.near"].tolist() == [0, 0, 1, 1, 0]
    assert written.status["L1.OSB"].tolist() == [0, 0, 1, 1, 0]
    assert not written.status["L1.OST"].any()


def test_the_comtrade_package_reads_it_back(run):
    written = comtrade.load(str(run("out.cfg")[1]))
    depth = written.analog[written.analog_channel_ids.index("L1.depth")]
    assert np.allclose(depth, [0, 5, 15, 20, 5], atol=0.01)
    assert list(written.status[written.status_channel_ids.index("L1.OSB")]) == [0, 0, 1, 1, 0]


def test_the_event_is_never_overwritten(run):
    outcome, target = run("event.csv")
    assert outcome.status == 2
    assert "L1.r [ohm]" in target.read_text().splitlines()[0]
    assert "depth" not in target.read_text()


def test_the_file_is_written_even_if_printing_is_cut_short(run, monkeypatch):
    def interrupted(*arguments):
        raise SystemExit(1)  # as Rich does on a closed pipe

    monkeypatch.setattr("kbrun.report.decisions.show_event", interrupted)
    assert run("out.csv")[1].exists()
