"""Stay connected to a stream, over TCP or UDP, and notice when it falls silent."""

import socket
import sys
from contextlib import suppress
from functools import partial
from threading import Event
from time import monotonic, time

from kbrun.kb.diagnostics import InputError
from kbrun.live.address import Address
from kbrun.live.dialogue import ALL_QUESTIONS, Dialogue
from kbrun.live.frames import LARGEST_FRAME, Command, Frame, Kind
from kbrun.live.monitor import Monitor

SILENCE = 0.5  # seconds without a usable frame that make everything UNAVAILABLE
GIVE_UP = 3.0  # seconds after which the connection is made anew
RETRY = 0.5
POLL = 0.05
RECEIVE_BUFFER = 4_000_000  # bytes; UDP drops what does not fit while a decision is traced
# Python's threads take turns of this many seconds. A frame that arrives takes its turn at once,
# and keeps it until it is decided.
QUICK_SWITCH, SLOW_SWITCH = 2e-5, 3e-4


class Link:
    """With `listen` the device sends unasked, over UDP. With `once` there is no reconnection."""

    def __init__(
        self, address: Address, id_code: int = 1, listen: bool = False, once: bool = False
    ) -> None:
        self.address, self._id_code, self._listen, self._once = address, id_code, listen, once
        self.trouble = "no frame came"
        self._questions: tuple[Command, ...] = ALL_QUESTIONS

    def follow(self, monitor: Monitor, stop: Event) -> None:
        while not stop.is_set():
            try:
                with self._connected() as connection:
                    self._converse(connection, monitor, stop)
            except OSError as error:
                self.trouble = f"no connection: {str(error.strerror or error).lower()}"
                if not monitor.counts.decided and isinstance(error, socket.gaierror):
                    raise InputError(self.trouble, str(self.address)) from None
            if monitor.has_ended or stop.is_set():
                return
            monitor.give_up(self.trouble)
            if self._once and monitor.counts.decided:
                return
            stop.wait(RETRY)

    def _connected(self) -> socket.socket:
        connection, place = self.address.new_socket()
        try:
            connection.settimeout(GIVE_UP)
            if self.address.udp:
                with suppress(OSError):  # some systems refuse a buffer this large
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
            (connection.bind if self._listen else connection.connect)(place)
        except OSError:
            connection.close()
            raise
        connection.settimeout(POLL)
        return connection

    def _converse(self, connection: socket.socket, monitor: Monitor, stop: Event) -> None:
        dialogue = Dialogue(monitor, partial(self._send, connection), self._questions)
        heard = monotonic()
        is_flowing = False
        data: bytes | None = b""
        try:
            while data is not None and not (stop.is_set() or monitor.has_ended):
                if dialogue.hear(data, monotonic()):
                    heard, is_flowing = monotonic(), True
                data = self._received(connection)
                self.trouble = dialogue.trouble
                if (quiet := monotonic() - heard) > GIVE_UP:
                    if not self._listen or (self._once and is_flowing):
                        return
                    monitor.give_up(self.trouble)
                elif quiet > SILENCE and is_flowing and not (data and quiet < 2 * SILENCE):
                    monitor.fall_silent(self.trouble)
            if data is None:
                self.trouble = "the device closed the connection"
        finally:
            # Some devices hang up on a question that they do not know.
            try_fewer = dialogue.configuration is None and self._questions == ALL_QUESTIONS
            self._questions = () if try_fewer and not self.address.udp else ALL_QUESTIONS
            with suppress(OSError):
                self._send(connection, Command.STOP)

    def _received(self, connection: socket.socket) -> bytes | None:
        """None once the device has closed the connection."""
        sys.setswitchinterval(QUICK_SWITCH)
        try:
            data = connection.recv(LARGEST_FRAME)
        except TimeoutError:
            return b""
        finally:
            sys.setswitchinterval(SLOW_SWITCH)
        return data if data or self.address.udp else None

    def _send(self, connection: socket.socket, command: Command) -> None:
        if not self._listen:
            frame = Frame(Kind.COMMAND, self._id_code, int(time()), 0, command.to_bytes(2))
            connection.sendall(frame.encoded())
