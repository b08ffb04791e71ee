"""A pretrained backbone that looks at a crop, trained by the run's recipe."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from glaucoma_fusion.members.entry import NetworkOptions
from glaucoma_fusion.members.interface import Explainable, Export
from glaucoma_fusion.members.linear import EmbeddingMember
from glaucoma_fusion.members.network_maps import NetworkMaps
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.registry import FastPath
from glaucoma_fusion.networks.weights import Tensors, from_hub
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.training_images import TrainingImages
from glaucoma_fusion.preprocessing.views import CROP_SIDE, EVEN_CONTRAST, EVEN_FLOOR, EVEN_MEAN
from glaucoma_fusion.recipes.batch_loader import BatchLoader
from glaucoma_fusion.recipes.frozen_pass import FrozenPass
from glaucoma_fusion.recipes.jobs import Fit, Job
from glaucoma_fusion.recipes.quick import VARIANTS, QuickRecipe
from glaucoma_fusion.recipes.schedule import Schedule
from glaucoma_fusion.recipes.training_data import TrainingData
from glaucoma_fusion.system.devices import cpu_has_bfloat16, mixed_precision

if TYPE_CHECKING:
    from glaucoma_fusion.recipes.paper import PaperRecipe
    from glaucoma_fusion.recipes.trainer import Trainer

TUNED_STEP = 0.3  # the cost of a row in a step of `tuned`, in frozen passes
AUGMENTATIONS_IN_WORDS = {
    "none": "without augmentation",
    "mild": "with random scaling, translation, rotation and reflection",
    "strong": "with random enlargement by up to 2, rotation by up to 90°, and shifts of 4 to 31%",
}


class PretrainedNetwork(EmbeddingMember):
    options: NetworkOptions
    _recipe: QuickRecipe | PaperRecipe | None = None

    @property
    def trains_every_layer(self) -> bool:
        return self.spec.entry.trains_every_layer(self.options.recipe)

    @property
    def augmentation(self) -> str:
        return "mild" if self.options.augmentation == "auto" else self.options.augmentation

    @property
    def schedule(self) -> Schedule:
        """The default one, with what the options change."""
        names = ("epochs", "batch_size", "learning_rate", "optimizer")
        chosen = {name: getattr(self.options, name) for name in names if getattr(self.options, name)}
        return replace(self.default_schedule(), **chosen)

    def default_schedule(self) -> Schedule:
        if self.trains_every_layer:
            return Schedule(50, 8 if self.context.classes == 2 else 64, 1e-5)
        return Schedule(2, 32, 3e-5, decay=True)

    @property
    def fast_path(self) -> FastPath | None:
        """That of its forward passes. A saved member takes it only if it was fitted on it."""
        backbone, weights = self.spec.entry.backbone, self.spec.weights
        assert backbone and weights
        allowed = self.context.run is None or self.spec.details.get("precision") == backbone.fast_path
        suited = weights.kind == "hub" and not self.trains_every_layer and self.context.device == "cpu"
        return backbone.fast_path if allowed and suited and mixed_precision() and cpu_has_bfloat16() else None

    @cached_property
    def network(self) -> FeatureExtractor:
        """As it is before training, until `load` replaces it."""
        backbone, weights, device = self.spec.entry.backbone, self.spec.weights, self.context.device
        assert backbone and weights
        if weights.kind == "hub" and not weights.path:  # only the hub's weights are kept outside a run
            weights = from_hub(backbone, weights.revision)
        activation = self.options.activation if backbone.takes_activation else "relu"
        # From random weights, activations can outgrow float16.
        half = device == "gpu" and self.trains_every_layer and weights.kind != "random" and mixed_precision()
        published_head = self.trains_every_layer
        return FeatureExtractor(
            backbone, weights, self.context.classes, published_head, None, device, activation, half, self.fast_path
        )

    def fit(self, data: TrainingData, job: Job) -> Fit:
        with self._on_device():
            self._recipe = self._recipe or self.recipe(data)
            return self._recipe.fit(job)

    def recipe(self, data: TrainingData) -> QuickRecipe | PaperRecipe:
        if self.trains_every_layer:
            return self._paper_recipe(data)
        arguments = self.network, data.pictures, self.spec.view, self.targets(data), f"{self.spec.name}, frozen pass"
        if self.options.recipe == "quick":
            return QuickRecipe(*arguments)
        from glaucoma_fusion.recipes.tuned import TunedRecipe

        return TunedRecipe(*arguments, self.schedule)

    def trainer(self, data: TrainingData) -> Trainer:
        """For every layer."""
        from glaucoma_fusion.recipes.trainer import Trainer

        return Trainer(self.network.classifier.model, self.batch_loader(data.pictures), self.schedule)

    def batch_loader(self, pictures: TrainingImages) -> BatchLoader:
        return BatchLoader(pictures, self.spec.view, self.network.backbone.size, self.augmentation)

    def _paper_recipe(self, data: TrainingData) -> PaperRecipe:
        from glaucoma_fusion.recipes.paper import PaperRecipe

        return PaperRecipe(self.trainer(data), data.targets, balanced=self.options.recipe != "paper")

    def _on_device(self) -> AbstractContextManager[object]:
        """Without it, Keras steps on any GPU that it sees, wherever the weights were made."""
        if not self.spec.entry.heeds("epochs", self.options.recipe):
            return nullcontext()  # spares the import of Keras
        from glaucoma_fusion.system.backend import keras

        return keras.device(self.context.device)

    def save(self) -> Tensors:
        assert self._recipe
        return self._recipe.tensors()

    def load(self, tensors: Tensors) -> None:
        super().load(tensors)
        self.network = replace(self.network, learned=tensors, half=False)

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        return self.network.forward([case.crops[self.spec.view] for case in cases])[0]

    def training_features(self, data: TrainingData) -> np.ndarray:
        rows = np.flatnonzero(data.pictures.usable(self.spec.view))
        return FrozenPass(self.network, data.pictures, self.spec.view).features(rows, 1, False, self.spec.name)[0]

    @property
    def has_frozen_pass(self) -> bool:
        return not self.trains_every_layer

    def run_frozen_pass(self, data: TrainingData, rows: np.ndarray) -> None:
        recipe = self.options.recipe
        frozen_pass = FrozenPass(self.network, data.pictures, self.spec.view)
        frozen_pass.features(rows, VARIANTS[recipe], recipe == "tuned", self.spec.name)

    def estimate_seconds(self, data: TrainingData, jobs: Sequence[Job]) -> float:
        """From a few timed steps where every layer trains; otherwise a rough figure for one core and an empty cache."""
        if self.trains_every_layer:
            with self._on_device():
                return self._paper_recipe(data).estimate(jobs)
        passes = float(data.pictures.usable(self.spec.view).sum() * VARIANTS[self.options.recipe])
        if self.options.recipe == "tuned":
            passes += sum(len(job.rows) for job in jobs) * self.schedule.epochs * TUNED_STEP
        return passes * self.network.backbone.cost / 1000 + super().estimate_seconds(data, jobs)

    def cost_key(self) -> Hashable:
        return self.options.recipe, self.schedule.batch_size, self.schedule.epochs

    def details(self, data: TrainingData) -> dict[str, object]:
        schedule = {"schedule": vars(self.schedule)} if self.spec.entry.heeds("epochs", self.options.recipe) else {}
        return {**schedule, "precision": self.fast_path or "float32"}

    def describe(self, data: TrainingData) -> str:
        if self.trains_every_layer:
            return (
                f"Every layer of each pretrained network was trained for {self.schedule.in_words()} under a pooled "
                f"linear head, {AUGMENTATIONS_IN_WORDS[self.augmentation]}."
            )
        head = (
            "an L2-regularised linear head was fitted on the standardised, average-pooled maps of its last three stages"
        )
        head += self.head_in_words(data)
        each = f"each pretrained network that saw {'the disc' if self.spec.view == 'disc' else 'the whole field'}"
        if self.options.recipe == "quick":
            return f"{each.capitalize()} was frozen, and {head}."
        return (
            f"For {each}, {head}; its last block and the head were then fine-tuned for {self.schedule.in_words()} on "
            "plain and augmented crops."
        )

    def explainable(self) -> Explainable:
        return NetworkMaps(self.network, self.head, self.spec.view)

    def export(self) -> Export:
        from glaucoma_fusion.networks.preparation import EvenColour, Shrink
        from glaucoma_fusion.networks.standalone import with_head
        from glaucoma_fusion.system.backend import keras

        backbone, weights, trunk = self.network.backbone, self.network.weights, self.network.classifier.trunk
        framing, view = self.context.framing, self.spec.view
        crop = x = keras.Input((CROP_SIDE, CROP_SIDE, 3), name="crop")
        if framing.even_colour and view == "disc":
            x = EvenColour(EVEN_MEAN, EVEN_CONTRAST, EVEN_FLOOR)(x)
        identity = np.eye(CROP_SIDE, dtype=np.float32)
        x = Shrink(cv2.resize(identity, (backbone.size, CROP_SIDE), interpolation=cv2.INTER_AREA))(x)
        features = keras.Model(trunk.input, trunk.outputs[0], name="backbone")(x)
        crops = {
            "disc": {"centre": "disc", "side": framing.scale, "unit": "disc diameter", "border": "reflect"},
            "field": {"centre": "lit field", "side": 1, "unit": "longer side of the lit field", "border": "black"},
        }
        description = {
            "input": "crop",
            "shape": [CROP_SIDE, CROP_SIDE, 3],
            "values": "RGB from 0 to 255",
            "view": view,
            "crop": crops[view],
            "backbone": backbone.name,
            "first_weights": weights.to_json(),
            "licence": backbone.licence if weights.kind in ("hub", "distilled") else None,
        }
        return Export(with_head(crop, features, self.head, self.spec.name), description)
