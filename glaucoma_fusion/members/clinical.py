"""The member that reads measurements of the optic nerve head, with age and sex where they are known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.anatomy.measurements import NAMES
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.members.head import Head
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import Sighting, View

GEOMETRY = ("cdr_vertical", "cdr_area", "cdr_horizontal", "rim_inferior", "rim_superior", "rim_narrowest")
# Left out: what needs the eye's side, which only some kinds of photograph tell, and the segmenter's view of itself.
UNUSED = ("nasal", "temporal", "isnt_holds", "confidence", "cdr_soft")
APPEARANCE = tuple(name for name in NAMES if name not in GEOMETRY and not name.endswith(UNUSED))
# Geometry holds from one camera to the next and appearance does not, so appearance is penalised harder.
TRUST = {
    **dict.fromkeys(GEOMETRY, 1.0),
    **{name: 0.1 if name.startswith(("texture", "intensity")) else 0.25 for name in APPEARANCE},
    **dict.fromkeys(("rnfl_inferior", "rnfl_superior", "age", "female"), 0.5),
}
FEATURES = tuple(TRUST)


def clinical_features(names: Sequence[str], sample: Sample, sighting: Sighting) -> np.ndarray:
    """NaN where a value is unknown."""
    known = {**sighting.measurements, "age": sample.age, "female": sample.sex and sample.sex == "female"}
    return np.array([known.get(name) for name in names], float)


@dataclass(frozen=True, eq=False)
class ClinicalMember:
    names: Sequence[str]
    head: Head
    view: View = "disc"

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        return np.array([clinical_features(self.names, c.sample, c.sighting) for c in cases if c.sighting])
