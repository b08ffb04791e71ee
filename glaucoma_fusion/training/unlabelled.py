"""The pictures of `--unlabelled`, and which of them a fold must not learn from."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.data.fingerprints import MAX_DISTANCE, FingerprintIndex
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.values import patient_key
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.preprocessing.pictures import Pictures
from glaucoma_fusion.preprocessing.views import View
from glaucoma_fusion.system.wording import counted


@dataclass(frozen=True, eq=False)
class Outside:
    pictures: Pictures
    usable: dict[View, np.ndarray]  # by the rules of the run's own pictures
    barred: dict[int, np.ndarray]  # by fold: which are tied to one of its test images

    def allowed(self, view: View, fold: int | None) -> np.ndarray:
        return np.flatnonzero(self.usable[view] if fold is None else self.usable[view] & ~self.barred[fold])

    def summary(self) -> str:
        used = np.any(list(self.usable.values()), axis=0)
        tied = np.any(list(self.barred.values()), axis=0) & used
        return (
            f"ssgan also learns from {counted(int(used.sum()), 'unlabelled image')} of {len(used):,} given. Held back "
            f"from a fold, as a copy of one of its test images or from the same patient: {tied.sum():,}."
        )


def admit(outside: Pictures, own: Pictures, folds: np.ndarray, listed: Sequence[Sample], views: set[View]) -> Outside:
    """`listed` is all of DATA: a row that the task left out still tells whose photograph a file is."""
    usable = {
        view: np.array([own.framing.refusal(record.sighting, view) is None for record in outside.records])
        for view in views
    }
    if not any(flags.any() for flags in usable.values()):
        reason = own.framing.refusal(outside.records[0].sighting, min(views))
        raise GfuseError(f"No image of --unlabelled can be used. The first, {outside.samples[0].image}: {reason}.")
    mine, theirs = np.split(_families(own, outside, listed), [len(own)])
    return Outside(outside, usable, {k: np.isin(theirs, mine[folds == k]) for k in set(folds.tolist()) - {-1}})


def _families(own: Pictures, outside: Pictures, listed: Sequence[Sample]) -> np.ndarray:
    """A number for each of `own`, then of `outside`, shared by all that a chain of copies and patients joins."""
    from scipy.cluster.hierarchy import DisjointSet

    facts = [record.facts for record in (*own.records, *outside.records)]
    links: list[tuple[Hashable, Hashable]] = []
    for place, sample in enumerate((*own.samples, *outside.samples, *listed)):
        links += [(place, mark) for mark in _marks(sample)]
    index = FingerprintIndex(each.fingerprint for each in facts)
    for place, each in enumerate(facts):
        links.append((place, ("bytes", each.digest)))
        if place >= len(own):
            links += [(place, int(copy)) for copy in np.flatnonzero(index.distances(each.fingerprint) <= MAX_DISTANCE)]
    sets = DisjointSet(end for link in links for end in link)
    for first, second in links:
        sets.merge(first, second)
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(sets[place], len(numbers)) for place in range(len(facts))])


def _marks(sample: Sample) -> Iterator[Hashable]:
    """Ids are compared across sources: a chance match only costs an unlabelled image."""
    yield "file", sample.path.resolve()
    if sample.patient:
        yield "patient", patient_key(sample.patient)
