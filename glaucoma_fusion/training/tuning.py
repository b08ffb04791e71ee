"""The learners that descend a gradient: on the last block, or on every layer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.members.head import Targets, stage_logits
from glaucoma_fusion.members.network import Network
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.porting import assign, tensors_of
from glaucoma_fusion.preprocessing.pictures import Pictures
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.system.backend import layers
from glaucoma_fusion.training.activations import FLOAT16_MAX
from glaucoma_fusion.training.descent import Descent, Lesson
from glaucoma_fusion.training.jobs import Fit, Job
from glaucoma_fusion.training.linear import Quick
from glaucoma_fusion.training.settings import VARIANTS, Schedule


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
        features = self._features[variants, rows] - self._drift[variants]
        pools = np.split(features, np.cumsum([pool.shape[1] for pool in earlier]), axis=1)
        cuts = self._activations.cuts(rows, variants)
        if cuts.max() >= FLOAT16_MAX:
            raise GfuseError(
                f"From these weights, the activations of {self._network.backbone.name} are too large for the cache "
                "that --recipe tuned learns from. Use --recipe quick or paper."
            )
        return [cuts.reshape(-1, *cut.shape[1:]), *pools[:-1]]

    def fit(self, job: Job) -> Fit:
        head, targets = self._head(job), self._targets[job.rows]
        # Blur and tint move all crops one way. Descent would answer with a bias, which plain crops then suffer from.
        means = self._features[:, job.rows].mean(axis=1)
        self._drift = means - means[0]
        if targets.cdr is None:
            lesson = Lesson(job.rows, np.eye(targets.classes)[targets.labels], targets.weights())
        else:
            lesson = Lesson(job.rows, softmax(stage_logits(targets.cdr)), np.ones(len(job.rows)))
        self._descent.begin(lesson, job)
        assign(self._network.classifier.head, head.tensors(), "the quick solution")
        truth = self._targets.labels[job.held_out]
        fit = self._descent.fit(lesson, job, truth)
        return replace(fit, tensors={**self._own_weights(job), **head.tensors(), **tensors_of(self._tail.layers)})


class Paper:
    """Every layer, on crops that are augmented afresh in each epoch. As published, classes are not `balanced`."""

    def __init__(self, descent: Descent, targets: Targets, balanced: bool) -> None:
        self._descent, self._targets, self._balanced = descent, targets, balanced

    def _lesson(self, job: Job) -> Lesson:
        targets = self._targets[job.rows]
        weights = targets.weights() if self._balanced else np.ones(len(job.rows))
        return Lesson(job.rows, np.eye(targets.classes)[targets.labels], weights)

    def fit(self, job: Job) -> Fit:
        lesson = self._lesson(job)
        self._descent.begin(lesson, job)
        fit = self._descent.fit(lesson, job, self._targets.labels[job.held_out])
        if job.fold is not None:
            return fit
        familiar = np.array([np.inf], np.float32)
        return replace(fit, tensors={"head.familiar": familiar, **tensors_of(self._descent.classifier.layers)})

    def estimate(self, jobs: Sequence[Job]) -> float:
        return self._descent.estimate(self._lesson(jobs[0]), jobs)
