"""Whether there are labels enough for the sensitivity or specificity that a threshold is set for."""

import numpy as np
from scipy.special import betaincinv

from glaucoma_fusion.fusion.rules import Target
from glaucoma_fusion.metrics.scores import Outcomes
from glaucoma_fusion.system.wording import counted

SHORTFALL = 0.05  # by which a threshold may miss its target
RISK = 0.05  # of a greater shortfall
MOST_PATIENTS = 10_000  # enough for any target


def lowest_likely(share: float, patients: np.ndarray) -> np.ndarray:
    """What a threshold at this share of so many patients' scores gives on new ones, in all but `RISK` of samples.

    The share of a population below one of a sample's sorted values has a beta distribution, whatever the scores' own.
    """
    rank = np.minimum(share * (patients + 1), patients)
    return betaincinv(rank, patients + 1 - rank, RISK)


def too_few_labels(target: Target, outcomes: Outcomes) -> list[str]:
    """A note, unless the threshold very likely holds its target to within `SHORTFALL`."""
    rows, of_disease = outcomes.answered(), target.metric == "sensitivity"
    patients = len(np.unique(rows.patients[(rows.truth > 0) == of_disease]))
    counts = np.arange(patients, patients + MOST_PATIENTS)
    lowest = lowest_likely(target.value, counts)
    needed = int(counts[np.argmax(lowest >= target.value - SHORTFALL)])
    if needed == patients:
        return []
    return [
        f"The labels are too few to promise {target}. The threshold rests on "
        f"{counted(patients, 'diseased patient' if of_disease else 'healthy patient')}, so on new patients the "
        f"{target.metric} may be as low as {lowest[0]:.0%}. It takes about {needed:,} to hold it within "
        f"{100 * SHORTFALL:g} points, {1 - RISK:.0%} of the time."
    ]
