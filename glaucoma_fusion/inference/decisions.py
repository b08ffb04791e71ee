"""What decided a verdict, in words that agree with the probability shown beside it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from glaucoma_fusion.fusion.rules import Fused
from glaucoma_fusion.metrics.probabilities import disease_score
from glaucoma_fusion.system.wording import percent

Fuse = Callable[[Mapping[str, np.ndarray]], Fused]

HALVINGS = 50
TRIAL_ROWS = 2000  # a vote and a threshold disagree on about a tenth of random rows


def decision_threshold(fuse: Fuse, members: Sequence[str], n_classes: int) -> float | None:
    """The reported probability of disease at which the verdict turns, or None if no such threshold decides.

    It is read from what `fuse` does, so it holds under any rule, calibration, specificity and prevalence.
    """

    def unanimous(disease: float) -> Fused:
        row = np.array([[1 - disease, *[disease / (n_classes - 1)] * (n_classes - 1)]])
        return fuse(dict.fromkeys(members, row))

    healthy, diseased = 0.0, 1.0
    for _ in range(HALVINGS):
        middle = (healthy + diseased) / 2
        healthy, diseased = (healthy, middle) if unanimous(middle).prediction[0] > 0 else (middle, diseased)
    threshold = float(disease_score(unanimous(diseased).probabilities)[0])
    random = np.random.default_rng(0)
    trial = fuse({name: random.dirichlet(np.ones(n_classes), TRIAL_ROWS) for name in members})
    return threshold if np.array_equal(trial.prediction > 0, disease_score(trial.probabilities) > threshold) else None


def by_threshold(p_disease: float, threshold: float, diseased: bool) -> str:
    shown = percent(threshold)
    if threshold < 0.01:
        shown = f"{_two_digits(100 * threshold)}%"
    elif threshold > 0.99:
        shown = f"{100 - float(_two_digits(100 * (1 - threshold))):.10g}%"
    just = "just " if shown == percent(p_disease) else ""
    return f"{just}{'above' if diseased else 'below'} the threshold of {shown}"


def by_votes(votes: Mapping[str, str], prediction: str) -> str:
    counts = Counter(votes.values())
    share = f"{counts[prediction]} of {len(votes)} votes"
    is_tied = list(counts.values()).count(counts[prediction]) > 1
    return f"by {share}, a tie that the members' mean score settled" if is_tied else f"by {share}"


def assumption(prevalence: float | None, disease: str) -> str:
    """Empty if the prevalence is not known."""
    if not prevalence:
        return ""
    return f"Probabilities assume that {_two_digits(100 * prevalence)}% of the eyes photographed have {disease}."


BY_HIGHEST_SCORE = "by the class that scored highest, with no threshold"


def _two_digits(number: float) -> str:
    return np.format_float_positional(number, 2, fractional=False, trim="-")
