"""The trained fundus network at work: outlines, diagnosis and features from one pass over a disc crop."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from glaucoma_fusion.anatomy import segmenter
from glaucoma_fusion.anatomy.crops import Square, cut
from glaucoma_fusion.anatomy.locator import Disc, sigmoid
from glaucoma_fusion.anatomy.segmenter import Diagnosis, Segmentation

SIZE = 140  # px of the input
DEPTH = 10  # of DINOv2's twelve blocks
LOGIT, SOFT_CDR = 0, 1  # places in `FundusOutput.features`; the embedding follows


@dataclass(frozen=True, eq=False)
class FundusOutput:
    """Each map is the mean of a plain and a mirrored pass, so a mirrored crop gets the mirrored answer."""

    probabilities: np.ndarray  # (SIZE / 2, SIZE / 2, 2): disc and cup
    evidence: np.ndarray  # (patches, patches); its mean is the logit of glaucoma
    maps: np.ndarray  # (patches, patches, channels)

    @property
    def features(self) -> np.ndarray:
        disc, cup = self.probabilities.sum(axis=(0, 1))
        return np.hstack(
            [self.evidence.mean(), np.sqrt(cup / (disc + 1)), self.maps.mean(axis=(0, 1))], dtype=np.float32
        )


@dataclass(frozen=True, eq=False)
class FundusModel:
    graph: Callable[[np.ndarray], list[np.ndarray]]

    def run(self, crop: np.ndarray) -> FundusOutput:
        """`crop` is uint8, of SIZE px and `segmenter.SPAN` disc diameters."""
        view = segmenter.standardise_view(crop)
        masks, evidence, maps = self.graph(np.stack([view, view[:, ::-1]]))
        means = [(plain + mirrored[:, ::-1]) / 2 for plain, mirrored in (sigmoid(masks), evidence[..., 0], maps)]
        return FundusOutput(*means)

    def outline(self, pixels: np.ndarray, guess: Disc) -> Segmentation | None:
        def read(square: Square) -> Segmentation | None:
            output = self.run(cut(pixels, square, SIZE))
            found = segmenter.read_maps(output.probabilities, square)
            return found and replace(found, diagnosis=Diagnosis(square, output.features))

        return segmenter.crop_until_settled(read, guess)
