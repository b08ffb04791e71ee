"""Refitting members' heads where cross-validation by patient shows a gain."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.fusion.rules import Fuser
from glaucoma_fusion.metrics.bootstrap import draw_counts
from glaucoma_fusion.metrics.probabilities import most_probable, softmax
from glaucoma_fusion.metrics.scores import Outcomes, roc_scores
from glaucoma_fusion.metrics.summary import renumber
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.recipes.training_data import Targets

MIN_PATIENTS = 20  # of every class, to try a new head
STANDARD_ERRORS = 1.0  # by which a new head's AUC must exceed the old one's


@dataclass(frozen=True, eq=False)
class MemberRows:
    """What a member made of the labelled photographs."""

    probabilities: np.ndarray  # (n, k); NaN where it abstains
    features: np.ndarray | None = None  # (n, features); None if it has no linear head
    fit_head: Callable[[np.ndarray, Targets], LinearHead] | None = None

    @property
    def answered(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, 0])


@dataclass(frozen=True, eq=False)
class Choice:
    refitted: tuple[str, ...]
    probabilities: dict[str, np.ndarray]  # per member, (n, k), each row's from a head that did not learn from it


class HeadSearch:
    """Chooses between old and new heads, on all folds or without one.

    The inner folds are the other outer ones, so a head that leaves out two folds serves them both.
    """

    def __init__(
        self, members: Mapping[str, MemberRows], base: Fuser, targets: Targets, patients: np.ndarray, folds: np.ndarray
    ) -> None:
        self._members, self._base, self._targets, self._patients, self._folds = members, base, targets, patients, folds
        self._fitted: dict[tuple[str, frozenset[int]], np.ndarray] = {}
        self.candidates = [name for name, member in members.items() if self._can_refit(member)]

    def choose(self, held_out: int | None = None) -> Choice:
        """Refit the members that gain, if the fusion gains too. The labels of the fold `held_out` play no part."""
        rows = self._folds != held_out
        old = {name: member.probabilities for name, member in self._members.items()}
        new = {name: self._out_of_fold(name, held_out) for name in self.candidates}
        new = {name: each for name, each in new.items() if self._gains(each, old[name], rows, STANDARD_ERRORS)}
        if new and self._gains(self._base.apply(old | new).scores, self._base.apply(old).scores, rows, 0):
            return Choice(tuple(new), old | new)
        return Choice((), old)

    def fit(self, name: str, without: Collection[int] = ()) -> LinearHead:
        """A new head, from all folds but these."""
        member = self._members[name]
        assert member.fit_head and member.features is not None
        rows = np.flatnonzero(member.answered & ~np.isin(self._folds, list(without)))
        return member.fit_head(member.features[rows], self._targets[rows])

    def _can_refit(self, member: MemberRows) -> bool:
        by_class = [member.answered & (self._targets.labels == index) for index in range(self._targets.classes)]
        return member.fit_head is not None and all(
            len(np.unique(self._patients[rows])) >= MIN_PATIENTS and len(np.unique(self._folds[rows])) > 2
            for rows in by_class
        )

    def _out_of_fold(self, name: str, held_out: int | None) -> np.ndarray:
        member = self._members[name]
        assert member.features is not None
        probabilities = np.full_like(member.probabilities, np.nan)
        for fold in np.unique(self._folds).tolist():
            without = frozenset({fold} if held_out is None else {fold, held_out})
            if (name, without) not in self._fitted:
                self._fitted[name, without] = softmax(self.fit(name, without).logits(member.features))
            rows = member.answered & (self._folds == fold)
            probabilities[rows] = self._fitted[name, without][rows]
        return probabilities

    def _gains(self, new: np.ndarray, old: np.ndarray, rows: np.ndarray, standard_errors: float) -> bool:
        gain = self._auc(new, rows) - self._auc(old, rows)
        return bool(gain[0] > standard_errors * np.nanstd(gain[1:]))

    def _auc(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of the rows, and then of each resample of their patients; averaged over the classes."""
        outcomes = Outcomes(self._targets.labels, most_probable(scores), scores, self._patients)
        answered, patients = renumber(outcomes.take(rows).answered())
        sought = range(1 if self._targets.classes == 2 else 0, self._targets.classes)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.mean([roc_scores(answered, index, draw_counts(patients))["auc"] for index in sought], axis=0)
