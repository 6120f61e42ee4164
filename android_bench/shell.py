"""Runs commands on a phone so that each gives its exit status, and none outlives its welcome."""

import logging
import re
import time
from collections.abc import Generator
from typing import NamedTuple

from android_bench.errors import DeviceError
from android_bench.transports import Transport, link_lost

FOLDER = "/data/local/tmp/tcbench"
_HEARTBEAT_S = 5
_MAX_OUTPUT_BYTES = 50_000_000

# adbd makes each shell a process group's leader, and sends it SIGHUP when the link drops. A link
# can also die unnoticed, so the time limit is kept on the phone, by a watchdog whose heartbeat
# tells a silent command from a dead link.
_KILL_GROUP_ON_HANG_UP = "trap 'kill -9 -$$' HUP\n"
_SUPERVISED = """\
( waited=0
  while [ $waited -lt {timeout_s} ]; do
    {renew}
    sleep {beat_s}; waited=$((waited + {beat_s})); echo -n '\x01'
  done
  echo '\x02timeout'; kill -9 -$$ ) &
( {command} ) </dev/null 2>&1 &
wait $!; echo "\x02$?"; kill -9 -$$
"""
_ENDING = re.compile(r"\x02(timeout|\d+)")

# The kernel frees the lock when its holder dies, so a crash leaves none behind. If the link dies
# unnoticed, the holder gives up once nothing in the folder has changed for two minutes.
_HOLD_LOCK = f"""\
{{ if flock -n 0; then
    touch {FOLDER}; echo held
    while [ -n "$(find {FOLDER} -mmin -2)" ]; do sleep 30 & wait; done
  else echo "refused $?"; fi
}} <{FOLDER}
"""

log = logging.getLogger(__name__)


class Result(NamedTuple):
    status: int
    output: str  # with the errors


class Shell:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.serial = transport.serial
        self._lock: Generator[bytes, None, None] | None = None

    def run(self, command: str, timeout_s: int = 60) -> Result:
        script = _KILL_GROUP_ON_HANG_UP + _SUPERVISED.format(
            command=command,
            timeout_s=timeout_s,
            beat_s=min(_HEARTBEAT_S, timeout_s),
            renew=f"true 2>/dev/null >{FOLDER}/in-use" if self._lock else "",
        )
        received = bytearray()
        for data in self.transport.stream(script):
            received += data
            if len(received) > _MAX_OUTPUT_BYTES:
                raise DeviceError(f"A command on {self.serial} prints without end.")
        text = received.decode(errors="replace").replace("\x01", "").replace("\r\n", "\n")
        if not (ending := _ENDING.search(text)):
            raise link_lost(self.serial)
        if ending[1] == "timeout":
            raise DeviceError(
                f"A command on {self.serial} did not end within {timeout_s} s, and was stopped. "
                "If the model is that slow, raise --timeout or lower --runs."
            )
        return Result(int(ending[1]), text[: ending.start()])

    def read_files(self, folder: str, *patterns: str) -> dict[str, str]:
        """The one-line files in `folder` that match the shell patterns and can be read."""
        listing = self.run(f"cd {folder} && grep . {' '.join(patterns)} /dev/null 2>/dev/null")
        return dict(re.findall(r"^([\w/]+):(.*)$", listing.output, re.MULTILINE))

    def take_turn(self, wait_s: int) -> None:
        """Keep other users of this library off the phone, until the transport is closed."""
        for waited_s in range(wait_s + 1):
            time.sleep(min(waited_s, 1))
            holder = self.transport.stream(_KILL_GROUP_ON_HANG_UP + _HOLD_LOCK)
            answer = b""
            for data in holder:
                answer += data
                if b"held" in answer:
                    self._lock = holder
                    return
            if answer.split()[-2:] != [b"refused", b"1"]:
                raise DeviceError(
                    f"Cannot reserve {self.serial}, which needs Android 7 or later: "
                    f"{answer.decode(errors='replace').strip()}"
                )
            if waited_s == 0 and wait_s:
                log.info("Someone else is measuring on %s. Waiting for our turn.", self.serial)
        raise DeviceError(
            f"Someone else is measuring on {self.serial}, and two at once would slow each other. "
            "Try again later, or raise --wait."
        )
