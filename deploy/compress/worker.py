"""A worker's side of compression: train the twin for a while, then leave a checkpoint."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from deploy.compress.method import Compression
from deploy.compress.twin import Twin, tf_keras
from tcresnet.backend import tf
from tcresnet.training.batches import Batch, Batches, held_out_features
from tcresnet.training.fine_tuning import inherit_weights
from tcresnet.training.jobs import Advance, Job
from tcresnet.training.runs import Run
from tcresnet.training.trainee import Trainee, validation_interval
from tcresnet.training.trainer import Arrays, Trainer
from tcresnet.units import Seconds


class TwinTrainer(Trainer):
    """Trains the twin. Scores, and so what is validated and stored, are the Keras model's."""

    def __init__(self, job: Job, compression: Compression) -> None:
        entry, experiment = job.entry, job.entry.experiment
        assert entry.parent
        super().__init__(experiment)
        inherit_weights(self.model, experiment, entry.parent)
        self.batches = Batches(entry.dataset, experiment, job.seed)
        self._interval = min(validation_interval(experiment), experiment.steps)
        # Any validated checkpoint may be kept, so the first must be fully pruned already.
        self._twin = Twin(self.model, compression, self.batches[0].features, self._interval)
        self._adam = tf_keras.optimizers.Adam(jit_compile=False)
        self._adam.build(self._twin.network.trainable_variables)
        self._variables = [*self._twin.network.variables, *self._adam.variables, self._loss_sum]
        self._twin_step = tf.function(self._update_twin, autograph=False)

    def start(self, seed: int, parent: Run | None = None) -> None:
        """The twin was made from the parent's weights."""

    def train(self, batches: Sequence[Batch], first_step: int) -> None:
        schedule, total = self.experiment.recipe.schedule, self.experiment.steps
        for step, batch in enumerate(batches, first_step):
            self._adam.learning_rate.assign(schedule.rate(step, total))
            self._twin_step(batch.features, batch.targets)
            if (step + 1) % self._interval == 0 or step + 1 == total:
                self._twin.copy_back()  # validation comes next

    def state(self) -> Arrays:
        return [np.asarray(variable.numpy()) for variable in self._variables]

    def restore(self, state: Arrays) -> None:
        for variable, value in zip(self._variables, state, strict=True):
            variable.assign(value)

    def _update_twin(self, features: tf.Tensor, targets: tf.Tensor) -> None:
        network = self._twin.network
        with tf.GradientTape() as tape:
            logits = network(features, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits))
        weights = network.trainable_variables
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        self._adam.apply_gradients(zip(gradients, weights, strict=True))
        self._loss_sum.assign_add(loss)


_trainers: dict[Path, TwinTrainer] = {}


def trainer_of(job: Job, compression: Compression) -> TwinTrainer:
    if job.folder not in _trainers:
        _trainers[job.folder] = TwinTrainer(job, compression)
    return _trainers[job.folder]


def take_turn(job: Job, compression: Compression, seconds: Seconds) -> Advance:
    trainer = trainer_of(job, compression)
    trainee = Trainee(job, trainer, partial(held_out_features, experiment=trainer.experiment))
    deadline = time.perf_counter() + seconds
    while not trainee.is_over and time.perf_counter() < deadline:
        started = time.perf_counter()
        batch = trainer.batches[trainee.step]
        trainee.train_on([batch], time.perf_counter() - started)
    return trainee.pause()
