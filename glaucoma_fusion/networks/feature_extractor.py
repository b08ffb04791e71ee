"""A backbone with its weights, run as a compiled graph on a CPU and in Keras on a GPU."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from glaucoma_fusion.networks.linear_head import HEAD_TENSORS
from glaucoma_fusion.networks.registry import PUBLISHED_ENSEMBLE, Backbone, FastPath
from glaucoma_fusion.networks.resizing import resize
from glaucoma_fusion.networks.weights import Tensors, Weights, read_tensors
from glaucoma_fusion.system.cache import Cache, code_version, key_of
from glaucoma_fusion.system.devices import Device, keras_turn
from glaucoma_fusion.system.onnx_runtime import Graph
from glaucoma_fusion.system.storage import file_digest
from glaucoma_fusion.system.threads import in_threads

if TYPE_CHECKING:
    from glaucoma_fusion.networks.classifier import Classifier

BATCH_SIZE = {"cpu": 1, "gpu": 32}  # one image's activations stay in the processor's cache


@dataclass(frozen=True, eq=False)
class FeatureExtractor:
    """`learned` tensors take the place of the pretrained `weights` of the same names."""

    backbone: Backbone
    weights: Weights
    classes: int
    published_head: bool = False
    learned: Tensors | None = None
    device: Device = "cpu"
    activation: str = "relu"  # of the backbones that take one
    half: bool = False  # mixed precision, for training every layer: it can move a probability by 0.02
    fast_path: FastPath | None = None  # of forward passes on the CPU

    @cached_property
    def key(self) -> str:
        """Changes whenever the trunk's output would."""
        digest = hashlib.sha256()
        for name, tensor in sorted((self.learned or {}).items()):
            if name not in HEAD_TENSORS:
                digest.update(name.encode() + tensor.tobytes())
        if self.weights.kind == "random" and not self.learned:
            from glaucoma_fusion.system.backend import keras

            digest.update(keras.backend.backend().encode())  # each draws other weights from a seed
        if self.fast_path == "int8":
            digest.update(file_digest(self.backbone.calibration_file).encode())
        backbone = self.backbone.name, self.backbone.size, self.backbone.scaling, self.activation
        return key_of(
            code_version("networks"), backbone, self.weights.revision, self.published_head, digest.hexdigest()
        )

    @property
    def path(self) -> str:
        """What computes its outputs. Each rounds differently."""
        return self.fast_path or self.device

    @property
    def batch_size(self) -> int:
        return BATCH_SIZE[self.device]

    def inputs(self, crops: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """float32 from 0 to 255; the model scales them itself."""
        spread = in_threads if len(crops) > 1 else map
        return np.array(list(spread(partial(resize, side=self.backbone.size), crops)), np.float32)

    def tensors(self) -> Tensors:
        return {**(self.weights.tensors() or {}), **(self.learned or {})}

    @cached_property
    def classifier(self) -> Classifier:
        from glaucoma_fusion.networks.classifier import build_classifier
        from glaucoma_fusion.networks.porting import assign
        from glaucoma_fusion.system.backend import building, keras

        keras.utils.set_random_seed(self.weights.seed)
        with building(self.device, "mixed_float16" if self.half else "float32"):
            classifier = build_classifier(self.backbone, self.classes, self.published_head, self.activation)
        if tensors := self.tensors():
            assign((classifier.model if self.learned else classifier.trunk).layers, tensors, self.weights.source)
        return classifier

    @cached_property
    def _graph(self) -> Callable[[np.ndarray], list[np.ndarray]]:
        """From an image to its features, its cut and its maps."""
        if self.fast_path:
            from glaucoma_fusion.system.openvino_runtime import MixedGraph

            return MixedGraph(self.key, self._translate_in_two)
        cache = Cache()
        graph = cache.get(self.key)
        if graph is None:
            cache.put(self.key, graph := self._translate())
        # A thread for each image keeps the cores busier than several threads on one.
        return Graph(graph, threads=1)

    def _translate(self) -> bytes:
        has_tensors = self.weights.path or self.learned
        if self.backbone.name in PUBLISHED_ENSEMBLE and has_tensors and not self.published_head:
            from glaucoma_fusion.networks.shipped_graphs import read_graph, with_weights

            return with_weights(read_graph(self.backbone), self.tensors(), self.weights.source).SerializeToString()
        from glaucoma_fusion.networks.onnx_export import to_onnx

        return to_onnx(self.classifier.with_maps())

    def _translate_in_two(self) -> tuple[bytes, bytes]:
        from glaucoma_fusion.networks.quantisation import quantise_convolutions
        from glaucoma_fusion.networks.shipped_graphs import read_graph, stem_and_body, with_weights

        tensors = self.tensors()
        stem, body = (
            with_weights(part, tensors, self.weights.source) for part in stem_and_body(read_graph(self.backbone))
        )
        if self.fast_path == "int8":
            body = quantise_convolutions(body, read_tensors(self.backbone.calibration_file))
        return stem.SerializeToString(), body.SerializeToString()

    def frozen(self) -> FeatureExtractor:
        """One whose outputs stay as they are now, however this one's layers are trained."""
        if self.device == "gpu":
            return replace(self)
        _ = self._graph  # holds a copy of the weights
        return self

    def _run(self, crops: Sequence[np.ndarray] | np.ndarray) -> list[np.ndarray]:
        inputs = self.inputs(crops)
        with keras_turn:
            if self.device == "gpu":
                # A last, smaller batch would be compiled anew.
                padded = np.resize(inputs, (BATCH_SIZE["gpu"], *inputs.shape[1:]))
                outputs = self.classifier.trunk.predict_on_batch(padded)
                return [each[: len(inputs)] for each in outputs]
            graph = self._graph
        return graph(inputs)

    def forward(self, crops: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pooled features, and the activations at the cut. Safe to call from several threads."""
        step = self.batch_size
        chunks = [crops[start : start + step] for start in range(0, len(crops), step)]
        parts = in_threads(self._run, chunks) if len(chunks) > 1 else map(self._run, chunks)
        features, cuts = zip(*(outputs[:2] for outputs in parts), strict=True)
        return np.concatenate(features), np.concatenate(cuts)

    def maps(self, crop: np.ndarray) -> list[np.ndarray]:
        """Those that the features are made of, shallow to deep: (height, width, channels)."""
        with keras_turn:
            graph = self._graph
        return [maps[0] for maps in graph(self.inputs([crop]))[2:]]
