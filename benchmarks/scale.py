"""Time and memory as the corpus grows, and from seed to seed. Needs Linux and 5 GB of disk."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.timing import tcbench_command

COPIES = (1, 10)  # ten copies of the subset are more than v0.02's 105,829 clips
STEPS, SEEDS = 500, 8


def scale(corpus: Path, scratch: Path) -> None:
    for copies in COPIES:
        data = _repeated(corpus, scratch / f"corpus-{copies}", copies)
        started = time.perf_counter()
        tcbench_command("data", "check", data)
        decoding = time.perf_counter() - started
        clips = sum(1 for _ in data.glob("*/*.wav"))
        print(f"{clips:,} clips: decoding and checks {decoding:.1f} s; ", end="")
        _watch_training(data, scratch / f"out-{copies}")


def _repeated(corpus: Path, folder: Path, copies: int) -> Path:
    """The corpus with its training clips repeated, as links under other speakers' names."""
    shutil.copytree(corpus, folder, copy_function=lambda file, link: Path(link).symlink_to(file))
    lists = [(corpus / f"{split}_list.txt").read_text() for split in ("validation", "testing")]
    held_out = set(" ".join(lists).split())
    for file in corpus.glob("[!_]*/*.wav"):
        if f"{file.parent.name}/{file.name}" not in held_out:
            for copy in range(1, copies):
                (folder / file.parent.name / f"{copy}{file.name}").symlink_to(file)
    return folder


def _watch_training(data: Path, out: Path) -> None:
    options = ["--data", data, "--steps", STEPS, "--seeds", SEEDS, "--out", out]
    command = [sys.executable, "-m", "tcbench", "train", *map(str, options)]
    started, private, total = time.perf_counter(), {}, 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            time.sleep(0.5)
            done = len(list(out.glob("*/seed-*/run.json")))
            with suppress(psutil.Error):
                family = [process, *process.children()]
                # Proportional sizes count a page of shared audio once; anonymous ones leave it out.
                total = max(total, sum(member.memory_full_info().pss for member in family))
                own = max(
                    (m := child.memory_info()).rss - m.shared for child in family[1:] or family
                )
                private[done] = max(private.get(done, 0), own)
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed")
    by_seed = ", ".join(f"{size / 1e6:.0f}" for done, size in private.items() if 0 < done < SEEDS)
    print(
        f"{SEEDS} seeds of {STEPS} steps {time.perf_counter() - started:.1f} s; all processes "
        f"{total / 1e6:,.0f} MB; a worker's own MB as seeds finish: {by_seed}",
        flush=True,
    )
