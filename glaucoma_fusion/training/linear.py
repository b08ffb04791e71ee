"""The learners that only solve for a head: the `quick` recipe and the clinical member."""

import numpy as np

from glaucoma_fusion.members.clinical import TRUST
from glaucoma_fusion.members.head import Head, Targets, fit_head
from glaucoma_fusion.members.network import Network
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.weights import Tensors
from glaucoma_fusion.preprocessing.pictures import Pictures
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.training.activations import Activations
from glaucoma_fusion.training.jobs import Fit, Job

FREEDOM = 100  # divided by the number of features: the inverse strength of a network head's penalty
VARIANCE_FLOOR = 0.01  # of the median variance
CLINICAL_FREEDOM = 0.7


class Clinical:
    def __init__(self, features: np.ndarray, targets: Targets) -> None:
        self._features, self._targets = features, targets

    def fit(self, job: Job) -> Fit:
        trust = np.array(list(TRUST.values()))
        head = fit_head(self._features[job.rows], self._targets[job.rows], CLINICAL_FREEDOM, trust=trust)
        return Fit(softmax(head.logits(self._features[job.held_out])), head.tensors())


class Quick:
    """A linear head on one pass of the frozen network."""

    variants, tunes = 1, False

    def __init__(self, network: Network, pictures: Pictures, view: View, targets: Targets, title: str) -> None:
        self._network, self._targets = network, targets
        self._activations = Activations(network.frozen() if self.tunes else network, pictures, view)
        self._features = self._activations.features(
            np.flatnonzero(pictures.usable(view)), self.variants, self.tunes, title
        )

    def fit(self, job: Job) -> Fit:
        head = self._head(job)
        return Fit(softmax(head.logits(self._features[0, job.held_out])), {**self._own_weights(job), **head.tensors()})

    def _head(self, job: Job) -> Head:
        features = self._features[0, job.rows]
        return fit_head(features, self._targets[job.rows], FREEDOM / features.shape[-1], VARIANCE_FLOOR)

    def _own_weights(self, job: Job) -> Tensors:
        """A run must hold whatever cannot be had from the hub again."""
        if job.fold is not None or self._network.weights.kind == "hub":
            return {}
        from glaucoma_fusion.networks.porting import tensors_of

        return tensors_of(self._network.classifier.trunk.layers)
