"""Where a stream is."""

import socket
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from kbrun.kb.diagnostics import InputError

USUAL_PORTS = {False: 4712, True: 4713}  # by whether it is UDP


class Address(NamedTuple):
    host: str
    port: int
    udp: bool = False

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'udp://' * self.udp}{host}:{self.port}"

    def new_socket(self) -> tuple[socket.socket, Any]:
        """A socket of the right kind, and this address as that socket takes it."""
        kind = socket.SOCK_DGRAM if self.udp else socket.SOCK_STREAM
        found = socket.getaddrinfo(self.host, self.port, type=kind)
        family, _, _, _, place = min(found, key=lambda one: one[0] != socket.AF_INET)
        return socket.socket(family, kind), place


def parse_address(text: str, udp: bool = False) -> Address:
    """From HOST:PORT, HOST or udp://HOST:PORT."""
    try:
        parts = urlsplit(text.strip() if "://" in text else f"//{text.strip()}")
        host, port = parts.hostname or "", parts.port
        is_known = parts.scheme in ("", "tcp", "udp") and not parts.path.strip("/")
        if is_known and host.encode("idna") and not host.isdigit():
            udp = udp or parts.scheme == "udp"
            return Address(host, USUAL_PORTS[udp] if port is None else port, udp)
    except ValueError:
        pass
    raise InputError(f"'{text}' is not an address", help="write HOST:PORT, such as 127.0.0.1:4712")
