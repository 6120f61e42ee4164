"""Trains entries over seeds on a set of workers, and resumes whatever an earlier sweep left."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal, TypeAlias

from tcresnet.errors import JobError
from tcresnet.files import PARTIAL_PREFIX
from tcresnet.profiling import ModelProfile
from tcresnet.settings import Settings
from tcresnet.training import output_folder
from tcresnet.training.jobs import Advance, Entry, Job
from tcresnet.training.progress import SweepProgress
from tcresnet.training.schedule import Group, group_jobs, next_group
from tcresnet.training.workers import Workers
from tcresnet.units import Seconds

log = logging.getLogger(__name__)

THROUGHPUT = "throughput.json"
_TURN: Seconds = 5.0  # the most work that an interruption loses
_MAX_DEATHS = 3  # of one group's worker in a row
_DIED = "A worker died, most likely for lack of memory."

_Inspect: TypeAlias = Callable[[Entry], tuple[ModelProfile, str]]
_Turn: TypeAlias = Callable[[Sequence[Job], Seconds], list[Advance]]


class Throughput(Settings):
    """The rate of the last sweep that trained a model: all workers, compiling and validation in."""

    format_version: Literal[1] = 1
    clips_per_second: float
    workers: int


# These two import late, so that only the workers load TensorFlow.


def _inspect_on_worker(entry: Entry) -> tuple[ModelProfile, str]:
    from tcresnet.training.inspection import inspect_entry

    return inspect_entry(entry)


def _turn_on_worker(jobs: Sequence[Job], seconds: Seconds) -> list[Advance]:
    from tcresnet.training.turn import take_turn

    return take_turn(jobs, seconds)


def sweep(
    entries: Sequence[Entry],
    seeds: Sequence[int],
    out: Path,
    start_workers: Callable[[int], Workers],
    *,
    inspect: _Inspect = _inspect_on_worker,
    turn: _Turn = _turn_on_worker,
) -> dict[Entry, float]:
    """Fill `out/<name>/seed-NN`. Gives the clips a second of each entry that had work left.

    `start_workers` is told how many workers there is work for. They run `inspect` and `turn`.
    """
    out = out.absolute()
    with output_folder.locked(out):
        output_folder.check_no_mixing(entries, out)
        wanted = [Job(entry, seed, out) for entry in entries for seed in seeds]
        jobs = [job for job in wanted if not job.is_over()]
        if len(jobs) < len(wanted):
            log.info("%d of %d runs are already in %s.", len(wanted) - len(jobs), len(wanted), out)
        busy = {job.entry for job in jobs}
        unchecked = [
            entry
            for entry in entries
            if entry in busy
            or entry.experiment.own_module
            or not (entry.folder(out) / output_folder.PROFILE).exists()
        ]
        if not unchecked:
            return {}
        with closing(start_workers(max(1, len(jobs)))) as workers:
            with NamedTemporaryFile(dir=out, prefix=PARTIAL_PREFIX) as token:
                files = {file for entry in unchecked for file in entry.files()}
                workers.require([Path(token.name), *files])
            _inspect(unchecked, out, workers, inspect)
            return _train(jobs, out, workers, turn)


def _inspect(entries: Sequence[Entry], out: Path, workers: Workers, inspect: _Inspect) -> None:
    futures = [workers.submit(inspect, entry) for entry in entries]
    for entry, future in zip(entries, futures, strict=True):
        try:
            profile, architecture = future.result()
        except workers.lost as error:
            raise JobError(f"{_DIED} It was building {entry.name}.") from error
        output_folder.claim(entry, out, architecture)
        profile.write_json(entry.folder(out) / output_folder.PROFILE)


def _train(jobs: Sequence[Job], out: Path, workers: Workers, turn: _Turn) -> dict[Entry, float]:
    groups = group_jobs(jobs, workers.count)
    progress = SweepProgress(jobs, workers.count)
    running: dict[Future[list[Advance]], Group] = {}
    deaths = dict.fromkeys(jobs, 0)
    with progress.bar:
        while groups:
            while len(running) < workers.count and (
                group := next_group(groups, running.values(), workers.count, progress.seconds_left)
            ):
                running[workers.submit(turn, list(group), _TURN)] = group
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                group = running.pop(future)
                try:
                    for job, advance in zip(group, future.result(), strict=True):
                        progress.record(job, advance)
                    deaths[group[0]] = 0
                except workers.lost as error:
                    deaths[group[0]] += 1
                    if deaths[group[0]] == _MAX_DEATHS:
                        cure = "fewer --workers" if workers.count > 1 else "more memory free"
                        raise JobError(
                            f"{_DIED} Finished work is kept: run again with {cure}."
                        ) from error
                    log.warning("%s Seed %d goes on from its checkpoint.", _DIED, group[0].seed)
                group[:] = [job for job in group if not job.is_over()]
            groups = [group for group in groups if group]
    rates = progress.clips_per_second()
    for entry, rate in rates.items():
        throughput = Throughput(clips_per_second=rate, workers=workers.count)
        throughput.write_json(entry.folder(out) / THROUGHPUT)
    return rates
