"""Gathers qemu, an ARM64 Python and LiteRT in the cache. Nothing is installed on the system."""

import logging
import shutil
import sys
import tempfile
from pathlib import Path

from android_bench.cache import built_once, cache_folder
from android_bench.debian import RELEASE, Archive, is_debian_12, run
from android_bench.errors import DeviceError

# Pinned, because counts are compared with stored ones.
LITERT_VERSION = "2.4.1"
_WHEELS = (f"ai-edge-litert=={LITERT_VERSION}", "numpy==2.4.6")
FOLDER_NAME = f"cortex-a53-litert-{LITERT_VERSION}"

# LiteRT chooses its kernels from this, and crashes on the host's.
_CPUINFO = """\
processor\t: {}
BogoMIPS\t: 38.40
Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""
_SYSTEM_FILES = {
    "proc/cpuinfo": _CPUINFO.format(0) + _CPUINFO.format(1),
    "sys/devices/system/cpu/possible": "0-1\n",
    "sys/devices/system/cpu/present": "0-1\n",
    "sys/devices/system/cpu/kernel_max": "7\n",
}

log = logging.getLogger(__name__)


def obstacle() -> str | None:
    """Why this computer cannot set the emulated core up, or None."""
    if not is_debian_12():
        return (
            "The emulated Cortex-A53 needs Debian 12, whose qemu 7.2 it counts with, and gcc. "
            "Elsewhere, run tcbench in a Debian 12 container, such as python:3.11-bookworm."
        )
    if not shutil.which("gcc"):
        return "The emulated Cortex-A53 needs a C compiler: apt-get install gcc libc6-dev."
    return None


def install(folder: Path | None = None) -> Path:
    return built_once(folder or cache_folder(FOLDER_NAME), _build)


def _build(folder: Path) -> None:
    if reason := obstacle():
        raise DeviceError(reason)
    log.info("Setting up the emulated Cortex-A53. This happens once.")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        native = run("dpkg", "--print-architecture").strip()
        Archive(Path(scratch, "native"), [RELEASE], native).unpack(
            Path(scratch, "qemu"), "qemu-user", without=["libc6"]
        )
        (folder / "lib").mkdir()
        for library in Path(scratch, "qemu").glob("**/lib/*-linux-gnu/*.so.*"):
            shutil.copy(library, folder / "lib", follow_symlinks=False)
        Path(scratch, "qemu/usr/bin/qemu-aarch64").rename(folder / "qemu-aarch64")
        Archive(Path(scratch, "guest"), [RELEASE], "arm64").unpack(
            folder / "root", "python3.11-minimal", "libpython3.11-stdlib", "libstdc++6"
        )
    run(
        sys.executable, "-m", "pip", "install", "--target", folder / "site", "--no-deps",
        "--no-compile", "--only-binary=:all:", "--python-version=3.11",
        "--platform=manylinux_2_27_aarch64", "--platform=manylinux_2_28_aarch64", *_WHEELS,
    )  # fmt: skip
    plugin = Path(__file__).with_name("counter.c")
    run("gcc", "-O2", "-shared", "-fPIC", plugin, "-o", folder / "counter.so")
    for name, text in _SYSTEM_FILES.items():
        path = folder / "root" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
