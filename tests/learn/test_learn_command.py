import json

import numpy as np
import polars as pl
import pytest
from swing_library import CLEARING, write_events, write_kb

import kbrun
from kbrun.learn.table_rows import Choice
from kbrun.studies.candidates import candidate
from kbrun.studies.gathering import features_in, gather
from kbrun.studies.library import read_library


@pytest.fixture
def study(tmp_path):
    return write_events(tmp_path / "events"), "--kb", write_kb(tmp_path / "kb")


def test_a_learned_candidate_trips_sooner_and_the_original_stays(cli, tmp_path, study):
    events, _, kb = study
    before, new, page = kbrun.load(kb).hash, tmp_path / "new", tmp_path / "page.html"
    status, out, _ = cli("learn", *study, "--output", new, "--report", page)
    assert status == 0 and "A tree of 2 leaves" in out and kbrun.load(kb).hash == before
    text = (new / "self.kbr").read_text(encoding="utf-8")
    assert "12 events in events" in text and tmp_path.name not in text
    assert 'use "operator.kbr"' in text and "when velocity > 300 deg/s" in text
    assert "# Kept by hand." in (new / "kb.toml").read_text()
    assert page.read_text(encoding="utf-8").count("<img") == 2
    (score,) = json.loads(cli("evaluate", events, "--kb", new, "--json").out)["scores"]
    assert (score["false_trips"]["count"], score["sources"]) == (0, {"self": 6})
    assert score["decision_time"]["max"] == pytest.approx(0.02)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events", "kb", "new", "page.html"]


@pytest.mark.parametrize(("source", "first"), [("self", CLEARING), ("idss", CLEARING + 0.1)])
def test_rows_are_the_frames_on_which_the_source_votes(study, source, first):
    events = read_library([study[0]])
    with candidate(study[2], source, None) as draft:
        rows = gather(draft.kb, events, source, features_in(draft.kb.base, Choice()))
    assert [feature.name for feature in rows.features] == ["ahead", "velocity"]
    assert rows.time.min() == pytest.approx(first, abs=0.011) and rows.time.min() >= CLEARING
    assert rows.time[rows.event == 6].max() == pytest.approx(events[6].t_slip, abs=0.011)


def test_nothing_is_written_over_unasked(cli, tmp_path, study):
    new = tmp_path / "new"
    assert "running knowledge" in cli("learn", *study, "--output", study[2], "--replace").err
    assert "no knowledge base" in cli("learn", *study, "--output", study[0], "--replace").err
    assert cli("learn", *study, "--output", new).status == 0
    assert "--replace" in cli("learn", *study, "--output", new).err
    assert cli("learn", *study, "--output", new, "--replace", "--source", "idss").status == 0
    assert kbrun.load(new).base.trees == ("idss",)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_plain_table_with_units_categories_and_coded_classes(cli, tmp_path, suffix):
    random = np.random.default_rng(0)
    angle, kind = random.integers(0, 20, 300) * 10.0, random.choice(["bus", "line"], 300)
    slips = (angle > 100) & (kind == "bus")
    columns = {"Case": np.arange(300) // 3, "time": slips * 1.0, "Rotor angle [deg]": angle}
    table = pl.DataFrame(columns | {"kind": kind, "Class": slips.astype(int)})
    path = tmp_path / f"rows{suffix}"
    table.write_csv(path, separator=";") if suffix == ".csv" else table.write_excel(path)
    assert "--unstable" in cli("learn", path).err
    status, out, _ = cli("learn", path, "--unstable", "1", "--output", tmp_path / "new", "--json")
    assert status == 0 and json.loads(out)["chosen"]["leaves"] == 3
    kb = kbrun.load(tmp_path / "new")
    for x, word, decision in [(110, "bus", "OST"), (100, "bus", "OSB"), (190, "line", "OSB")]:
        session = kb.start()
        states = [session.step(t, {"Rotor angle": float(x), "kind": word}) for t in (0, 0.05)]
        assert states[-1].decision == decision


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,label\n1,stable\n2,stable\n", "no unstable rows"),
        ("a,label\n1,stable\n2,stable\n3,unstable\n", "at least 2 separate unstable"),
        ("a,label\n1,stable\n2,\n", "data row 2: 'label' is empty"),
        ("a,label\n1,stable\n2,unstabel\n", "'unstabel'"),
        ("a,b,label\n1,1.5 deg,stable\n2,2.5 deg,unstable\n", "'1.5 deg' in data row 1"),
        ("a,b\n1,2\n", "give --label"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(cli, tmp_path, text, message):
    (tmp_path / "rows.csv").write_text(text)
    status, _, err = cli("learn", tmp_path / "rows.csv")
    assert status == 2 and message in err
