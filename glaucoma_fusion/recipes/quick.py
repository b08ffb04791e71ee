"""The `quick` recipe: a linear head on one pass of the frozen network."""

import numpy as np

from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.weights import Tensors
from glaucoma_fusion.preprocessing.training_images import TrainingImages
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.recipes.frozen_pass import FrozenPass
from glaucoma_fusion.recipes.head_fitting import fit_embedding_head
from glaucoma_fusion.recipes.jobs import Fit, Job
from glaucoma_fusion.recipes.training_data import Targets

VARIANTS = {"quick": 1, "tuned": 2}  # by recipe: how many variants of each crop pass the frozen network


class QuickRecipe:
    variants, tunes = VARIANTS["quick"], False

    def __init__(
        self, network: FeatureExtractor, pictures: TrainingImages, view: View, targets: Targets, title: str
    ) -> None:
        self._network, self._targets = network, targets
        self._frozen_pass = FrozenPass(network.frozen() if self.tunes else network, pictures, view)
        rows = np.flatnonzero(pictures.usable(view))
        self._features = self._frozen_pass.features(rows, self.variants, self.tunes, title)

    def fit(self, job: Job) -> Fit:
        self._head = fit_embedding_head(self._features[0, job.rows], self._targets[job.rows])
        return Fit(softmax(self._head.logits(self._features[0, job.held_out])))

    def tensors(self) -> Tensors:
        """What the last fit learned, and any weights that cannot be had from the hub again."""
        if self._network.weights.kind == "hub":
            return self._head.tensors()
        from glaucoma_fusion.networks.porting import tensors_of

        return {**tensors_of(self._network.classifier.trunk.layers), **self._head.tensors()}
