"""What a map explains: some networks' score for one class on one crop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glaucoma_fusion.members.interface import Explainable
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import Frame


@dataclass(frozen=True, eq=False)
class ExplanationTarget:
    networks: tuple[Explainable, ...]  # all of one view
    crop: np.ndarray  # uint8, as the networks get it
    frame: Frame  # where the crop lies in the photograph
    class_index: int  # index of the class
    classes: int

    @cached_property
    def contrast(self) -> np.ndarray:
        """Weights for the target's logit less the mean of the others, which never saturates as a probability does."""
        return np.where(np.arange(self.classes) == self.class_index, 1, -1 / (self.classes - 1))

    @cached_property
    def mean_colour(self) -> np.ndarray:
        return np.rint(self.crop.mean(axis=(0, 1))).astype(np.uint8)

    def scores(self, crops: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """The mean over the networks, for each crop."""
        return np.mean([network.logits(np.asarray(crops)) @ self.contrast for network in self.networks], axis=0)


def targets_of(
    case: Case, networks: Mapping[str, Explainable], classes: Sequence[str], target: str
) -> list[ExplanationTarget]:
    """One for each view that a network answered from."""
    by_view = {view: tuple(each for each in networks.values() if each.view == view) for view in case.crops}
    return [
        ExplanationTarget(group, case.crops[view], case.frames[view], classes.index(target), len(classes))
        for view, group in by_view.items()
        if group
    ]
