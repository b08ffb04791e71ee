"""A backbone and its head, as the heatmaps need them."""

from dataclasses import dataclass, replace

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.networks.registry import middle_margin
from glaucoma_fusion.preprocessing.views import View


@dataclass(frozen=True, eq=False)
class NetworkMaps:
    network: FeatureExtractor
    head: LinearHead
    view: View

    @property
    def cost(self) -> int:
        return self.network.backbone.cost

    def logits(self, crops: np.ndarray) -> np.ndarray:
        return self.head.logits(self.network.forward(crops)[0])

    def layer_maps(self, crop: np.ndarray) -> list[np.ndarray]:
        return self.network.maps(crop)

    def gradcam(self, crop: np.ndarray, contrast: np.ndarray) -> list[np.ndarray]:
        """One for every map that the head pools. There the gradient is the head's own weights, so none is computed.

        Only the direct path to the head counts, or a shallow map would be credited again with what the deeper ones
        make of it. The head weighs each feature's distance from the training mean, so that is what is mapped.
        """
        if self.network.backbone.scratch:
            return [self._gradcam_by_backpropagation(crop, contrast)]
        gradient = contrast @ (self.head.kernel / np.sqrt(self.head.variance))
        cams, start = [], 0
        for whole in self.layer_maps(crop):
            for margin in (0,) if self.network.published_head else (0, middle_margin(len(whole))):
                maps = whole[margin : len(whole) - margin, margin : len(whole) - margin]
                own = slice(start, start := start + maps.shape[-1])
                cam = (maps - self.head.mean[own]) @ gradient[own] / len(maps) ** 2
                cams.append(np.pad(cam, margin) if margin else without_edge_effect(cam))
        return cams

    def _gradcam_by_backpropagation(self, crop: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        """At the last map of a small network, whose head need not pool."""
        from glaucoma_fusion.system.backend import keras

        if keras.backend.backend() != "tensorflow":
            raise GfuseError(
                f"Grad-CAM of {self.network.backbone.name} needs Keras on TensorFlow. "
                "Unset KERAS_BACKEND, or leave gradcam out of --method."
            )
        import tensorflow as tf

        classifier = self.network.classifier
        last_map = classifier.model.get_layer(classifier.maps[-1]).output
        with tf.GradientTape() as tape:
            inputs = tf.constant(self.network.inputs([crop]))
            tape.watch(inputs)
            maps, logits = keras.Model(classifier.model.input, [last_map, classifier.model.output])(inputs)
            score = tf.reduce_sum(logits * contrast)
        return maps[0].numpy() @ tape.gradient(score, maps)[0].numpy().mean(axis=(0, 1))

    def randomised(self, rng: np.random.Generator) -> "NetworkMaps":
        tensors = self.network.tensors()
        tensors = {name: rng.permuted(each) if each.ndim > 1 else each for name, each in sorted(tensors.items())}
        return replace(self, network=replace(self.network, learned=tensors), head=LinearHead.from_tensors(tensors))


def without_edge_effect(cells: np.ndarray) -> np.ndarray:
    """Zero padding lifts or sinks a map's whole outer rows in any picture. Level them with the next rows in."""
    cells = cells.copy()
    for rows in (cells, cells[::-1], cells.T, cells.T[::-1]):
        rows[0] -= np.median(rows[0] - rows[1])
    for turned in (np.rot90(cells, quarter) for quarter in range(4)):
        turned[0, 0] = (turned[0, 1] + turned[1, 0]) / 2
    return cells
