import json
from pathlib import Path

import pytest
from swing_library import RULES, write_events, write_kb

import kbrun
from kbrun.studies import folders


@pytest.fixture
def promote(cli, tmp_path):
    events, running = write_events(tmp_path / "events", (160, 500)), write_kb(tmp_path / "running")

    def run(rules, *more):
        candidate = write_kb(tmp_path / "candidate", rules)
        outcome = cli("promote", candidate, events, "--kb", running, *more)
        return outcome, (running / "operator.kbr").read_text()

    return run


def test_a_better_candidate_is_promoted_and_the_old_one_kept(promote):
    better = RULES.replace("250 deg", "200 deg")
    (status, out, _), now = promote(better, "--json")
    promotion = json.loads(out)
    assert (status, now, promotion["files"]) == (0, better, ["operator.kbr"])
    assert Path(promotion["previous"], "operator.kbr").read_text() == RULES


def test_a_dry_run_changes_nothing(promote):
    (status, out, _), now = promote(RULES.replace("250 deg", "200 deg"), "--dry-run")
    assert (status, now) == (0, RULES) and "now in time: operator backstop at 0.610 s" in out


@pytest.mark.parametrize(
    ("rules", "why"),
    [
        (RULES.replace("250 deg", "100 deg"), "new false trips: 1"),
        (RULES.replace("250 deg", "400 deg"), "late trip: 1"),
        (RULES.replace("250 deg", "900 deg"), "no trip: 1"),
        (
            RULES + "rule blind (priority: 90) when speed < 200 deg/s then veto OST",
            "UNAVAILABLE: 1",
        ),
        (RULES + 'test "t" every 10 ms { at 0 s expect OST }', "failing tests"),
    ],
)
def test_a_worse_candidate_is_refused(promote, rules, why):
    (status, out, _), now = promote(rules)
    assert (status, now) == (1, RULES) and why in out


def test_a_shipped_knowledge_base_is_never_changed(cli, tmp_path):
    status, _, err = cli("promote", "smib", write_events(tmp_path / "e"), "--kb", "smib")
    assert status == 2 and "never changed" in err


def test_a_swap_cut_short_anywhere_leaves_the_old_knowledge_or_the_new(tmp_path, monkeypatch):
    def files(number):
        return {
            "kb.toml": f'format = 1\n[sources]\noperator = ["a.kbr"]\n[settings]\nz = {number}\n',
            "a.kbr": f'use "b.kbr"\nsetting z = 0\nsetting a{number} = b{number}\n',
            "b.kbr": f"setting b{number} = 1\n",
        }

    write, seen = folders.write_text, []

    def write_and_look(path, text):
        write(path, text)
        base = kbrun.load(tmp_path).base
        seen.append((*sorted(base.names), base.settings["z", None]))

    folders.write_files(files(1), tmp_path)
    monkeypatch.setattr(folders, "write_text", write_and_look)
    folders.swap(files(2), tmp_path)
    assert list(dict.fromkeys(seen)) == [("a1", "b1", "z", 1), ("a2", "b2", "z", 2)]
    assert folders.files_of(kbrun.load(tmp_path.resolve())) == files(2)
