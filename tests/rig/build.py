"""Fetches and compiles the rig's programs, once. Nothing is installed on the system."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

from android_bench.cache import built_once
from android_bench.debian import RELEASE, Archive, is_debian_12, run

# Not $TCBENCH_CACHE, which the tests point at an empty folder.
CACHE = Path(os.environ.get("TCBENCH_RIG_CACHE") or platformdirs.user_cache_dir("tcbench"))
FOLDER = CACHE / "rig-1"
TOOL = FOLDER / "benchmark_model"
LIBRARIES = "usr/lib/x86_64-linux-gnu"

PROGRAMS = {"g++": "g++", "ip": "iproute2", "nsenter": "util-linux", "xz": "xz-utils"}
HEADERS = (
    "libabsl-dev", "libcpuinfo-dev", "libflatbuffers-dev", "libgemmlowp-dev",
    "libpthreadpool-dev", "libruy-dev",
)  # fmt: skip
SOURCES = {
    "lite/tools/benchmark": "benchmark_main benchmark_model benchmark_tflite_model "
    "benchmark_utils profiling_listener",
    "lite/profiling": "memory_info memory_usage_monitor profile_buffer profile_summarizer "
    "profile_summary_formatter time",
    "lite/tools": "command_line_flags model_loader tool_params utils",
    "lite/tools/delegates": "default_execution_provider delegate_provider",
    "tsl/util": "stats_calculator",
}
# `ip` and `pivot_root` are in sbin, which ordinary users' PATH lacks.
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def unshare():
    """The command that makes private network and mount namespaces."""
    return ["unshare", "--net", "--mount", *(["--map-root-user"] if os.getuid() else [])]


@cache
def obstacle():
    """Why this computer cannot run the rig, or None."""
    if not is_debian_12() or platform.machine() != "x86_64":
        return "the rig needs Debian 12 on x86_64"
    missing = [package for name, package in PROGRAMS.items() if not shutil.which(name, path=PATH)]
    if missing:
        return f"the rig needs: apt-get install {' '.join(missing)}"
    if not {0, 1} <= os.sched_getaffinity(0):
        return "the rig needs CPUs 0 and 1, to which it really pins"
    trial = [*unshare(), "--pid", "--fork", "--mount-proc", "true"]
    if subprocess.run(trial, capture_output=True).returncode:
        return "the rig needs the right to create namespaces"
    return None


def build():
    return built_once(FOLDER, _build)


def _build(folder):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        stable = Archive(Path(scratch, "stable"), [f"{RELEASE}-backports", RELEASE], "amd64")
        stable.unpack(folder / "android", "adbd", "adb", "toybox", "mksh", without=["libc6"])
        _build_tool(folder, Path(scratch))


def _build_tool(folder, scratch):
    """Only Debian unstable has TensorFlow Lite. It ships the library, but not the tool."""
    unstable = Archive(scratch / "unstable", ["sid"], "amd64", source=True)
    # The libraries' names carry versions that drift, so ask apt for them.
    depends = unstable.apt("apt-cache", "depends", "libtensorflow-lite-dev")
    unstable.unpack(folder / "tflite", re.search(r"Depends: (libtensorflow-lite\d\S*)", depends)[1])
    unstable.apt("apt-get", "download", *HEADERS)
    unstable.extract(scratch)
    unstable.apt("apt-get", "source", "--download-only", "--tar-only", "tensorflow")
    [tarball] = unstable.downloads.glob("tensorflow_*.orig.tar.*z")
    wanted = ("*/tensorflow/lite/*", "*/tensorflow/core/util/stat*", "*/tensorflow/tsl/util/stat*")
    run("tar", "-xf", tarball, "--strip-components=1", "--wildcards", *wanted, cwd=scratch)

    sources = [
        f"tensorflow/{parent}/{name}.cc"
        for parent, names in SOURCES.items()
        for name in names.split()
    ]
    libraries = folder / "tflite" / LIBRARIES
    run(
        "g++", "-std=c++17", "-O1", "-w", "-pthread", "-DNDEBUG", "-DTFLITE_WITHOUT_XNNPACK",
        "-I.", "-Itensorflow", "-Iusr/include", "-Iusr/include/gemmlowp", *sources,
        "-o", folder / TOOL.name, "-Wl,--as-needed,--allow-shlib-undefined",
        *sorted(libraries.glob("libtensorflow-lite.so.*")),
        *sorted(libraries.glob("libabsl_*.so.*")),
        # On the phone, unstable's newer C library is in /vendor/lib.
        "-Wl,--disable-new-dtags,-rpath,/vendor/lib",
        "-Wl,--dynamic-linker=/vendor/lib/ld-linux-x86-64.so.2",
        cwd=scratch,
    )  # fmt: skip
