"""Which training rows keep their labels under `--labelled-share`."""

import numpy as np


def keeps_label(
    groups: np.ndarray, labels: np.ndarray, usable: np.ndarray, share: float, generator: np.random.Generator
) -> np.ndarray:
    """A flag for each row. Groups stay whole, and a larger share only adds to those that a smaller one kept."""
    names, members = np.unique(groups, return_inverse=True)
    turns = generator.permutation(len(names))[members]  # each group's place in one random order
    severest = np.zeros(len(names), int)
    np.maximum.at(severest, turns, labels)
    kept = []
    for label in np.unique(labels):
        stratum = np.flatnonzero(severest == label)
        kept += [stratum[: round(share * len(stratum))], np.sort(turns[usable & (labels == label)])[:1]]
    return np.isin(turns, np.concatenate(kept))
