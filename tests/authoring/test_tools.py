"""kbrun test, fmt, diff and init, and the colours of rule text."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbrun
from kbrun.compiler.changes import changes
from kbrun.compiler.layout import formatted
from kbrun.compiler.parse import grammar, words_of
from kbrun.compiler.sources import shipped_names
from kbrun.kb.builtins import BUILTINS
from kbrun.kb.diagnostics import SourceFile
from kbrun.report.colouring import coloured

RULES = """\
each g {
  input x: deg (hold: 10 ms)
  setting limit = 100 deg
  let speed: deg/s = -rate(x^2 / 2 deg ^ 1, over: 20 ms) - -1 deg/s
  rule trip (priority: 60) when x > limit then OST
  rule idle "Never # here" when not (x > -9°) then OSB
  test "[bold]<a>" every 10 ms {
    at 0 ms set x = 0 deg
    from 0 ms to 100 ms ramp x = 200 deg
    at 60 ms expect OST by trip
  }
}
"""


def test_a_passing_run_names_the_rules_that_no_test_fires(cli, write):
    outcome = cli("test", write("r.kbr", RULES))
    assert outcome[:2] == (0, "r.kbr: 1 test passed\n  r.kbr:6: no test fires rule idle\n")


def test_a_failure_shows_expected_and_actual_values_and_reaches_junit(cli, write):
    failing, broken = write("r.kbr", RULES.replace("at 60", "at 50")), write("b.kbr", "let")
    outcome = cli("test", failing)
    assert outcome.status == 1
    for words in ("[bold]<a>", "r.kbr:10: at 50 ms", "actual:   not OST", "100 deg against 100"):
        assert words in outcome.out
    assert cli("test", failing, broken, "--junit", "j.xml").status == 2
    first, second = ElementTree.parse("j.xml").getroot()
    assert (first.get("failures"), second.get("errors")) == ("1", "1")
    assert first[0].get("name") == "[bold]<a>"
    assert "x = 100 deg" in first[0].find("failure").text


def test_an_expectation_between_frames_fails(cli, write):
    result = json.loads(cli("test", write("r.kbr", RULES.replace("at 60", "at 65")), "--json").out)
    assert "no frame falls there" in result["tests"][0]["failures"][0]["actual"]


def test_a_fact_may_be_called_unstable(cli, write):
    text = 'fact unstable = true test "" every 1 ms { at 0 expect unstable }'
    assert cli("test", write("r.kbr", text)).status == 0


def laid_out(text):
    return formatted(SourceFile("r.kbr", text))


def words(text):
    return [word.replace(" ", "") for word in words_of(SourceFile("", text))]


def test_fmt_lays_out_a_file_written_on_one_line():
    assert laid_out(re.sub(r"\s*\n\s*|(?<=[,:]) ", "   ", RULES).replace("10 ms", "10ms")) == RULES


GAPS = st.sampled_from([" ", " ", "  ", "\t", "\n", "\n\n\n", ' # a "b\n', "\n  #c  \n\n"])
TOKENS = list(words_of(SourceFile("", RULES)))


@given(st.lists(GAPS, min_size=len(TOKENS) + 1, max_size=len(TOKENS) + 1))
def test_fmt_is_idempotent_and_keeps_words_and_comments(gaps):
    text = "".join(gap + word for gap, word in zip(gaps, [*TOKENS, ""], strict=True))
    once = laid_out(text)
    assert laid_out(once) == once
    assert words(once) == words(RULES)
    assert re.findall('# a "b|#c', once) == re.findall('# a "b|#c', text)


def test_fmt_check_writes_nothing_and_windows_line_ends_stay(cli, write):
    path = Path(write("r.kbr", "\ufeffinput  x:deg # why\r\n"))
    assert cli("fmt", "--check", ".").status == 1
    assert b"x:deg" in path.read_bytes()
    assert cli("fmt", path, write("broken.kbr", "let  =")).status == 2
    assert path.read_bytes() == b"input x: deg  # why\r\n"
    assert Path("broken.kbr").read_text() == "let  ="
    assert cli("fmt", "--check", path).status == 0


@pytest.fixture
def events(write):
    for name, step in {"calm": 1, "deep": 9.5, "slip": 20}.items():
        rows = "".join(f"{n / 100},{n * step}\n" for n in range(11))
        write(f"events/{name}.csv", "time [s],G.x [deg]\n" + rows)
    return "events"


def test_diff_names_each_changed_event_and_where_it_parts(cli, write, events):
    old, new = write("a.kbr", RULES), write("b.kbr", RULES.replace("= 100 deg", "= 90 deg"))
    assert (
        "2 of 3 events change: 1 new trip, 1 trips 10 ms earlier"
        in cli("diff", old, new, events).out
    )
    write("events/labels.csv", "file,label\ncalm.csv,stable\ndeep.csv,stable\nslip.csv,unstable\n")
    outcome = cli("diff", old, new, events)
    assert outcome.status == 1
    assert "setting limit changed  b.kbr:3\n  - 100 deg (each g)\n  + 90 deg" in outcome.out
    assert "deep.csv: new false trip" in outcome.out
    assert "they part at 0.050 s, frame 5: nothing -> OST G, OSB G" in outcome.out
    tried = json.loads(cli("diff", old, old, events, "--set", "limit=300 deg", "--json").out)
    assert tried["summary"] == "1 of 3 events changes: 1 new miss"


def test_layout_is_no_change_and_a_new_name_changes_no_event(cli, write, events):
    old = write("a.kbr", RULES)
    assert (
        cli("diff", old, write("b.kbr", RULES.replace("x > limit", "(x>limit) # c\n"))).status == 0
    )
    outcome = cli("diff", old, write("c.kbr", RULES.replace("trip", "split")), events)
    assert outcome.status == 0
    assert "rule split added" in outcome.out
    assert "0 of 3 events change" in outcome.out


def test_diff_reports_an_unreadable_event_and_compares_the_rest(cli, write, events):
    old = write("a.kbr", RULES)
    outcome = cli("diff", old, old, events, "absent.csv")
    assert (outcome.status, "absent.csv" in outcome.err) == (2, True)
    assert "0 of 3 events change" in outcome.out


@pytest.mark.parametrize("name", shipped_names())
def test_init_makes_a_copy_that_stands_alone(cli, tmp_path, name):
    assert cli("init", tmp_path, "--from", name).status == 0
    copy = kbrun.load(tmp_path).base
    assert all(Path(file.name).is_relative_to(tmp_path) for file in copy.files)
    assert changes(kbrun.load(name).base, copy) == []


def test_the_settings_that_init_offers_are_those_in_force(cli, tmp_path):
    cli("init", tmp_path)
    manifest = tmp_path / "kb.toml"
    text, count = re.subn(r"(?m)^# (\w+ = )", r"\1", manifest.read_text())
    manifest.write_text(text)
    assert count > 5
    assert changes(kbrun.load("line").base, kbrun.load(tmp_path).base) == []


def test_init_never_overwrites(cli, write):
    mine = Path(write("kb/map.toml", "mine"))
    outcome = cli("init", "kb")
    assert (outcome.status, "exists already" in outcome.err) == (2, True)
    assert (list(Path("kb").iterdir()), mine.read_text()) == ([mine], "mine")


def test_rule_text_is_coloured_by_its_words():
    text = coloured('not timer(rate > 3 deg/s) or c == "[red]"')
    styled = [text.plain[span.start : span.end] for span in text.spans]
    assert styled == ["not", "timer", "3 deg/s", "or", '"[red]"']


def test_the_editor_grammar_knows_every_keyword_and_built_in(root):
    patterns = json.loads((root / "editors/kbr.tmLanguage.json").read_bytes())["patterns"]

    def scope(text):
        return next((one.get("name") for one in patterns if re.match(one["match"], text)), "")

    keywords = [one.pattern.value for one in grammar().terminals if one.pattern.value.isalpha()]
    assert "when" in keywords
    assert [w for w in keywords if not scope(w).startswith(("keyword", "constant"))] == []
    assert [name for name in BUILTINS if scope(f"{name}(") != "support.function.kbr"] == []
