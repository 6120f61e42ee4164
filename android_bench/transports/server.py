"""Through the user's running adb server, which shares USB and speaks TLS. It is never started."""

import os
import socket
import struct
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from android_bench.errors import DeviceError
from android_bench.transports import FILE_MODE, FILE_TIME, SILENCE_S, link_lost

_CHUNK_BYTES = 64 * 1024  # the most that a sync packet may hold


def server_devices() -> dict[str, str] | None:
    """Each serial with its state, such as "device" or "unauthorized". None if no server runs."""
    try:
        with _connect() as link:
            _request(link, "host:devices")
            return dict(line.split("\t", 1) for line in _read_text(link).splitlines())
    except ConnectionRefusedError:
        return None
    except (OSError, ValueError) as error:
        raise DeviceError(
            f"The adb server does not answer properly ({error}). Run `adb kill-server`."
        ) from error


class ThroughServer:
    def __init__(self, serial: str) -> None:
        self.serial = serial
        self._links: set[socket.socket] = set()

    def stream(self, command: str) -> Generator[bytes, None, None]:
        with self._service(f"shell:{command}") as link:
            while data := link.recv(_CHUNK_BYTES):
                yield data

    def push(self, local: Path, remote: str) -> None:
        with local.open("rb") as file, self._service("sync:") as link:
            target = f"{remote},{FILE_MODE}".encode()
            link.sendall(struct.pack("<4sI", b"SEND", len(target)) + target)
            while data := file.read(_CHUNK_BYTES):
                link.sendall(struct.pack("<4sI", b"DATA", len(data)) + data)
            link.sendall(struct.pack("<4sI", b"DONE", FILE_TIME))
            answer, length = struct.unpack("<4sI", _read(link, 8))
            if answer != b"OKAY":
                reason = _read(link, length).decode(errors="replace")
                raise DeviceError(f"{self.serial} refused a file: {reason}")

    def close(self) -> None:
        for link in self._links:
            link.close()

    @contextmanager
    def _service(self, name: str) -> Iterator[socket.socket]:
        try:
            with _connect() as link, ExitStack() as stack:
                self._links.add(link)
                stack.callback(self._links.remove, link)
                _request(link, f"host:transport:{self.serial}")
                _request(link, name)
                yield link
        except OSError as error:
            raise link_lost(self.serial) from error


def _connect() -> socket.socket:
    port = os.environ.get("ANDROID_ADB_SERVER_PORT") or "5037"
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise DeviceError(f"ANDROID_ADB_SERVER_PORT is {port!r}, which is not a port.")
    return socket.create_connection(("127.0.0.1", int(port)), SILENCE_S)


def _request(link: socket.socket, text: str) -> None:
    link.sendall(b"%04x%b" % (len(text.encode()), text.encode()))
    if _read(link, 4) != b"OKAY":
        raise ConnectionError(_read_text(link))


def _read_text(link: socket.socket) -> str:
    return _read(link, int(_read(link, 4), 16)).decode(errors="replace")


def _read(link: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := link.recv(size - len(data))):
            raise ConnectionResetError("it hung up")
        data += more
    return data
