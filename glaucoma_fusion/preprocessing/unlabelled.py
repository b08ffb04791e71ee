"""The pictures of `--unlabelled`, and which of them a fold must not learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np

from glaucoma_fusion.audit.grouping import copy_links, group_numbers, key_links, patient_links
from glaucoma_fusion.data.file_names import read_names
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.preprocessing.training_images import TrainingImages
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.system.wording import counted


@dataclass(frozen=True, eq=False)
class UnlabelledImages:
    pictures: TrainingImages
    usable: dict[View, np.ndarray]  # by the rules of the run's own pictures
    barred: dict[int, np.ndarray]  # by fold: which are tied to one of its test images

    def allowed(self, view: View, fold: int | None) -> np.ndarray:
        return np.flatnonzero(self.usable[view] if fold is None else self.usable[view] & ~self.barred[fold])

    def summary(self) -> str:
        used = np.any(list(self.usable.values()), axis=0)
        tied = np.any(list(self.barred.values()), axis=0) & used
        return (
            f"Also learned from: {counted(int(used.sum()), 'unlabelled image')} of {len(used):,} given. Held back "
            f"from a fold, as a copy of one of its test images or from the same patient: {tied.sum():,}."
        )


def admit(
    outside: TrainingImages, own: TrainingImages, folds: np.ndarray, listed: Sequence[Sample], views: set[View]
) -> UnlabelledImages:
    """`listed` is all of DATA: a row that the task left out still tells whose photograph a file is."""
    usable = {
        view: np.array([own.framing.refusal(record.findings, view) is None for record in outside.records])
        for view in views
    }
    if not any(flags.any() for flags in usable.values()):
        reason = own.framing.refusal(outside.records[0].findings, min(views))
        raise GfuseError(f"No image of --unlabelled can be used. The first, {outside.samples[0].image}: {reason}.")
    mine, theirs = np.split(_groups(own, outside, listed), [len(own)])
    return UnlabelledImages(outside, usable, {k: np.isin(theirs, mine[folds == k]) for k in set(folds.tolist()) - {-1}})


def _groups(own: TrainingImages, outside: TrainingImages, listed: Sequence[Sample]) -> np.ndarray:
    """A number for each of `own`, then of `outside`, shared by all that a chain of copies and patients joins."""
    facts = [record.facts for record in (*own.records, *outside.records)]
    # A table's ids mean nothing to a folder of unlabelled files, so each file counts under its name's patient too.
    named = [
        replace(sample, patient=reading.patient)
        for part in (listed, outside.samples)
        for sample, reading in zip(part, read_names([PurePosixPath(each.image) for each in part], set()), strict=True)
    ]
    samples = [*own.samples, *outside.samples, *listed, *named]
    links = copy_links(facts) + patient_links(samples) + key_links(sample.path.resolve() for sample in samples)
    return group_numbers(len(samples), links)[: len(facts)]
