"""The shared part of members that end in a linear head on features."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glaucoma_fusion.members.interface import Member, MemberOutput
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.networks.weights import Tensors
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.recipes.head_fitting import fit_embedding_head
from glaucoma_fusion.recipes.jobs import Fit, Job
from glaucoma_fusion.recipes.training_data import Targets, TrainingData


class LinearHeadMember(Member):
    head: LinearHead
    checks_distribution = True  # whether far-off features mean a photograph unlike the training images
    _training_features: np.ndarray | None = None

    @abstractmethod
    def features(self, cases: Sequence[Case]) -> np.ndarray:
        """(photographs, features)."""

    @abstractmethod
    def training_features(self, data: TrainingData) -> np.ndarray:
        """(all rows, features). Rows without this member's view may hold anything."""

    def targets(self, data: TrainingData) -> Targets:
        return data.targets

    def fit_head(self, features: np.ndarray, targets: Targets) -> LinearHead:
        return fit_embedding_head(features, targets)

    def fit(self, data: TrainingData, job: Job) -> Fit:
        if self._training_features is None:
            self._training_features = self.training_features(data)
        self.head = self.fit_head(self._training_features[job.rows], self.targets(data)[job.rows])
        return Fit(softmax(self.head.logits(self._training_features[job.held_out])))

    def save(self) -> Tensors:
        return self.head.tensors()

    def load(self, tensors: Tensors) -> None:
        self.head = LinearHead.from_tensors(tensors)

    def predict_proba(self, cases: Sequence[Case]) -> np.ndarray:
        return self.predict(cases).probabilities

    def predict(self, cases: Sequence[Case]) -> MemberOutput:
        features, can_tell = self.features(cases), self.checks_distribution and np.isfinite(self.head.ood_threshold)
        far = self.head.out_of_distribution(features) if can_tell else None
        return MemberOutput(softmax(self.head.logits(features)), far)


class EmbeddingMember(LinearHeadMember):
    """Its features are a network's. One that sees the disc also learns the measured CDR."""

    @property
    def _cdr_weight(self) -> float:
        learns = self.spec.view == "disc" and self.spec.entry.heeds("cdr_weight", self.options.recipe)
        return self.options.cdr_weight if learns else 0.0

    def targets(self, data: TrainingData) -> Targets:
        measured = np.array([record.findings.measurements["cdr_vertical"] for record in data.pictures.records], float)
        return replace(data.targets, measured=measured, cdr_weight=self._cdr_weight)

    def head_in_words(self, data: TrainingData) -> str:
        """Reads on from "a linear head was fitted"."""
        if data.targets.cdr is not None:
            return ", to the area CDR"
        auxiliary = f", plus a ridge regression on the measured CDR (weight {self._cdr_weight:g})"
        ordinal = ", averaged with a ridge regression on the stage's rank" * data.targets.ordered
        return ", with classes weighted equally within each source" + ordinal + auxiliary * bool(self._cdr_weight)
