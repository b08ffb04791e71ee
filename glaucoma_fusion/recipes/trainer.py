"""Gradient descent, for the last block or for every layer."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.recipes.jobs import Fit, History, Job
from glaucoma_fusion.recipes.schedule import Schedule
from glaucoma_fusion.system.backend import keras, pad_single_batch
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.threads import one_ahead

TIMED_STEPS = 3
LOSS_SCALE = 256.0  # Keras starts at 32,768 and skips a step for each halving, but a small set has few steps

# The model's inputs for some rows: augmented with the generator if there is one, and plain otherwise.
Inputs = Callable[[np.ndarray, np.random.Generator | None], Any]


@dataclass(frozen=True)
class TrainingSet:
    """Rows with their target probabilities and their weights in the loss."""

    rows: np.ndarray
    targets: np.ndarray  # (rows, classes)
    weights: np.ndarray


class Batch(NamedTuple):
    inputs: Any
    targets: np.ndarray
    weights: np.ndarray


class Trainer:
    """One compiled model for all folds, so that memory stays flat and nothing is traced twice."""

    def __init__(
        self, model: keras.Model, inputs: Inputs, schedule: Schedule, loss: Any = None, accuracy: Any = "accuracy"
    ) -> None:
        self.model, self._inputs, self._schedule = model, inputs, schedule
        self.classifier = model  # what scores and is kept; a subclass may train more than that
        options = {"momentum": 0.9} if schedule.optimizer == "sgd" else {}
        optimizer = type(keras.optimizers.get(schedule.optimizer))(schedule.learning_rate, **options)
        if any(layer.compute_dtype == "float16" for layer in model.layers):
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=LOSS_SCALE)
        optimizer.build(model.trainable_variables)
        model.compile(optimizer, loss or keras.losses.CategoricalCrossentropy(from_logits=True), metrics=[accuracy])
        self._first_sizes = [] if model.jit_compile else [2, 3]
        self._start: list[tuple[keras.Variable, np.ndarray]] = []
        self.remember((*model.variables, *optimizer.variables))

    def remember(self, variables: Iterable[keras.Variable]) -> None:
        self._start += [(variable, variable.numpy()) for variable in variables]

    def begin(self, training_set: TrainingSet, job: Job) -> None:
        """Go back to the remembered values, so that no job depends on the one before."""
        # TensorFlow keeps one graph for the first batch size that it meets and another for all the rest, and the two
        # round differently. So which size comes first must not be left to the order of the jobs.
        while self._first_sizes:
            self.step(self._batch(training_set, np.zeros(self._first_sizes.pop(0), int), job.generator()))
        for variable, value in self._start:
            variable.assign(value)

    def _batch(self, training_set: TrainingSet, chosen: np.ndarray, generator: np.random.Generator) -> Batch:
        targets, weights = (
            training_set.targets[chosen].astype(np.float32),
            training_set.weights[chosen].astype(np.float32),
        )
        return Batch(self._inputs(training_set.rows[chosen], generator), targets, weights)

    def step(self, batch: Batch) -> dict[str, float]:
        """Returns the batch's mean loss and accuracy."""
        return self.model.train_on_batch(*pad_single_batch(batch), return_dict=True)

    def fit(self, training_set: TrainingSet, job: Job, truth: np.ndarray) -> Fit:
        """Train, and score the held-out rows after each epoch."""
        schedule, history, by_epoch, scores = self._schedule, History(), [], []
        held_out, generator, title = job.held_out, job.generator(), job.title
        per_epoch = self.steps_per_epoch(job)
        total = per_epoch * schedule.epochs
        probabilities = np.empty((0, training_set.targets.shape[1]))
        batches = (
            self._batch(training_set, each, generator)
            for each in self._batches(len(training_set.rows), per_epoch, generator)
        )
        for step, batch in enumerate(track(one_ahead(batches), title, total)):
            if schedule.decay:
                self.model.optimizer.learning_rate = schedule.learning_rate * (1 - step / total)
            means = self.step(batch)
            if not math.isfinite(means["loss"]):
                raise GfuseError(f"{title}: the loss is no longer a number. Try a lower --learning-rate.")
            scores.append((means["loss"], means["accuracy"]))
            if (step + 1) % per_epoch:
                continue
            loss, accuracy = np.mean(scores[-per_epoch:], axis=0).tolist()
            history.loss.append(loss)
            history.accuracy.append(accuracy)
            if len(held_out):
                probabilities = self.probabilities(held_out)
                by_epoch.append(probabilities)
                history.held_out_loss.append(float(-np.log(probabilities[np.arange(len(truth)), truth] + 1e-7).mean()))
                history.held_out_accuracy.append(float(np.mean(probabilities.argmax(axis=1) == truth)))
        return Fit(probabilities, history, by_epoch)

    def steps_per_epoch(self, job: Job) -> int:
        return math.ceil(len(job.rows) / self._schedule.batch_size)

    def estimate(self, training_set: TrainingSet, jobs: Sequence[Job]) -> float:
        """Seconds for the training steps of `jobs`, from a few timed ones of the first, on its `training_set`."""
        self._first_sizes.clear()  # each costs a trace, and nothing that is learned here is kept
        start = time.monotonic()
        self.begin(training_set, jobs[0])
        setup, generator, seconds = time.monotonic() - start, jobs[0].generator(), []
        chosen = next(self._batches(len(training_set.rows), self.steps_per_epoch(jobs[0]), generator))
        batch = self._batch(training_set, chosen, generator)
        for _ in range(TIMED_STEPS + 1):
            start = time.monotonic()
            self.step(batch)
            seconds.append(time.monotonic() - start)
        steps = sum(map(self.steps_per_epoch, jobs)) * self._schedule.epochs
        return setup + seconds[0] + float(np.median(seconds[1:])) * steps  # the first step may trace the model

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        batches = np.array_split(rows, math.ceil(len(rows) / self._schedule.batch_size))
        logits = [self.classifier.predict_on_batch(pad_single_batch(self._inputs(b, None)))[: len(b)] for b in batches]
        return softmax(np.concatenate(logits).astype(float))

    def _batches(self, count: int, per_epoch: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
        for _ in range(self._schedule.epochs):
            # Batches of nearly one size: a last batch of one row would upset batch normalisation.
            yield from np.array_split(generator.permutation(count), per_epoch)
