"""The `tuned` recipe: from the quick solution, the last block and the head are fine-tuned on cached activations."""

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.porting import assign, tensors_of
from glaucoma_fusion.networks.weights import Tensors
from glaucoma_fusion.preprocessing.training_images import TrainingImages
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.recipes.frozen_pass import FLOAT16_MAX
from glaucoma_fusion.recipes.head_fitting import stage_logits
from glaucoma_fusion.recipes.jobs import Fit, Job
from glaucoma_fusion.recipes.quick import VARIANTS, QuickRecipe
from glaucoma_fusion.recipes.schedule import Schedule
from glaucoma_fusion.recipes.trainer import Trainer, TrainingSet
from glaucoma_fusion.recipes.training_data import Targets
from glaucoma_fusion.system.backend import layers


class TunedRecipe(QuickRecipe):
    variants, tunes = VARIANTS["tuned"], True

    def __init__(
        self,
        network: FeatureExtractor,
        pictures: TrainingImages,
        view: View,
        targets: Targets,
        title: str,
        schedule: Schedule,
    ) -> None:
        super().__init__(network, pictures, view, targets, title)
        self._tail = network.classifier.tail
        for layer in self._tail.layers:
            if isinstance(layer, layers.BatchNormalization):
                layer.trainable = False  # keeps its published statistics, on which the quick solution rests
        self._trainer = Trainer(self._tail, self._inputs, schedule)

    def _inputs(self, rows: np.ndarray, generator: np.random.Generator | None) -> list[np.ndarray]:
        variants = generator.integers(self.variants, size=len(rows)) if generator else np.zeros_like(rows)
        cut, *earlier = self._tail.inputs
        features = self._features[variants, rows] - self._shift[variants]
        pools = np.split(features, np.cumsum([pool.shape[1] for pool in earlier]), axis=1)
        cuts = self._frozen_pass.cuts(rows, variants)
        if cuts.max() >= FLOAT16_MAX:
            raise GfuseError(
                f"From these weights, the activations of {self._network.backbone.name} are too large for the cache "
                "that --recipe tuned learns from. Use --recipe quick or paper."
            )
        return [cuts.reshape(-1, *cut.shape[1:]), *pools[:-1]]

    def fit(self, job: Job) -> Fit:
        super().fit(job)
        targets = self._targets[job.rows]
        # Subtract the mean feature shift that augmentation causes, or the head learns a bias that plain crops lack.
        means = self._features[:, job.rows].mean(axis=1)
        self._shift = means - means[0]
        if targets.cdr is None:
            training_set = TrainingSet(job.rows, np.eye(targets.classes)[targets.labels], targets.sample_weight())
        else:
            training_set = TrainingSet(job.rows, softmax(stage_logits(targets.cdr)), np.ones(len(job.rows)))
        self._trainer.begin(training_set, job)
        assign(self._network.classifier.head, self._head.tensors(), "the quick solution")
        return self._trainer.fit(training_set, job, self._targets.labels[job.held_out])

    def tensors(self) -> Tensors:
        return {**super().tensors(), **tensors_of(self._tail.layers)}
