"""Ways to reach a phone's adbd, behind one small interface."""

from collections.abc import Generator
from pathlib import Path
from typing import Protocol

from android_bench.errors import DeviceError

# Running commands send a heartbeat, so this much silence means that the link is down.
SILENCE_S = 30
# What pushed files get. Their time is fixed, since the phone's clock may differ from ours.
FILE_MODE, FILE_TIME = 0o100755, 1


class Transport(Protocol):
    serial: str

    def stream(self, command: str) -> Generator[bytes, None, None]:
        """Run a shell command, and yield its output and errors as they come."""

    def push(self, local: Path, remote: str) -> None: ...

    def close(self) -> None:
        """Hang up. Once adbd notices, it sends SIGHUP to every command that still runs."""


class LinkLostError(DeviceError):
    """The phone can no longer be asked for anything."""


def link_lost(serial: str) -> LinkLostError:
    return LinkLostError(
        f"Lost the connection to {serial}. Check its cable or network, and run this again."
    )


def unauthorised(serial: str) -> DeviceError:
    return DeviceError(
        f"{serial} has not accepted this computer's adb key. Unlock the phone, tap Allow in its "
        "'Allow USB debugging?' dialog, and run this again."
    )
