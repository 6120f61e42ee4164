"""Compresses a run in a process of its own, so that `tf_keras` stays out of the caller's."""

from collections.abc import Sequence
from functools import partial

from deploy.compress.method import Compression
from tcresnet.profiling import ModelProfile
from tcresnet.training.jobs import Advance, Entry, Job
from tcresnet.training.sweep import sweep
from tcresnet.training.workers import LocalWorkers
from tcresnet.units import Seconds


def run_job(job: Job, compression: Compression) -> float | None:
    """Fill the job's folder, or go on from its checkpoint. Gives the clips trained a second."""
    inspect, turn = partial(_inspect, compression), partial(_turn, compression)
    rates = sweep([job.entry], [job.seed], job.out, LocalWorkers, inspect=inspect, turn=turn)
    return rates.get(job.entry)


# These two import late, so that only the worker loads TensorFlow.


def _inspect(compression: Compression, entry: Entry) -> tuple[ModelProfile, str]:
    from deploy.compress.worker import trainer_of
    from tcresnet.training.inspection import inspect_entry

    trainer_of(entry, compression)  # a refusal leaves no folder behind
    return inspect_entry(entry)


def _turn(compression: Compression, jobs: Sequence[Job], seconds: Seconds) -> list[Advance]:
    from deploy.compress.worker import take_turn

    (job,) = jobs
    return take_turn(job, compression, seconds)
