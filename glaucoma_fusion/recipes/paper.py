"""The `paper` recipe: every layer learns, on crops that are augmented afresh in each epoch."""

from collections.abc import Sequence

import numpy as np

from glaucoma_fusion.networks.linear_head import OOD_TENSOR
from glaucoma_fusion.networks.porting import tensors_of
from glaucoma_fusion.networks.weights import Tensors
from glaucoma_fusion.recipes.jobs import Fit, Job
from glaucoma_fusion.recipes.trainer import Trainer, TrainingSet
from glaucoma_fusion.recipes.training_data import Targets


class PaperRecipe:
    """As published, classes are not `balanced`."""

    def __init__(self, trainer: Trainer, targets: Targets, balanced: bool) -> None:
        self._trainer, self._targets, self._balanced = trainer, targets, balanced

    def training_set(self, job: Job) -> TrainingSet:
        targets = self._targets[job.rows]
        weights = targets.sample_weight() if self._balanced else np.ones(len(job.rows))
        return TrainingSet(job.rows, np.eye(targets.classes)[targets.labels], weights)

    def fit(self, job: Job) -> Fit:
        training_set = self.training_set(job)
        self._trainer.begin(training_set, job)
        return self._trainer.fit(training_set, job, self._targets.labels[job.held_out])

    def tensors(self) -> Tensors:
        return {OOD_TENSOR: np.array([np.inf], np.float32), **tensors_of(self._trainer.classifier.layers)}

    def estimate(self, jobs: Sequence[Job]) -> float:
        return self._trainer.estimate(self.training_set(jobs[0]), jobs)
