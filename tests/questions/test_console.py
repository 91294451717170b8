import io

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

import kbrun
from kbrun.cli.console_commands import COMMANDS
from kbrun.cli.console_loop import Completions
from kbrun.cli.desk import Desk
from kbrun.live.journal import EVENT, Entry, Journal


@pytest.fixture
def session(cli, monkeypatch, tmp_path):
    """Type lines at the console; its output comes back without line breaks."""
    monkeypatch.chdir(tmp_path)

    def run(lines, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        outcome = cli("console", *arguments)
        assert outcome.status == 0
        return " ".join(outcome.out.split()), outcome.err

    return run


def test_moving_in_time_changes_the_answers(session, swing, limit_kb):
    lines = [f"open {swing(212)}", "next", "why", "step 100 ms", "Why not G3?", "next", "step -1"]
    out, err = session(lines, "--kb", limit_kb)
    assert err == ""
    assert "0.250 s: OSB for G3" in out
    assert "G3 was not tripped at 0.350 s: size was 82 deg" in out
    assert "0.610 s: OST for G3; OSB for G3" in out
    assert out.endswith("0.600 s: OSB for G3")


def test_a_setting_can_be_tried_and_taken_back(session, swing, limit_kb):
    out, _ = session(["set limit = 100 deg", "set", "reset"], swing(112), "--kb", limit_kb)
    before, tried, listed, after = out.split("kbrun> ")
    assert "OSB: nothing was tripped" in before
    assert "tripped G3 at 0.950 s" in tried
    assert "limit 100 deg changed" in listed
    assert "OSB: nothing was tripped" in after


def test_typed_measurements_get_a_decision(session, limit_kb):
    lines = ["measure G3.angle = 40", "ramp angle=2 rad for 1 s", "measure angle=130 for 50 ms"]
    out, err = session([*lines, "why-not", "measure angle = 130 deg"], "--kb", limit_kb)
    assert err == ""
    assert "0.190 s: NONE" in out
    assert "1.190 s: OSB for G3" in out
    assert "40 of 60 ms" in out
    assert "tripped G3 at 1.260 s" in out


def test_an_input_that_was_not_typed_is_unknown(session, limit_kb):
    out, _ = session(["measure vt_failed = false for 1 s"], "--kb", limit_kb)
    assert "UNAVAILABLE: nothing can be decided" in out


def test_plot_rules_signals_and_vetoes(session, swing, limit_kb):
    path = swing(212, vt_failed=[(0, 1)])
    lines = ["at 1", "plot G3.size", "rules", "rules swing", "signals size", "vetoes"]
    out, err = session(lines, path, "--kb", limit_kb)
    assert err == ""
    assert "G3.size [deg] 212 | *" in out
    assert "bad_voltage veto OST 70" in out
    assert "when size > 60 deg then OSB" in out
    assert "G3.size 212 deg" in out
    assert "for G1: none" in out
    assert 'for G3 └── rule bad_voltage "No trip on a failed VT" vetoes OST' in out


def test_a_saved_event_opens_with_the_knowledge_that_decided_it(session, swing, limit_kb, tmp_path):
    overrides = {"limit": "100 deg"}
    known = {"kb": str(limit_kb), "kb_hash": kbrun.load(limit_kb, overrides).hash}
    journal = Journal(tmp_path / "live.sqlite")
    journal.add([Entry(EVENT, decision="OST", event=swing(112).name, overrides=overrides, **known)])
    out, err = session(["open 1", "why", "open 2"], journal.path)
    assert "G3 was tripped at 0.950 s" in out
    assert "Live, it was" not in out
    assert "there is no event 2" in err
    out, _ = session(["open 1"], journal.path, "--kb", limit_kb)
    assert "Live, it was OST" in out


@pytest.mark.parametrize("opened", [False, True])
def test_no_typo_ends_it_or_spoils_the_event(session, swing, limit_kb, opened):
    typos = ["", "[/x]", '"', "-1e999", "x=", "limit = 3 kV", "angle=1 for 0 s", "angle=1 for 9999"]
    commands = [name for name in (*COMMANDS, "help", "wyh") if name != "close"]
    lines = [f"{name} {typo}" for name in commands for typo in typos]
    out, err = session(
        [*lines, "at all", "why", "quit", "help"], *[swing(212), "--kb", limit_kb] * opened
    )
    assert " failed: " not in err
    assert "did you mean 'why'" in err
    assert out.endswith("quit")
    assert ("G3 was tripped at 0.610 s" in out.rpartition("> why")[2]) == opened


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("wh", ["why", "why-not"]),
        ("why not g", ["G1", "G3"]),
        ("set l", ["limit"]),
        ("plot G3.s", ["size"]),
    ],
)
def test_completion(swing, limit_kb, typed, offered):
    desk = Desk(kbrun.read)
    desk.open(kbrun.read(swing(112)), kbrun.load(limit_kb))
    found = Completions(desk).get_completions(Document(typed), CompleteEvent())
    assert [completion.text for completion in found] == offered
