"""A worker's side of compression: train the twin for a while, then leave a checkpoint."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from deploy.compress.method import Compression
from deploy.compress.twin import Twin, tf_keras
from tcresnet.backend import tf
from tcresnet.training.batches import Batch, Batches, held_out_features
from tcresnet.training.fine_tuning import inherit_weights
from tcresnet.training.jobs import Advance, Entry, Job
from tcresnet.training.runs import Run
from tcresnet.training.trainee import Trainee, validation_interval
from tcresnet.training.trainer import Arrays, Trainer
from tcresnet.training.turn import advance
from tcresnet.units import Seconds


class TwinTrainer(Trainer):
    """Trains the twin. Scores, and so what is validated and stored, are the Keras model's."""

    def __init__(self, entry: Entry, compression: Compression) -> None:
        experiment = entry.experiment
        assert entry.parent
        super().__init__(experiment)
        inherit_weights(self.model, experiment, entry.parent)
        self.batches = Batches(entry.dataset, experiment, entry.parent.record.seed)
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


_trainers: dict[str, TwinTrainer] = {}


def trainer_of(entry: Entry, compression: Compression) -> TwinTrainer:
    if entry.name not in _trainers:
        _trainers[entry.name] = TwinTrainer(entry, compression)
    return _trainers[entry.name]


def take_turn(job: Job, compression: Compression, seconds: Seconds) -> list[Advance]:
    trainer = trainer_of(job.entry, compression)
    trainee = Trainee(job, trainer, partial(held_out_features, experiment=trainer.experiment))
    return advance([trainee], trainer.batches, seconds)
