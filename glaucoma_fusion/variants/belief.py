"""The member that reads the clinical measurements through a deep belief network."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from glaucoma_fusion.members.clinical import FEATURES, INPUTS_IN_WORDS, ClinicalMember
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.networks.weights import Tensors
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.recipes.head_fitting import fit_head
from glaucoma_fusion.recipes.jobs import Fit, Job
from glaucoma_fusion.recipes.training_data import Targets, TrainingData
from glaucoma_fusion.variants.belief_network import HEAD_C, HIDDEN, LIMIT, Belief
from glaucoma_fusion.variants.entries import VariantOptions

SEARCHES_IN_WORDS = {"gravity": "fractional gravitational search", "backprop": "back-propagation"}


class BeliefMember(ClinicalMember):
    options: VariantOptions
    seconds_per_row = 8e-3

    @classmethod
    def size(cls, backbone: None) -> tuple[str, int, int]:  # type: ignore[override]
        parameters = sum((inputs + 1) * units for inputs, units in pairwise((len(FEATURES), *HIDDEN)))
        return "measurements", len(FEATURES), parameters

    def fit(self, data: TrainingData, job: Job) -> Fit:
        from glaucoma_fusion.variants.belief_training import fit_belief

        measurements, targets = self.training_features(data), data.targets[job.rows]
        self.belief, self.head = fit_belief(measurements[job.rows], targets, self.options.search, job.generator())
        return Fit(softmax(self.head.logits(self.belief.features(measurements[job.held_out]))))

    def fit_head(self, features: np.ndarray, targets: Targets) -> LinearHead:
        return fit_head(features, targets, HEAD_C)

    def save(self) -> Tensors:
        return {**self.belief.tensors(), **super().save()}

    def load(self, tensors: Tensors) -> None:
        super().load(tensors)
        self.belief = Belief.from_tensors(tensors)

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        return self.belief.features(super().features(cases))

    def cost_key(self) -> Hashable:
        return self.options.search

    def describe(self, data: TrainingData) -> str:
        return (
            f"The deep belief network read {INPUTS_IN_WORDS}; its three hidden layers were pre-trained as restricted "
            f"Boltzmann machines, and all weights were then tuned by {SEARCHES_IN_WORDS[self.options.search]}."
        )

    def _keras_features(self, measurements: Any) -> Any:
        from glaucoma_fusion.networks.preparation import Standardise
        from glaucoma_fusion.networks.standalone import dense

        x = Standardise(self.belief.mean, self.belief.deviation, LIMIT)(measurements)
        for number, (kernel, bias) in enumerate(self.belief.layers, 1):
            x = dense(x, kernel, bias, "sigmoid", f"hidden{number}")
        return x
