"""What every member does: fit, save, load, predict probabilities, describe itself, and offer maps if it has any."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.members.entry import MemberEntry
from glaucoma_fusion.networks.registry import Backbone
from glaucoma_fusion.networks.weights import Tensors, Weights
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import Framing, View
from glaucoma_fusion.recipes.jobs import Fit, Job
from glaucoma_fusion.recipes.training_data import TrainingData
from glaucoma_fusion.system.devices import Device

if TYPE_CHECKING:
    from glaucoma_fusion.system.backend import keras


@dataclass(frozen=True)
class MemberSpec:
    """One voter of a run."""

    name: str  # its entry's, with `_field` added where the same backbone also sees the disc
    entry: MemberEntry
    view: View
    weights: Weights | None = None  # the pretrained ones
    details: Mapping[str, Any] = field(default_factory=dict)  # what `Member.details` gave when it was trained


@dataclass(frozen=True)
class MemberContext:
    """What all members of a run share."""

    classes: int
    framing: Framing
    device: Device = "cpu"
    run: Path | None = None  # the folder of a finished run; None in training


@dataclass(frozen=True)
class MemberOutput:
    probabilities: np.ndarray  # (photographs, classes)
    out_of_distribution: np.ndarray | None = None  # (photographs,); None if the member cannot tell


@dataclass(frozen=True)
class Export:
    model: keras.Model  # ends in probabilities
    description: dict[str, Any]  # of its input, for export.json


class Explainable(Protocol):
    """A member's network, as the heatmaps need it. A crop is uint8, as in `Case.crops`."""

    @property
    def view(self) -> View: ...

    @property
    def cost(self) -> int:
        """Rough milliseconds of one core for a crop."""

    def logits(self, crops: np.ndarray) -> np.ndarray: ...

    def layer_maps(self, crop: np.ndarray) -> list[np.ndarray]:
        """(height, width, channels) each; none where the layers cannot be reached."""

    def gradcam(self, crop: np.ndarray, contrast: np.ndarray) -> list[np.ndarray]:
        """Maps over the whole crop of each cell's share in `logits @ contrast`; none without layer maps."""

    def randomised(self, rng: np.random.Generator) -> Explainable:
        """The same with the entries of every kernel in random order: the same sizes, but nothing learned."""


class Member(ABC):
    """One object serves all folds of a training, so it may keep what they share. No fit may depend on an earlier one.

    `options` is the run's `Settings`. A member reads the fields that its entry declares.
    """

    seconds_per_row = 2e-3  # of one core, for each training row of a job
    reads_appearance = False  # the measurements of vessels, nerve fibres and texture, which prediction otherwise skips

    def __init__(self, spec: MemberSpec, options: Any, context: MemberContext) -> None:
        self.spec, self.options, self.context = spec, options, context

    @abstractmethod
    def fit(self, data: TrainingData, job: Job) -> Fit:
        """Learn from `job.rows`, and give probabilities for `job.held_out`."""

    @abstractmethod
    def save(self) -> Tensors:
        """What the last `fit` learned."""

    @abstractmethod
    def load(self, tensors: Tensors) -> None:
        """Take what `save` gave."""

    @abstractmethod
    def predict_proba(self, cases: Sequence[Case]) -> np.ndarray:
        """(photographs, classes), after `load`. Every case has this member's view."""

    @abstractmethod
    def describe(self, data: TrainingData) -> str:
        """Its sentence in the methods paragraph."""

    def predict(self, cases: Sequence[Case]) -> MemberOutput:
        return MemberOutput(self.predict_proba(cases))

    def prepare(self, samples: Sequence[Sample]) -> tuple[MemberEntry, list[str]]:
        """Check the user's files before any image is read. Gives its entry as they leave it, and notes for the user."""
        return self.spec.entry, []

    def files(self) -> Mapping[Path, Path]:
        """What it needs besides its tensors: by each file's place in a run, where it lies now."""
        return {}

    def explainable(self) -> Explainable | None:
        return None

    def export(self) -> Export | None:
        return None

    def details(self, data: TrainingData) -> dict[str, Any]:
        """JSON for its entry in run.json. A run does not resume once this has changed."""
        return {}

    @classmethod
    def size(cls, backbone: Backbone | None) -> tuple[str, int, int]:
        """For `gfuse models`: the kind of its input, that input's size, and its parameters before the last layer."""
        return ("pixels", backbone.size, backbone.parameters) if backbone else ("features", 0, 0)

    @property
    def has_frozen_pass(self) -> bool:
        """Whether `run_frozen_pass` does anything."""
        return False

    def run_frozen_pass(self, data: TrainingData, rows: np.ndarray) -> None:  # noqa: B027
        """Fill the cache for these rows, so that a cluster can share the work out before the folds start."""

    def estimate_seconds(self, data: TrainingData, jobs: Sequence[Job]) -> float:
        return self.seconds_per_row * sum(len(job.rows) for job in jobs)

    def cost_key(self) -> Hashable:
        """Equal for two choices of options under which it trains about as long."""
        return None
