"""A chip's clusters of cores, and which core to measure on."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from android_bench.errors import DeviceError, RequestError
from android_bench.options import CoreChoice
from android_bench.record import Frozen

FOLDER = "/sys/devices/system/cpu"
FILES = ("online", "cpu*/cpu_capacity", "cpu*/cpufreq/cpuinfo_max_freq")

# By (implementer, part): Arm's own designs, then Qualcomm's.
_LITTLE_PARTS = {
    (0x41, 0xD03): "Cortex-A53", (0x41, 0xD04): "Cortex-A35", (0x41, 0xD05): "Cortex-A55",
    (0x41, 0xD46): "Cortex-A510", (0x41, 0xD80): "Cortex-A520", (0x41, 0xD8A): "C1-Nano",
    (0x51, 0x201): "Kryo Silver", (0x51, 0x211): "Kryo Silver", (0x51, 0x801): "Kryo 2xx Silver",
    (0x51, 0x803): "Kryo 3xx Silver", (0x51, 0x805): "Kryo 4xx Silver",
    (0x41, 0xC05): "Cortex-A5", (0x41, 0xC07): "Cortex-A7",
}  # fmt: skip

log = logging.getLogger(__name__)


class Cluster(Frozen):
    cores: tuple[int, ...]
    size: Literal["little", "middle", "big"]
    design: str | None = None
    max_khz: int | None = None

    def __str__(self) -> str:
        speed = f"{self.max_khz / 1e6:.2f} GHz" if self.max_khz else None
        return " ".join(filter(None, (self.size, self.design, speed)))


@dataclass(frozen=True)
class _Kind:
    """Cores are in one cluster if they agree in all of this."""

    capacity: int | None
    max_khz: int | None
    part: tuple[int, int] | None
    variant: int | None


def parse_cpu_list(text: str) -> list[int]:
    """The kernel's notation: "0-2,5" is 0, 1, 2 and 5."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", text)
    return [cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)]


def find_clusters(
    cpuinfo: str, files: Mapping[str, str], usable: Collection[int] | None = None
) -> tuple[Cluster, ...]:
    """The online cores, slowest first. `files` holds those of FILES that the device has."""
    identities = _parse_cpuinfo(cpuinfo)
    online = parse_cpu_list(files.get("online", "")) or sorted(identities)
    kinds = {
        cpu: _kind(cpu, identities.get(cpu, {}), files)
        for cpu in online
        if usable is None or cpu in usable
    }
    if not kinds:
        raise DeviceError(f"The device lists no CPU in {FOLDER} or /proc/cpuinfo.")
    # A figure that only some cores have cannot rank them.
    if not all(kind.capacity for kind in kinds.values()):
        kinds = {cpu: replace(kind, capacity=None) for cpu, kind in kinds.items()}
    if not all(kind.max_khz for kind in kinds.values()):
        kinds = {cpu: replace(kind, max_khz=None) for cpu, kind in kinds.items()}
    ranked = sorted(
        dict.fromkeys(kinds.values()),
        key=lambda kind: (kind.capacity or 0, kind.max_khz or 0, kind.part not in _LITTLE_PARTS),
    )
    return tuple(
        Cluster(
            cores=tuple(cpu for cpu in kinds if kinds[cpu] == kind),
            size=_size(kind, ranked),
            design=_LITTLE_PARTS.get(kind.part or (0, 0)),
            max_khz=kind.max_khz,
        )
        for kind in ranked
    )


def choose_core(clusters: tuple[Cluster, ...], choice: CoreChoice) -> tuple[int, Cluster]:
    if isinstance(choice, int):
        for cluster in clusters:
            if choice in cluster.cores:
                return choice, cluster
        online = sorted(core for cluster in clusters for core in cluster.cores)
        raise RequestError(f"There is no usable core {choice}. Choose from {online}.")
    cluster = clusters[0 if choice == "little" else -1]
    if choice == "little" and cluster.size != "little":
        log.warning("This chip has no little core online, so its slowest core stands in.")
    return cluster.cores[-1], cluster  # the last, since cpu0 serves most interrupts


def _parse_cpuinfo(text: str) -> dict[int, dict[str, int]]:
    identities: dict[int, dict[str, int]] = {}
    current: dict[str, int] = {}
    for key, value in re.findall(r"^(processor|CPU \w+)\s*: (0x[0-9a-f]+|\d+)\s*$", text, re.M):
        if key == "processor":
            current = identities[int(value)] = {}
        else:
            current[key] = int(value, 16)
    return identities


def _kind(cpu: int, identity: Mapping[str, int], files: Mapping[str, str]) -> _Kind:
    def number(name: str) -> int | None:
        text = files.get(f"cpu{cpu}/{name}", "").strip()
        return int(text) if text.isdecimal() else None

    part = identity.get("CPU part")
    return _Kind(
        capacity=number("cpu_capacity"),
        max_khz=number("cpufreq/cpuinfo_max_freq"),
        part=None if part is None else (identity.get("CPU implementer", 0), part),
        variant=identity.get("CPU variant"),
    )


def _size(kind: _Kind, ranked: list[_Kind]) -> Literal["little", "middle", "big"]:
    # Being the slowest does not make a known design little: see the Snapdragon 8 Elite.
    if kind.part in _LITTLE_PARTS or (kind.part is None and kind == ranked[0] != ranked[-1]):
        return "little"
    return "big" if kind == ranked[-1] else "middle"
