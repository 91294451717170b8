"""What all commands share: options, refusals, and users' text that stays text."""

import json
from pathlib import Path

import pytest
from swing_library import RULES, write_events, write_kb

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
