"""A worker's side of a sweep: train some jobs for a few seconds, then leave a checkpoint.

A turn needs nothing but the jobs' folders, so any worker can take the next one. What a worker
keeps between turns, compiled steps and validation features, only saves time.
"""

import math
import threading
import time
from collections.abc import Sequence
from functools import lru_cache, partial

from tcresnet.data.clips import Clips
from tcresnet.training import gpu
from tcresnet.training.batches import Batches, held_out_features
from tcresnet.training.jobs import Advance, Entry, Job
from tcresnet.training.schedule import MAX_GROUP
from tcresnet.training.trainee import Trainee
from tcresnet.training.trainer import STEPS_PER_CALL, Trainer
from tcresnet.units import Floats, Seconds

# Large models take longer turns, so that loading and saving them stays a small share.
_SECONDS_PER_PARAMETER = 2e-6


class _Kept(threading.local):
    def __init__(self) -> None:
        self.trainer = lru_cache(MAX_GROUP)(lambda name, experiment: Trainer(experiment))
        self.features_key: object = None
        self.features: dict[bool, Floats] = {}


_kept = _Kept()


def take_turn(jobs: Sequence[Job], seconds: Seconds) -> list[Advance]:
    """Advance jobs that have the same seed and the same batches."""
    entry = jobs[0].entry
    trainers = [_kept.trainer(job.entry.name, job.entry.experiment) for job in jobs]
    trainees = [
        Trainee(job, trainer, partial(_held_out_features, job.entry))
        for job, trainer in zip(jobs, trainers, strict=True)
    ]
    batches = (gpu.DeviceBatches if gpu.is_present() else Batches)(
        entry.dataset, entry.experiment, jobs[0].seed
    )
    parameters = sum(trainer.model.count_params() for trainer in trainers)
    return advance(trainees, batches, seconds + parameters * _SECONDS_PER_PARAMETER)


def advance(trainees: Sequence[Trainee], batches: Batches, seconds: Seconds) -> list[Advance]:
    """Train for about that long, making each batch once. Those that are behind catch up first."""
    deadline = math.inf
    while active := [trainee for trainee in trainees if not trainee.is_over]:
        step = min(trainee.step for trainee in active)
        due = [trainee for trainee in active if trainee.step == step]
        ahead = (trainee.step for trainee in active if trainee.step > step)
        stop = min(step + STEPS_PER_CALL, *(trainee.next_validation for trainee in due), *ahead)
        started = time.perf_counter()
        some = [batches[index] for index in range(step, stop)]
        share = (time.perf_counter() - started) / len(due)
        for trainee in due:
            trainee.train_on(some, share)
        # The clock starts after the first steps, which may include compiling.
        now = time.perf_counter()
        deadline = min(deadline, now + seconds)
        if now > deadline:
            break
    return [trainee.pause() for trainee in trainees]


def _held_out_features(entry: Entry, clips: Clips) -> Floats:
    experiment = entry.experiment
    key = experiment.corpus.fingerprint, experiment.features, experiment.input_samples
    if key != _kept.features_key:
        _kept.features_key, _kept.features = key, {}
    is_test = clips is entry.dataset.test
    if is_test not in _kept.features:
        _kept.features[is_test] = held_out_features(clips, experiment)
    return _kept.features[is_test]
