"""The rule for a faster path, which docs/speed.md states."""

from dataclasses import dataclass

import numpy as np

MOST_AUC_CHANGE, LEAST_SAME_VERDICTS, MOST_MEAN_CHANGE = 0.003, 0.99, 0.01
LEGEND = "Each cell: the change of the fused AUC, the share of equal verdicts, and the mean change of the probability."


@dataclass(frozen=True)
class Scored:
    auc: float
    verdicts: np.ndarray  # (photographs,)
    probabilities: np.ndarray  # (photographs, classes), fused; NaN without a verdict


@dataclass(frozen=True)
class Change:
    auc: float
    same_verdicts: float
    probability: float  # the mean over photographs, for the class that moved most

    @classmethod
    def between(cls, before: Scored, after: Scored) -> "Change":
        """An answer that is lost or gained counts as a changed verdict."""
        answered = ~(np.isnan(before.probabilities[:, 0]) & np.isnan(after.probabilities[:, 0]))
        moved = np.nanmean(np.abs(before.probabilities - after.probabilities).max(axis=1))
        return cls(after.auc - before.auc, (before.verdicts == after.verdicts)[answered].mean(), moved)

    @property
    def holds(self) -> bool:
        is_near = abs(self.auc) <= MOST_AUC_CHANGE and self.probability <= MOST_MEAN_CHANGE
        return bool(is_near and self.same_verdicts >= LEAST_SAME_VERDICTS)

    def __str__(self) -> str:
        figures = f"{self.auc:+.4f}, {self.same_verdicts:.1%}, {self.probability:.3f}"
        return figures if self.holds else f"**{figures}**"
