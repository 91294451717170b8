"""What all commands share: options, refusals, and users' text that stays text."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from swing_library import RULES, write_events, write_kb

import kbrun
from kbrun.studies.study import read_study

RECORD_OPTIONS = ("--map", "--encoding", "--rate", "--frequency", "--nominal")
READERS = "run why why-not console report inspect evaluate diff learn promote play"
MARKUP = "=1+1 [bold]x[/red] <script>"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_events(tmp_path / "events", (160, 500))
    write_kb(tmp_path / "kb")


@pytest.mark.parametrize("command", READERS.split())
def test_whatever_reads_records_takes_the_same_options(cli, command):
    shown = cli(command, "--help").out.split()
    assert [option for option in RECORD_OPTIONS if option not in shown] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run events --kb kb --engine fsat", "no engine 'fsat'"),
        ("run events --kb kb --map absent.toml", "absent.toml: cannot be read"),
        ("evaluate events --kb kb --rate often", "--rate: 'often'"),
        ("evaluate events --kb kb --report events/labels.csv", "must end in .html"),
        ("test kb --junit kb/operator.kbr", "must end in .xml"),
        ("run a**b.csv --kb kb", "a**b.csv: cannot be read"),
        pytest.param(f"run {'x' * 300}.csv --kb kb", "xxx.csv: ", id="long name"),
    ],
)
def test_a_mistake_is_told_once_and_before_any_work(cli, line, message):
    status, out, err = cli(*line.split())
    assert (status, out, err.count("error: ")) == (2, "", 1) and message in err


@pytest.mark.parametrize("text", ["", "input angle: deg\nfact far = angle > 90 deg\n"])
def test_no_rules_is_never_taken_for_a_steady_grid(cli, text):
    Path("bare.kbr").write_text(text)
    result = json.loads(cli("run", "events/e500.csv", "--kb", "bare.kbr", "--json").out)
    assert result["decision"] == "UNAVAILABLE"
    assert "has no rules" in cli("why", "events/e500.csv", "--kb", "bare.kbr").out


def test_many_events_keep_their_names_whole_on_a_narrow_screen(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    Path("events/e500.csv").rename("events/2024-03-02_north_0500.csv")
    out = cli("run", tmp_path / "events", "--kb", "kb").out
    assert f"In {tmp_path / 'events'}:" in out and "\n2024-03-02_north_0500.csv  OST" in out


def test_markup_stays_text(cli):
    rules = RULES.replace("backstop", f'backstop "{MARKUP}"')
    rules = rules.replace("angle: deg", f'angle: deg (channel: "{MARKUP}")')
    Path("kb/operator.kbr").write_text(rules)
    event = Path("events/e500.csv")
    text = event.read_text().replace("angle [", f"{MARKUP} [")
    event.write_text(text.replace("fault\n", "fault,\x1b[2J [bit]\n").replace("0\n", "0,1\n"))
    for command in ("inspect", "run --kb kb", "why --kb kb", "why-not --kb kb"):
        status, out, err = cli(*command.split(), event)
        assert status == 0 and MARKUP in out and "\x1b" not in out + err
    assert cli("report", event, "--kb", "kb", "--output", "page.html").status == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_a_folder_gives_every_event_and_no_lock_file(cli):
    for name in ("failed.csv", "~$e.xlsx", "._e.csv", "e.txt"):
        Path("events", name).write_text(Path("events/e500.csv").read_text())
    status, out, err = cli("run", "events", "--kb", "kb")
    assert status == 0 and "3 events: 2 OST" in out and "e.txt: left out" in err


def test_the_table_of_many_events_suits_a_legacy_console():
    command = [sys.executable, "-m", "kbrun", "run", "events", "--kb", "kb"]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert b"-----" in out and b"\\u" not in out


def test_a_pattern_names_an_event_where_the_shell_leaves_it(cli):
    assert "was tripped" in cli("why", "events/e5*.csv", "--kb", "kb").out


@pytest.mark.parametrize("line", ["evaluate events --kb kb", "learn events --kb kb"])
def test_labelled_times_far_outside_their_record_are_refused(cli, line):
    Path("events/labels.csv").write_text("file,label,t_slip\ne500.csv,unstable,920\n")
    status, _, err = cli(*line.split())
    assert status == 2 and "e500.csv: its t_slip is 920 s, but it runs from 0 to 1.19 s" in err


def test_replace_spares_rules_that_were_written_by_hand(cli):
    Path("mine.kbr").write_text(RULES)
    status, _, err = cli("learn", "events", "--kb", "kb", "--output", "mine.kbr", "--replace")
    assert (status, Path("mine.kbr").read_text()) == (2, RULES) and "no earlier candidate" in err


def test_toml_takes_any_letter_case_and_decimal_commas(cli):
    keys = 'Format = 1\n[Sources]\nOperator = "operator.kbr"\n[SETTINGS]\nlimit = "{} deg"\n'
    Path("kb/kb.toml").write_text(keys.format("102,5"))
    assert cli("run", "events/e500.csv", "--kb", "kb").out.startswith("OST")
    assert kbrun.load("kb").run(kbrun.read("events/e500.csv")).ost_time == 0.41
    write_events(Path("more"))
    assert cli("learn", "more", "--kb", "kb", "--folds", 2, "--output", "new").status == 0
    Path("kb/kb.toml").write_text(keys.format("1,025"))
    assert "decimals or thousands" in cli("run", "events/e500.csv", "--kb", "kb").err
    Path("study.toml").write_text('Model = "SMIB"\nEVENTS = 3')
    study = read_study(Path("study.toml"))
    assert (study.model, study.events, study.frame_rate) == ("smib", 3, 100)


@pytest.mark.parametrize(
    "remark", ["# ~{ab~}", "# plain\n" * 40_000 + "# 120°"], ids=["hz", "late"]
)
def test_a_rule_file_in_utf_8_is_read_as_it_is(remark):
    Path("r.kbr").write_text(RULES + remark, encoding="utf-8")
    assert kbrun.load("r.kbr").base.files[0].text == RULES + remark
