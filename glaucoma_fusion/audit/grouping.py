"""Which photographs must stay together: those of one eye, and those of one patient."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from glaucoma_fusion.audit.facts import ImageFacts
from glaucoma_fusion.audit.matching import SignatureIndex
from glaucoma_fusion.data.fingerprints import FingerprintIndex
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.values import patient_key

Link = tuple[int, int]  # two positions


def copy_links(facts: Sequence[ImageFacts]) -> list[Link]:
    """Between the same bytes, the same picture, and pictures of the same eye."""
    return [
        *key_links(each.digest or None for each in facts),
        *FingerprintIndex(each.fingerprint for each in facts).pairs(),
        *SignatureIndex(each.signature for each in facts).pairs(),
    ]


def patient_links(samples: Iterable[Sample]) -> list[Link]:
    """Ids are compared across sources: a chance match only makes a group larger."""
    return key_links(patient_key(sample.patient) if sample.patient else None for sample in samples)


def key_links(keys: Iterable[Hashable | None]) -> list[Link]:
    """From each position to the first that has its key."""
    first: dict[Hashable, int] = {}
    return [(first.setdefault(key, position), position) for position, key in enumerate(keys) if key is not None]


def group_numbers(count: int, links: Sequence[Link]) -> np.ndarray:
    """A number for each of `count` positions, shared by all that a chain of links joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    starts, ends = np.array(links, np.int32).reshape(-1, 2).T
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1] if count else np.zeros(0, int)
