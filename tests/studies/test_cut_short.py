"""A full disk or a kill, at any write, damages nothing that was stored."""

import errno
import os
import shutil
import subprocess
import sys
from itertools import count

import pytest
from swing_library import RULES, write_events, write_kb

import kbrun

KILLED = 9
DIE_AT_A_WRITE = f"""
import itertools, os, sys
from kbrun.cli.main import main

writes = itertools.count(1)
os.fsync = lambda _: next(writes) == int(sys.argv[1]) and os._exit({KILLED})
main(sys.argv[2:])
"""
COMMANDS = {
    "promote": "promote candidate events --kb stored --jobs 1",
    "learn": "learn events --kb candidate --output stored --replace --folds 2 --jobs 1",
}


@pytest.fixture
def at_each_write(monkeypatch):
    """`at_each_write(hook)` calls `hook(number)` before each file takes its place."""

    def install(hook):
        writes = count(1)
        monkeypatch.setattr(os, "fsync", lambda _: hook(next(writes)))

    return install


def full_from(first):
    def hook(number):
        if number >= first:
            raise OSError(errno.ENOSPC, "No space left on device")

    return hook


def knowledge_in(folder):
    return sorted(file.text for file in kbrun.load(folder).base.files if file.name.endswith(".kbr"))


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_the_knowledge_stays_old_or_new(cli, tmp_path, monkeypatch, at_each_write, command):
    monkeypatch.chdir(tmp_path)
    write_events(tmp_path / "events", (100, 120, 160, 500, 600, 700))
    candidate = write_kb(tmp_path / "candidate", RULES.replace("250 deg", "200 deg"))
    (candidate / "notes.md").write_text("Several files change.")
    stored = write_kb(tmp_path / "stored")
    old, after_a_kill = knowledge_in(stored), []
    at_each_write(lambda _: after_a_kill.append(knowledge_in(stored)))
    assert cli(*command.split()).status == 0
    new = knowledge_in(stored)
    assert new != old and old in after_a_kill and new in after_a_kill
    assert all(one in (old, new) for one in after_a_kill)

    for first in range(1, len(after_a_kill) + 1):
        shutil.rmtree(stored)
        write_kb(stored)
        at_each_write(full_from(first))
        status, _, err = cli(*command.split())
        assert status == 2 and "No space left" in err
        assert knowledge_in(stored) in (old, new) and not list(tmp_path.rglob("*.partial"))
        at_each_write(lambda _: None)
        assert cli(*command.split()).status == 0 and knowledge_in(stored) == new


def test_a_new_candidate_appears_whole_or_not_at_all(cli, tmp_path, monkeypatch, at_each_write):
    monkeypatch.chdir(tmp_path)
    write_events(tmp_path / "events", (100, 120, 160, 500, 600, 700))
    write_kb(tmp_path / "running")
    was_there = []
    at_each_write(lambda _: was_there.append((tmp_path / "new").exists()))
    command = "learn events --kb running --output new --folds 2 --jobs 1"
    assert cli(*command.split()).status == 0
    assert set(was_there) == {False} and kbrun.load("new").base.trees


@pytest.mark.filterwarnings("ignore::DeprecationWarning:tops")
def test_a_simulation_resumes_to_the_same_events(cli, tmp_path, at_each_write):
    pytest.importorskip("tops")
    study = tmp_path / "study.toml"
    study.write_text('model = "smib"\nevents = 3\nduration = 2.4\n')
    command = ["simulate", study, "--jobs", "1", "--output"]

    def tables(name):
        return {path.name: path.read_bytes() for path in (tmp_path / name).glob("*.csv")}

    cli(*command, tmp_path / "whole")
    dying = [sys.executable, "-c", DIE_AT_A_WRITE, "3", *command, tmp_path / "killed"]
    assert subprocess.run(dying, capture_output=True).returncode == KILLED
    at_each_write(full_from(3))
    status, _, err = cli(*command, tmp_path / "full")
    assert status == 2 and "No space left" in err
    at_each_write(lambda _: None)
    for name in ("killed", "full"):
        assert len(tables(name)) == 1 and tables(name).items() < tables("whole").items()
        assert cli(*command, tmp_path / name).status == 0 and tables(name) == tables("whole")
