"""The commands, over loopback sockets."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from threading import Thread

import pytest
from live.streams import angles, configuration, data, described, knowledge, serving

import kbrun
from kbrun.kb.diagnostics import InputError
from kbrun.live import link
from kbrun.live.address import Address, parse_address
from kbrun.live.frames import Command, Splitter
from kbrun.live.journal import Entry, Journal
from kbrun.live.watching import Watch
from kbrun.live.wiring import Setup

SLIP = angles([0] * 10 + [90] * 10 + [170] * 10)


@pytest.fixture
def kb(tmp_path):
    return knowledge(tmp_path)


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal.sqlite")


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as own:
        own.settimeout(20)
        yield own


def watch_command(address, kb, journal):
    return ["watch", str(address), "--kb", str(kb.path), "--journal", str(journal.path)]


@pytest.mark.parametrize("udp", [False, True])
def test_a_played_event_is_watched_journalled_and_saved(cli, kb, journal, udp):
    with serving(SLIP, udp) as server:
        outcome = cli(*watch_command(server.address, kb, journal), "--json", "--duration", 20)
    entries = [json.loads(line) for line in outcome.out.splitlines()]
    assert [entry["kind"] for entry in entries] == ["NOTE", "OSB", "OST", "EVENT", "NOTE"]
    replayed = kb.run(SLIP).as_dict()["outputs"]
    assert entries[3]["outputs"] == replayed
    assert kb.run(kbrun.read(entries[3]["event"])).as_dict()["outputs"] == replayed
    assert cli("log", journal.path, "--json").out == outcome.out
    assert journal.entries()[2].trace["conditions"][0]["measured"] == 170


def test_the_views_keep_markup_as_text(cli, kb, journal):
    with serving(SLIP) as server:
        shown = cli(*watch_command(server.address, kb, journal), "--duration", 20).out
    line = "0.400 s  OST on for G1, operator rules: slipping (past [bold]the[/] limit)"
    assert line in shown and "G1 OST" in shown
    assert line in cli("log", journal.path).out
    assert cli("log", journal.path, "--events").out.count(" s  ") == 1


def test_silence_is_unavailable_and_the_watch_reconnects(kb, journal, listener, monkeypatch):
    monkeypatch.setattr(link, "GIVE_UP", 1.0)
    monkeypatch.setattr(link, "RETRY", 0.01)

    def device():
        with listener.accept()[0] as fussy:  # hangs up on the first question
            fussy.recv(99)
        for frames in ([data(0, 0)], [data(100, 170), data(101, 170)]):
            with listener.accept()[0] as connection:
                asked.extend(Splitter().feed(connection.recv(18)))
                connection.sendall(described(configuration()) + b"".join(frames))
                while connection.recv(99):
                    pass

    asked, shown = [], []
    thread = Thread(target=device)
    thread.start()
    watch = Watch(Setup("pmu", kb), link.Link(Address(*listener.getsockname()), 7), journal)
    for entries in watch.batches(duration=20):
        shown += [(e.kind, e.element, e.on, e.text) for e in entries if e.kind != "NOTE"]
        if any(entry.kind == "OST" for entry in entries):
            watch.stop.set()
    thread.join()
    assert (asked[0].id_code, int.from_bytes(asked[0].body)) == (7, Command.SEND_CFG2)
    assert [one for one in shown if one[0] == "UNAVAILABLE"] == [
        ("UNAVAILABLE", "", True, "the device closed the connection"),
        ("UNAVAILABLE", "", False, ""),
        ("UNAVAILABLE", "G1", True, "the stream is silent"),
        ("UNAVAILABLE", "G1", False, ""),
    ]


def test_a_device_that_sends_unasked_is_listened_to(kb, journal):
    with socket.socket(type=socket.SOCK_DGRAM) as device:
        with socket.socket(type=socket.SOCK_DGRAM) as free:
            free.bind(("127.0.0.1", 0))
            address = Address(*free.getsockname(), udp=True)
        watch = Watch(Setup("pmu", kb), link.Link(address, listen=True), journal)
        for number, entries in enumerate(watch.batches(duration=20)):
            device.sendto(described(configuration()) + data(number, 170), address[:2])
            if any(entry.kind == "OST" for entry in entries):
                watch.stop.set()
    assert [event.decision for event in journal.events()] == ["OST"]


def test_a_stream_that_never_answers_is_an_error(cli, kb, journal, listener):
    address = Address(*listener.getsockname())
    outcome = cli(*watch_command(address, kb, journal), "--duration", 0.1)
    assert outcome.status == 2
    assert "nothing was decided: no answer (is --id" in outcome.err
    assert "UNAVAILABLE" in outcome.out


def test_a_killed_watch_has_lost_nothing_that_it_showed(kb, journal):
    with serving(angles([0] * 10 + [170] * 5000), speed=1) as server:
        command = [sys.executable, "-m", "kbrun", *watch_command(server.address, kb, journal)]
        with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as process:
            trip = next(one for one in map(json.loads, process.stdout) if one["kind"] == "OST")
            process.kill()
    assert [entry.time for entry in journal.entries() if entry.kind == "OST"] == [trip["time"]]
    assert kb.run(kbrun.read(trip["event"])).ost_time == trip["time"]


def test_a_trip_is_journalled_though_its_event_cannot_be_saved(cli, kb, journal):
    journal.path.with_name("journal-events").write_text("in the way of the folder")
    with serving(SLIP) as server:
        outcome = cli(*watch_command(server.address, kb, journal), "--duration", 20)
    assert "OST on" in outcome.out and "cannot be written" in " ".join(outcome.out.split())
    assert [one.kind for one in journal.entries() if one.kind != "NOTE"] == ["OSB", "OST"]


def test_a_full_disk_stops_the_watch_and_damages_nothing(kb, journal):
    resource = pytest.importorskip("resource")
    journal.add([Entry("NOTE", text="earlier")])
    size = journal.path.stat().st_size
    with serving(angles([0, 90] * 200)) as server:
        outcome = subprocess.run(
            [
                sys.executable,
                "-B",
                "-m",
                "kbrun",
                *watch_command(server.address, kb, journal),
                "--json",
            ],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3 * size, 3 * size)),
            capture_output=True,
            text=True,
        )
    assert outcome.returncode == 2
    assert "cannot be written" in outcome.stderr and "Traceback" not in outcome.stderr
    shown = [json.loads(line)["text"] for line in outcome.stdout.splitlines()]
    assert [entry.text for entry in journal.entries()] == ["earlier", *shown]


def test_other_files_are_neither_read_nor_changed_as_journals(cli, journal, tmp_path):
    with closing(sqlite3.connect(journal.path)) as database:
        database.execute("CREATE TABLE theirs (x)")
    before = journal.path.read_bytes()
    with pytest.raises(InputError, match="not a kbrun journal"):
        journal.add([Entry("NOTE")])
    assert journal.path.read_bytes() == before
    (tmp_path / "text").write_text("time,v\n" * 100)
    assert "not a database" in cli("log", tmp_path / "text").err
    assert "no such journal" in cli("log", tmp_path / "absent").err


def test_a_journal_of_a_later_format_is_refused(journal):
    journal.add([])
    with closing(sqlite3.connect(journal.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="has format 2"):
        journal.entries()


def test_play_names_a_port_that_is_taken(cli, root, listener):
    event = root / "examples" / "events" / "smib_stable.csv"
    outcome = cli("play", event, "--port", listener.getsockname()[1])
    assert outcome.status == 2 and "127.0.0.1" in outcome.err and "--port" in outcome.err


def test_addresses():
    assert parse_address("127.0.0.1") == Address("127.0.0.1", 4712)
    assert parse_address("udp://[::1]:9") == Address("::1", 9, udp=True)
    for text in ("", "4712", "a:b", "a:99999", "http://a:1", "a..b:1", "events/a.csv"):
        with pytest.raises(InputError, match="not an address"):
            parse_address(text)
