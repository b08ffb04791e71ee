"""The member that is the discriminator of a semi-supervised GAN."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from glaucoma_fusion.members.scratch import ScratchNetwork
from glaucoma_fusion.recipes.schedule import Schedule
from glaucoma_fusion.recipes.training_data import TrainingData
from glaucoma_fusion.system.cache import key_of

if TYPE_CHECKING:
    from glaucoma_fusion.recipes.trainer import Trainer


class SemiSupervisedGAN(ScratchNetwork):
    options: Any  # NetworkOptions and VariantOptions

    def default_schedule(self) -> Schedule:
        return Schedule(12, 16, 1e-3)

    def trainer(self, data: TrainingData) -> Trainer:
        from glaucoma_fusion.variants.gan_trainer import GANTrainer

        outside = self.batch_loader(data.unlabelled.pictures) if data.unlabelled else None
        loader = self.batch_loader(data.pictures)
        return GANTrainer(
            self.network, loader, self.schedule, self.options.gan, outside, lambda job: self._allowed(data, job.fold)
        )

    def _allowed(self, data: TrainingData, fold: int | None) -> np.ndarray:
        return data.unlabelled.allowed(self.spec.view, fold) if data.unlabelled else np.empty(0, int)

    def details(self, data: TrainingData) -> dict[str, object]:
        if not data.unlabelled:
            return super().details(data)
        digests = np.array([record.digest for record in data.unlabelled.pictures.records])
        seen = [digests[self._allowed(data, fold)].tolist() for fold in (*sorted(data.unlabelled.barred), None)]
        return {**super().details(data), "unlabelled": key_of(seen)}

    def cost_key(self) -> Hashable:
        return super().cost_key(), self.options.gan

    def particulars(self, data: TrainingData) -> str:
        if not self.options.gan:
            return "on the labelled images alone and without its generator"
        outside = " and further unlabelled ones" if data.unlabelled else ""
        return (
            "the discriminator of a semi-supervised GAN with feature matching, which told the "
            f"training images{outside} from generated ones as it learned the classes"
        )
