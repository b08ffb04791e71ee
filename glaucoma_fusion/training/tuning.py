"""The recipes that descend a gradient: `tuned` and `paper`."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glaucoma_fusion.fusion.rules import softmax
from glaucoma_fusion.members.head import Targets, stage_logits
from glaucoma_fusion.members.network import Network
from glaucoma_fusion.members.views import View
from glaucoma_fusion.networks.backend import layers
from glaucoma_fusion.networks.porting import assign, tensors_of
from glaucoma_fusion.training.descent import Descent, Lesson
from glaucoma_fusion.training.feed import Feed
from glaucoma_fusion.training.jobs import Fit, Job
from glaucoma_fusion.training.linear import Quick
from glaucoma_fusion.training.pictures import Pictures
from glaucoma_fusion.training.settings import VARIANTS, Schedule

TIMED_STEPS = 3


class Tuned(Quick):
    """The last block and the head, started from the quick solution, descend on cached activations."""

    variants, tunes = VARIANTS["tuned"], True

    def __init__(
        self, network: Network, pictures: Pictures, view: View, targets: Targets, title: str, schedule: Schedule
    ) -> None:
        super().__init__(network, pictures, view, targets, title)
        self._tail = network.classifier.tail
        for layer in self._tail.layers:
            if isinstance(layer, layers.BatchNormalization):
                layer.trainable = False  # keeps its published statistics, on which the quick solution rests
        self._descent = Descent(self._tail, self._inputs, schedule)

    def _inputs(self, rows: np.ndarray, generator: np.random.Generator | None) -> list[np.ndarray]:
        variants = generator.integers(self.variants, size=len(rows)) if generator else np.zeros_like(rows)
        cut, *earlier = self._tail.inputs
        pools = np.split(self._features[variants, rows], np.cumsum([pool.shape[1] for pool in earlier]), axis=1)
        return [self._activations.cuts(rows, variants).reshape(-1, *cut.shape[1:]), *pools[:-1]]

    def fit(self, job: Job) -> Fit:
        head, targets = self._head(job), self._targets[job.rows]
        self._descent.reset()
        assign(self._network.classifier.head, head.tensors(), "the quick solution")
        if targets.cdr is None:
            lesson = Lesson(job.rows, np.eye(targets.classes)[targets.labels], targets.weights())
        else:
            lesson = Lesson(job.rows, softmax(stage_logits(targets.cdr)), np.ones(len(job.rows)))
        truth = self._targets.labels[job.held_out]
        fit = self._descent.fit(lesson, job.held_out, truth, job.generator(), job.title)
        return replace(fit, tensors={**self._own_weights(job), **head.tensors(), **tensors_of(self._tail.layers)})


class Paper:
    """Every layer, on crops that are augmented afresh in each epoch. As published, classes are not `balanced`."""

    def __init__(self, network: Network, feed: Feed, targets: Targets, schedule: Schedule, balanced: bool) -> None:
        self._targets, self._schedule, self._balanced = targets, schedule, balanced
        self._descent = Descent(network.classifier.model, feed, schedule)

    def _lesson(self, job: Job) -> Lesson:
        targets = self._targets[job.rows]
        weights = targets.weights() if self._balanced else np.ones(len(job.rows))
        return Lesson(job.rows, np.eye(targets.classes)[targets.labels], weights)

    def fit(self, job: Job) -> Fit:
        self._descent.reset()
        truth = self._targets.labels[job.held_out]
        fit = self._descent.fit(self._lesson(job), job.held_out, truth, job.generator(), job.title)
        if job.fold is not None:
            return fit
        familiar = np.array([np.inf], np.float32)
        return replace(fit, tensors={"head.familiar": familiar, **tensors_of(self._descent.model.layers)})

    def estimate(self, jobs: Sequence[Job]) -> float:
        """Seconds for the training steps of `jobs`, from a few timed ones."""
        lesson, size = self._lesson(jobs[0]), self._schedule.batch_size
        batch, generator = np.arange(size) % len(lesson.rows), jobs[0].generator()
        seconds = []
        for _ in range(TIMED_STEPS + 1):
            start = time.monotonic()
            self._descent.step(lesson, batch, generator)
            seconds.append(time.monotonic() - start)
        passes = sum(len(job.rows) for job in jobs) * self._schedule.epochs
        return float(np.median(seconds[1:])) * passes / size  # the first step also traces the model
