"""Serve a played record as a PMU. Each client gets the whole event, from its start."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from select import select
from threading import Event, Thread
from time import monotonic, time
from typing import Any

from kbrun.kb.diagnostics import InputError
from kbrun.live.address import Address
from kbrun.live.frames import LARGEST_FRAME, Command, Kind, Splitter
from kbrun.live.playback import Playback

LONGEST_PAUSE = 1.0  # seconds; a longer gap in a record is cut short, but keeps its time stamps
IDLE = 30.0  # seconds for which a client may ask for nothing, or take nothing
POLL = 0.1
MAX_CLIENTS = 32
ANSWERS: dict[int, Kind] = {
    Command.SEND_HEADER: Kind.HEADER,
    Command.SEND_CFG1: Kind.CFG1,
    Command.SEND_CFG2: Kind.CFG2,
    Command.SEND_CFG3: Kind.CFG3,
}

Receive = Callable[[float], bytes]  # waits at most so many seconds


class Server:
    """It is listening once made. With `once`, it stops when a client has had the whole event."""

    def __init__(
        self, playback: Playback, address: Address, speed: float = 1.0, once: bool = False
    ) -> None:
        self.playback, self._speed, self._once = playback, speed, once
        self.stop = Event()
        self._socket = _listening(address)
        self.address = address._replace(port=self._socket.getsockname()[1])
        self._clients: dict[Any, tuple[Thread, SimpleQueue[bytes]]] = {}

    def serve(self) -> None:
        with self._socket:
            try:
                while not self.stop.is_set():
                    if select([self._socket], [], [], POLL)[0]:
                        self._clients = {k: c for k, c in self._clients.items() if c[0].is_alive()}
                        with suppress(ConnectionError):  # a client that has already left
                            self._pass_datagram() if self.address.udp else self._accept()
            finally:
                self.stop.set()

    def _accept(self) -> None:
        connection, peer = self._socket.accept()
        if not self._admit(peer, lambda _: self._over_tcp(connection)):
            connection.close()

    def _pass_datagram(self) -> None:
        data, peer = self._socket.recvfrom(LARGEST_FRAME)
        if peer in self._clients or self._admit(peer, lambda inbox: self._over_udp(peer, inbox)):
            self._clients[peer][1].put(data)

    def _admit(self, peer: Any, talk: Callable[[SimpleQueue[bytes]], None]) -> bool:
        if len(self._clients) >= MAX_CLIENTS:
            return False
        inbox: SimpleQueue[bytes] = SimpleQueue()
        self._clients[peer] = Thread(target=talk, args=[inbox], daemon=True), inbox
        self._clients[peer][0].start()
        return True

    def _over_tcp(self, connection: socket.socket) -> None:
        def receive(timeout: float) -> bytes:
            if not select([connection], [], [], timeout)[0]:
                return b""
            if data := connection.recv(LARGEST_FRAME):
                return data
            raise ConnectionResetError

        is_played = False
        with connection, suppress(OSError):
            connection.settimeout(IDLE)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            is_played = self.play(receive, connection.sendall)
            connection.shutdown(socket.SHUT_WR)
            while receive(IDLE):  # to close on unread commands would discard the last frames
                pass
        if is_played and self._once:
            self.stop.set()

    def _over_udp(self, peer: Any, inbox: SimpleQueue[bytes]) -> None:
        def receive(timeout: float) -> bytes:
            with suppress(Empty):
                return inbox.get(timeout=timeout)
            return b""

        with suppress(OSError):
            if self.play(receive, lambda frame: self._socket.sendto(frame, peer)) and self._once:
                self.stop.set()

    def play(self, receive: Receive, send: Callable[[bytes], object]) -> bool:
        """Obey one client's commands. True once it has had the last frame."""
        started, splitter = time(), Splitter()
        is_on, due = False, monotonic() + IDLE
        before = float(self.playback.record.time[0])
        for now, frame in self.playback.frames(started):
            due += min((now - before) / self._speed, LONGEST_PAUSE)
            before = now
            while True:
                for asked in splitter.feed(receive(min(max(0, due - monotonic()), POLL))):
                    command = int.from_bytes(asked.body[:2]) if asked.kind == Kind.COMMAND else 0
                    if command in ANSWERS:
                        send(self.playback.answer(ANSWERS[command], started))
                    elif command == (Command.STOP if is_on else Command.START):
                        is_on = not is_on
                        due = monotonic() + (0 if is_on else IDLE)
                if self.stop.is_set() or (monotonic() >= due and not is_on):
                    return False
                if monotonic() >= due:
                    break
            send(frame)
        return True


def _listening(address: Address) -> socket.socket:
    listener = None
    try:
        listener, place = address.new_socket()
        if os.name == "posix" and not address.udp:  # on Windows this would share a port in use
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(place)
        if not address.udp:
            listener.listen()
    except OSError as error:
        if listener:
            listener.close()
        message = f"cannot listen here: {error.strerror}"
        raise InputError(
            message, str(address), "choose another --port, or 0 for a free one"
        ) from None
    return listener
