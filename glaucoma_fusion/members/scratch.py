"""A small network that starts from random weights, and trains every layer under every recipe."""

from glaucoma_fusion.members.pretrained import AUGMENTATIONS_IN_WORDS, PretrainedNetwork
from glaucoma_fusion.recipes.schedule import Schedule
from glaucoma_fusion.recipes.training_data import TrainingData


class ScratchNetwork(PretrainedNetwork):
    def default_schedule(self) -> Schedule:
        return Schedule(50, 64, 1e-3)

    def describe(self, data: TrainingData) -> str:
        weighted = "" if self.options.recipe == "paper" else ", with classes weighted equally"
        return (
            f"The network {self.spec.entry.name}, {self.particulars(data)}, was trained from random weights for "
            f"{self.schedule.in_words()}{weighted}, {AUGMENTATIONS_IN_WORDS[self.augmentation]}."
        )

    def particulars(self, data: TrainingData) -> str:
        return f"with the activation {self.options.activation}"
