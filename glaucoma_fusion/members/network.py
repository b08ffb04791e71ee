"""A member that looks at a crop through a backbone."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from glaucoma_fusion.cache import Cache, key_of
from glaucoma_fusion.members.head import HEAD_TENSORS, Head
from glaucoma_fusion.members.views import View, resize
from glaucoma_fusion.networks.devices import Device
from glaucoma_fusion.networks.registry import Backbone
from glaucoma_fusion.networks.weights import Tensors, Weights
from glaucoma_fusion.runtime import Graph

if TYPE_CHECKING:
    from glaucoma_fusion.members.cases import Case
    from glaucoma_fusion.networks.classifier import Classifier

GRAPH_VERSION = 1  # part of every cache key: raise it when an architecture or its pooling changes
CHUNK = {"cpu": 1, "gpu": 32}  # one image's activations stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Network:
    """A backbone with its weights: `learned` ones where there are any, and otherwise the first ones."""

    backbone: Backbone
    weights: Weights
    classes: int
    published_head: bool = False
    learned: Tensors | None = None
    device: Device = "cpu"
    activation: str = "relu"  # of the backbones that take one

    @cached_property
    def key(self) -> str:
        """Changes whenever the trunk's output would."""
        digest = hashlib.sha256()
        for name, tensor in sorted((self.learned or {}).items()):
            if name not in HEAD_TENSORS:
                digest.update(name.encode() + tensor.tobytes())
        backbone = self.backbone.name, self.backbone.size, self.backbone.scaling
        return key_of(GRAPH_VERSION, backbone, self.weights.revision, self.published_head, digest.hexdigest())

    def inputs(self, crops: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """float32 from 0 to 255; the model scales them itself."""
        return np.array([resize(crop, self.backbone.size) for crop in crops], np.float32)

    @cached_property
    def classifier(self) -> Classifier:
        from glaucoma_fusion.networks.backend import keras
        from glaucoma_fusion.networks.classifier import build_classifier
        from glaucoma_fusion.networks.porting import assign

        keras.utils.set_random_seed(self.weights.seed)
        with keras.device(self.device):
            classifier = build_classifier(self.backbone, self.classes, self.published_head)
        if tensors := {**(self.weights.tensors() or {}), **(self.learned or {})}:
            assign((classifier.model if self.learned else classifier.trunk).layers, tensors, self.weights.source)
        return classifier

    @cached_property
    def _forward(self) -> Callable[[np.ndarray], list[np.ndarray]]:
        if self.device == "gpu":
            return self.classifier.trunk.predict_on_batch
        cache = Cache()
        graph = cache.get(self.key)
        if graph is None:
            from glaucoma_fusion.networks.onnx_export import to_onnx

            graph = to_onnx(self.classifier.trunk)
            cache.put(self.key, graph)
        return Graph(graph)

    def forward(self, crops: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pooled features, and the activations at the cut."""
        step = CHUNK[self.device]
        parts = [self._forward(self.inputs(crops[start : start + step])) for start in range(0, len(crops), step)]
        features, cuts = (np.concatenate(outputs) for outputs in zip(*parts, strict=True))
        return features, cuts


@dataclass(frozen=True, eq=False)
class NetworkMember:
    network: Network
    head: Head
    view: View

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        return self.network.forward([case.crops[self.view] for case in cases])[0]

    def logits(self, crops: np.ndarray) -> np.ndarray:
        return self.head.logits(self.network.forward(crops)[0])

    def inputs(self, crops: np.ndarray) -> np.ndarray:
        return self.network.inputs(crops)

    def keras_network(self) -> Classifier:
        return self.network.classifier
