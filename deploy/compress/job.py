"""Compresses a run in a process of its own, so that `tf_keras` stays out of the caller's."""

from concurrent.futures import BrokenExecutor
from contextlib import closing

from deploy.compress.method import Compression
from tcresnet.errors import JobError
from tcresnet.profiling import ModelProfile
from tcresnet.training import output_folder
from tcresnet.training.jobs import Advance, Job
from tcresnet.training.progress import SweepProgress
from tcresnet.training.workers import LocalWorkers
from tcresnet.units import Seconds

_TURN: Seconds = 10.0


def run_job(job: Job, compression: Compression) -> float | None:
    """Fill the job's folder, or go on from its checkpoint. Gives the clips trained a second."""
    entry, out = job.entry, job.out
    with output_folder.locked(out):
        output_folder.check_no_mixing([entry], out)
        if job.is_over():
            return None
        with closing(LocalWorkers(1)) as workers:
            try:
                profile, architecture = workers.submit(_inspect, job, compression).result()
                output_folder.claim(entry, out, architecture)
                profile.write_json(entry.folder(out) / output_folder.PROFILE)
                progress = SweepProgress([job], workers.count)
                with progress.bar:
                    while not job.is_over():
                        progress.record(job, workers.submit(_turn, job, compression).result())
            except BrokenExecutor as error:
                raise JobError("The worker died. Run the command again to go on.") from error
    return progress.clips_per_second().get(entry)


# These two import late, so that only the worker loads TensorFlow.


def _inspect(job: Job, compression: Compression) -> tuple[ModelProfile, str]:
    from deploy.compress.worker import trainer_of
    from tcresnet.training.inspection import inspect_entry

    trainer_of(job, compression)  # a refusal leaves no folder behind
    return inspect_entry(job.entry)


def _turn(job: Job, compression: Compression) -> Advance:
    from deploy.compress.worker import take_turn

    return take_turn(job, compression, _TURN)
