"""The member that answers with the fundus network of the run's anatomy model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from glaucoma_fusion.anatomy import segmenter
from glaucoma_fusion.anatomy.fundus_model import DEPTH, LOGIT, SIZE, SOFT_CDR, FundusModel, FundusOutput
from glaucoma_fusion.anatomy.model_files import fundus_file, load_weights
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.members.interface import Explainable, Export
from glaucoma_fusion.members.linear import LinearHeadMember
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.recipes.head_fitting import EMBEDDING_VARIANCE_FLOOR, fit_head
from glaucoma_fusion.recipes.training_data import Targets, TrainingData
from glaucoma_fusion.system.onnx_runtime import Graph
from glaucoma_fusion.system.threads import in_threads

PARAMETERS = 18_218_083
FEATURES = 386
# A head on the embedding needs hundreds of labels to beat the network's own answer, so it is penalised far harder.
C, OWN_ANSWER_SCALE = 0.01, 10.0


class FundusMember(LinearHeadMember):
    seconds_per_row = 2e-4

    @classmethod
    def size(cls, backbone: None) -> tuple[str, int, int]:  # type: ignore[override]
        return "pixels", SIZE, PARAMETERS

    @cached_property
    def model(self) -> FundusModel:
        if model := load_weights(self.context.framing.anatomy).fundus:
            return model
        raise GfuseError(f"The member {self.spec.name} needs a fundus network, and the run's anatomy model has none.")

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        """Outlining has computed them already, unless the outlines were given."""
        known = (case.findings and case.findings.fundus_features for case in cases)
        return np.array(
            [
                self.model.run(case.crops[self.spec.view]).features if features is None else features
                for case, features in zip(cases, known, strict=True)
            ]
        )

    def training_features(self, data: TrainingData) -> np.ndarray:
        known = (record.findings.fundus_features for record in data.pictures.records)
        return np.array([np.zeros(FEATURES, np.float32) if features is None else features for features in known])

    def fit_head(self, features: np.ndarray, targets: Targets) -> LinearHead:
        scale = np.ones(features.shape[1])
        scale[[LOGIT, SOFT_CDR]] = OWN_ANSWER_SCALE
        return fit_head(features, targets, C, EMBEDDING_VARIANCE_FLOOR, scale)

    def describe(self, data: TrainingData) -> str:
        return (
            "The fundus member was a DINOv2-S network that had learned disc and cup outlines and diagnoses on other "
            "data, and stayed frozen; an L2-regularised linear head was fitted on its logit, its cup-to-disc ratio "
            "and, penalised harder, its embedding."
        )

    def explainable(self) -> Explainable:
        return FundusMaps(self.model, self.head, self.spec.view, fundus_file(self.context.framing.anatomy))

    def export(self) -> Export:
        import keras

        from glaucoma_fusion.networks.fundus_network import PooledOutputs, fundus_network
        from glaucoma_fusion.networks.onnx_weights import read_weights
        from glaucoma_fusion.networks.standalone import with_head

        network = fundus_network(SIZE, DEPTH)
        read_weights(network, fundus_file(self.context.framing.anatomy).read_bytes())
        description = {
            "input": "crop",
            "shape": [SIZE, SIZE, 3],
            "values": "RGB, standardised to a mean of 120 and a spread of 50 around the disc; see docs/export.md",
            "view": self.spec.view,
            "crop": {"centre": "disc", "side": segmenter.SPAN, "unit": "disc diameter", "border": "black"},
        }
        crop = keras.Input((SIZE, SIZE, 3), name="crop")
        features = keras.Model(network.input, PooledOutputs()(network.outputs), name="backbone")(crop)
        return Export(with_head(crop, features, self.head, self.spec.name), description)


@dataclass(frozen=True, eq=False)
class FundusMaps:
    model: FundusModel
    head: LinearHead
    view: View
    file: Path
    cost = 100  # five times the true one: the crop has a hundred patches, so more samples would tell nothing new

    def logits(self, crops: np.ndarray) -> np.ndarray:
        return self.head.logits(np.array([output.features for output in in_threads(self.model.run, crops)]))

    def layer_maps(self, crop: np.ndarray) -> list[np.ndarray]:
        return [self.model.run(crop).maps]

    def gradcam(self, crop: np.ndarray, contrast: np.ndarray) -> list[np.ndarray]:
        """At the last block. Logit and embedding are means over patches, so the gradient is the head's weights.

        The CDR's share lies on the cup, which raises it, and on the rim, which lowers it.
        """
        output, gradient = self.model.run(crop), contrast @ (self.head.kernel / np.sqrt(self.head.variance))
        embedding = slice(SOFT_CDR + 1, None)
        cam = (output.evidence - self.head.mean[LOGIT]) * gradient[LOGIT]
        cam += (output.maps - self.head.mean[embedding]) @ gradient[embedding]
        cam += _cdr_by_patch(output, self.head.mean[SOFT_CDR]) * gradient[SOFT_CDR]
        return [cam / cam.size]

    def randomised(self, rng: np.random.Generator) -> "FundusMaps":
        from glaucoma_fusion.networks.onnx_weights import with_shuffled_kernels

        return replace(self, model=FundusModel(Graph(with_shuffled_kernels(self.file.read_bytes(), rng), threads=1)))


def _cdr_by_patch(output: FundusOutput, usual: float) -> np.ndarray:
    """A map whose mean is the CDR less `usual`. The CDR's square is the cup's area over the disc's."""
    masks = cv2.resize(output.probabilities, output.evidence.shape, interpolation=cv2.INTER_AREA)
    disc, cup = masks[..., 0] + 1 / output.probabilities[..., 0].size, masks[..., 1]  # never empty, as in `features`
    return (cup - usual**2 * disc) / disc.mean() / (output.features[SOFT_CDR] + usual)
