import base64
import hashlib
import re

import numpy as np
import pytest

import kbrun
from kbrun.engine.history import History
from kbrun.records.record import Channel, Record
from kbrun.report.characteristic import plane_of
from kbrun.report.review_trees import tree_view


@pytest.fixture
def page(cli, tmp_path):
    """The page's HTML, and the text of its charts."""

    def write(*arguments):
        path = tmp_path / "review.html"
        status, _, err = cli("report", *arguments, "--output", path)
        assert status == 0, err
        html = path.read_text("utf-8")
        charts = map(base64.b64decode, re.findall(r'base64,([^"]+)', html))
        return html, b"".join(charts).decode()

    return write


def test_the_page_has_the_verdict_the_trees_and_the_hashes(page, swing, tree_kb):
    path = swing(212)
    html, charts = page(path, "--kb", tree_kb)
    assert "<strong>OST.</strong> G3 was tripped at 0.730 s" in html
    assert hashlib.sha256(path.read_bytes()).hexdigest() in html
    assert kbrun.load(tree_kb).hash in html
    assert "The IDSS replica at 0.730 s: unstable" in html
    assert "angle [deg]" in charts
    assert not re.search(r"https?://|<script|<link", html)


def test_users_words_stay_text(page, event, tmp_path):
    rules = tmp_path / "odd.kbr"
    rules.write_text('input a: deg\nrule r "<script>x</script>" when a > 99 deg then OST')
    path = event({"a [deg]": [(0, 0), (2, 90)], "$\\bad{$ [bit]": [(0.99, 0), (1, 1)]})
    html, charts = page(path, "--kb", rules)
    assert "<script>" not in html
    assert "&lt;script&gt;" in html
    assert "Why there was no trip" in html
    assert "$\\bad{$" in charts


def test_a_record_with_no_usable_data_still_gets_a_page(page, event, limit_kb):
    html, _ = page(event({"G3.angle [deg]": [(0, 1), (0.01, np.nan)]}), "--kb", limit_kb)
    assert "<strong>UNAVAILABLE.</strong>" in html


def test_the_event_is_never_overwritten(cli, swing, limit_kb):
    path = swing(112)
    before = path.read_bytes()
    assert cli("report", path, "--kb", limit_kb, "--output", path).status == 2
    assert path.read_bytes() == before


def test_the_path_through_a_tree(swing, tree_kb):
    history = History(kbrun.load(tree_kb), kbrun.read(swing(130)))
    view = tree_view(history, "self", "G3", 1.0)
    assert [(one.depth, one.text, one.leads_to, bool(one.taken)) for one in view.branches] == [
        (0, "separation <= 100 deg", "leaf_1: stable", False),
        (0, "separation > 100 deg", "2 leaves, 1 unstable", True),
        (1, "lowest_angle <= -50 deg", "leaf_2: stable", False),
        (1, "lowest_angle > -50 deg", "leaf_3: unstable", True),
    ]


def borders(tmp_path, rules, channels):
    path = tmp_path / "relay.kbr"
    path.write_text(rules)
    record = Record("made", np.arange(100) / 100, channels)
    return plane_of(History(kbrun.load(path), record), "system").borders


def test_the_characteristic_comes_from_the_rules(tmp_path):
    z = np.linspace(30, -30, 100) + 1j * np.linspace(2, 3, 100) ** 2
    channels = {"v": Channel(abs(z), "kV"), "v_angle": Channel(np.angle(z, deg=True), "deg")}
    channels |= {"i": Channel(np.ones(100), "kA"), "i_angle": Channel(np.zeros(100), "deg")}
    rules = """
        input v: kV  input v_angle: deg  input i: kA  input i_angle: deg
        let z: ohm = phasor(v, v_angle) / phasor(i, i_angle)
        fact circle = mho(z, ahead: j * 10 ohm, behind: j * 4 ohm)
        fact box = quad(z, left: 1 ohm, right: 2 ohm, ahead: 3 ohm, behind: 4 ohm)
        fact slanted = real(z * phasor(1, 30 deg)) < 5 ohm
        fact no_border = v > 1 kV and abs(rate(v, over: 0 s)) > 1 kV/s
        rule trip when circle and box and slanted and no_border then OST
    """
    found = {one.name: one.points for one in borders(tmp_path, rules, channels)}
    assert abs(found["circle"] - 3j) == pytest.approx(7)
    assert found["box"][:4] == pytest.approx([-1 - 4j, 2 - 4j, 2 + 3j, -1 + 3j])
    assert (found["slanted"] * np.exp(1j * np.pi / 6)).real == pytest.approx(5)
    assert set(found) == {"circle", "box", "slanted"}


def test_blinders_on_a_straight_path(tmp_path):
    channels = {
        "r": Channel(np.linspace(30, -30, 100), "ohm"),
        "x": Channel(np.full(100, 5.0), "ohm"),
    }
    rules = "input r: ohm input x: ohm rule trip when abs(r) < 8 ohm and x < 30 ohm then OST"
    assert [one.points[0] for one in borders(tmp_path, rules, channels)] == pytest.approx(
        [8, -8, 30j]
    )


def test_the_field_record_shows_its_relay_bits_and_impedance(page, shared):
    records = shared / "records"
    path, channel_map = records / "comtrade/wisp/2.cfg", records / "maps/wisp-2.toml"
    html, charts = page(path, "--kb", "line", "--map", channel_map)
    assert "SHA-256 of 2.dat" in html
    assert "1_ступень_ДЗ" in charts
    assert "R [ohm]" in charts
