"""Clocks, and the line that each comparison prints."""

import os
import subprocess
import sys
import time
from collections.abc import Callable


def python(*arguments: object, **environment: str) -> str:
    """Run Python with these arguments, and give its standard output."""
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def tcbench_command(*arguments: object, **environment: str) -> str:
    return python("-m", "tcbench", *arguments, **environment)


def seconds(work: Callable[..., object], *arguments: object, repeats: int = 1) -> float:
    """The shortest wall time of some calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


def show_times(job: str, ours: float, peer: float | None, peer_name: str = "") -> None:
    beside = f"{peer:9.3f} s  {peer / ours:6.2f}x  {peer_name}" if peer else "  (no peer)"
    print(f"{job:<52}{ours:9.3f} s {beside}", flush=True)


def show_rates(job: str, ours: float, peer: float, peer_name: str) -> None:
    print(f"{job:<52}{ours:8,.0f} /s {peer:8,.0f} /s  {ours / peer:6.2f}x  {peer_name}", flush=True)
