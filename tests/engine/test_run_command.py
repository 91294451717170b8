import json
import subprocess
import sys

import pytest

RULES = """
setting limit = 120 deg
each generator {
  input angle: deg
  rule swinging when angle > 40 deg then OSB
  rule slip "Past the limit" when angle > limit then OST
}
"""


@pytest.fixture
def kb(tmp_path):
    (tmp_path / "scheme.kbr").write_text(RULES)
    return tmp_path / "scheme.kbr"


@pytest.fixture
def write(tmp_path):
    """An event in which G1's angle rises to `peak` in one second."""

    def make(name, peak, heading="G1.angle [deg]"):
        path = tmp_path / "events" / name
        path.parent.mkdir(exist_ok=True)
        rows = "".join(f"{n / 50},{peak * n / 50}\n" for n in range(51))
        path.write_text(f"time [s],{heading}\n{rows}")
        return path

    return make


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_one_event_leads_with_a_sentence_and_shows_the_trace(cli, kb, write):
    status, out, err = cli("run", write("a.csv", 200), "--kb", kb)
    assert (status, err) == (0, "")
    assert all(word in out.splitlines()[0] for word in ("OST", "G1", "0.620 s"))
    assert "124 deg against 120 deg" in out


@pytest.mark.parametrize("engine", ["fast", "experta"])
def test_json_has_a_line_for_each_event_in_the_order_given(cli, kb, write, engine):
    paths = [write("c.csv", 200), write("a.csv", 100), write("b.csv", 10)]
    status, out, _ = cli("run", *paths, "--kb", kb, "--json", "--engine", engine)
    assert status == 0
    assert [(r["event"], r["decision"], r["ost_time"], r["osb_time"]) for r in lines(out)] == [
        (str(paths[0]), "OST", 0.62, 0.22),
        (str(paths[1]), "OSB", None, 0.42),
        (str(paths[2]), "NONE", None, None),
    ]


def test_json_holds_traces_when_asked(cli, kb, write):
    (result,) = lines(cli("run", write("a.csv", 200), "--kb", kb, "--json", "--trace").out)
    assert [trace["rule"] for trace in result["traces"]] == ["swinging", "slip"]


def test_unreadable_files_do_not_stop_the_others(cli, kb, write, tmp_path):
    (tmp_path / "empty.csv").touch()
    paths = [tmp_path / "absent.csv", write("a.csv", 200), tmp_path / "empty.csv"]
    status, out, err = cli("run", *paths, "--kb", kb, "--json")
    assert status == 2
    assert [sorted(result) == ["error", "event"] for result in lines(out)] == [True, False, True]
    assert "absent.csv: cannot be read" in err
    assert "empty.csv: is empty" in err


def test_a_missing_channel_is_named_with_the_nearest(cli, tmp_path, write):
    (tmp_path / "one.kbr").write_text("input angle: deg\nrule r when angle > 9 deg then OSB")
    event = write("a.csv", 200, "angel [deg]")
    status, out, err = cli("run", event, "--kb", tmp_path / "one.kbr", "--json")
    assert status == 2
    assert "there is no channel 'angle'" in lines(out)[0]["error"]
    assert "'angel'" in err


def test_set_overrides_a_setting_and_the_result_says_so(cli, kb, write):
    event = write("a.csv", 100)
    (result,) = lines(cli("run", event, "--kb", kb, "--json", "--set", "limit=1 rad").out)
    assert (result["ost_time"], result["overrides"]) == (0.58, {"limit": "1 rad"})
    status, _, err = cli("run", event, "--kb", kb, "--set", "limt=1 rad")
    assert status == 2
    assert "did you mean 'limit'" in err


@pytest.mark.parametrize("name", ["events", "events/*.csv"])
def test_a_folder_or_a_pattern_gives_a_table(cli, kb, write, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write("a.csv", 200), write("b.csv", 100)
    status, out, _ = cli("run", name, "--kb", kb)
    rows = [line for line in out.splitlines() if ".csv" in line]
    assert status == 0
    assert ["OST" in row for row in rows] == [True, False]


def test_workers_give_what_one_process_gives(cli, kb, write, tmp_path):
    for number in range(70):
        write(f"{number:02}.csv", 3 * number, "G1.angle [kV]" if number == 9 else "G1.angle [deg]")
    arguments = ["run", tmp_path / "events", "--kb", kb, "--json", "--jobs"]
    alone = cli(*arguments, 1)
    assert [len(lines(alone.out)), alone.status] == [70, 2]
    # A process of its own has one thread, and is copied. Here, workers are started afresh.
    command = [sys.executable, "-m", "kbrun", *map(str, arguments), "2"]
    copied = subprocess.run(command, capture_output=True, text=True)
    assert (copied.returncode, copied.stdout, copied.stderr) == alone
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kbrun.studies.replay.can_fork", lambda: False)
        assert cli(*arguments, 2) == alone
