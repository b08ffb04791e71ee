"""The member that reads measurements of the optic nerve head, with age and sex where they are known."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glaucoma_fusion.anatomy.measurements import NAMES
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.members.interface import Export
from glaucoma_fusion.members.linear import LinearHeadMember
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import Findings
from glaucoma_fusion.recipes.head_fitting import fit_head
from glaucoma_fusion.recipes.training_data import Targets, TrainingData

GEOMETRY = ("cdr_vertical", "cdr_area", "cdr_horizontal", "rim_inferior", "rim_superior", "rim_narrowest")
# Left out: what needs the eye's side, which only some kinds of photograph tell, and the segmenter's view of itself.
UNUSED = ("nasal", "temporal", "isnt_holds", "confidence", "cdr_soft")
APPEARANCE = tuple(name for name in NAMES if name not in GEOMETRY and not name.endswith(UNUSED))
# Geometry holds from one camera to the next and appearance does not, so appearance is penalised harder.
FEATURE_SCALE = {
    **dict.fromkeys(GEOMETRY, 1.0),
    **{name: 0.1 if name.startswith(("texture", "intensity")) else 0.25 for name in APPEARANCE},
    **dict.fromkeys(("rnfl_inferior", "rnfl_superior", "age", "female"), 0.5),
}
FEATURES = tuple(FEATURE_SCALE)
C = 0.7
INPUTS_IN_WORDS = "measurements from automatic outlines of the disc and cup, with age and sex where known"


def clinical_features(names: Sequence[str], sample: Sample, findings: Findings) -> np.ndarray:
    """NaN where a value is unknown."""
    known = {**findings.measurements, "age": sample.age, "female": sample.sex and sample.sex == "female"}
    return np.array([known.get(name) for name in names], float)


class ClinicalMember(LinearHeadMember):
    seconds_per_row = 1e-4
    checks_distribution = False
    reads_appearance = True

    @classmethod
    def size(cls, backbone: None) -> tuple[str, int, int]:  # type: ignore[override]
        return "measurements", len(FEATURES), 0

    @property
    def names(self) -> Sequence[str]:
        return self.spec.details.get("features", FEATURES)

    def details(self, data: TrainingData) -> dict[str, Any]:
        return {"features": list(FEATURES)}

    def describe(self, data: TrainingData) -> str:
        return f"The clinical member was a regularised linear model of {INPUTS_IN_WORDS}."

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        return np.array([clinical_features(self.names, c.sample, c.findings) for c in cases if c.findings])

    def training_features(self, data: TrainingData) -> np.ndarray:
        rows = zip(data.pictures.samples, data.pictures.records, strict=True)
        return np.array([clinical_features(self.names, sample, record.findings) for sample, record in rows])

    def fit_head(self, features: np.ndarray, targets: Targets) -> LinearHead:
        return fit_head(features, targets, C, feature_scale=np.array([FEATURE_SCALE[name] for name in self.names]))

    def export(self) -> Export:
        from glaucoma_fusion.networks.standalone import with_head
        from glaucoma_fusion.system.backend import keras

        measurements = keras.Input((len(self.names),), name="measurements")
        model = with_head(measurements, self._keras_features(measurements), self.head, self.spec.name)
        return Export(model, {"input": "measurements", "shape": [len(self.names)], "measurements": list(self.names)})

    def _keras_features(self, measurements: Any) -> Any:
        return measurements
