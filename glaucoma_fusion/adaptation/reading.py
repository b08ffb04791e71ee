"""One pass over the labelled photographs, which keeps the features that the members' heads read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.adaptation.heads import MemberRows
from glaucoma_fusion.audit.auditing import Audit, audit
from glaucoma_fusion.data.samples import Dataset, Sample
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.evaluation.evaluating import member_predictions, members_left_out
from glaucoma_fusion.evaluation.overlap import Answered, keep_unseen
from glaucoma_fusion.inference.prediction import Request
from glaucoma_fusion.members.linear import LinearHeadMember
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.labelling import Labelled
from glaucoma_fusion.runs.folder import Run
from glaucoma_fusion.system.progress import track

Features = Callable[[Sequence[Case]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Reading:
    """The labelled photographs that the run has not learned from."""

    answered: Answered
    audit: Audit
    rows: Predictions  # for their images, labels and groups
    members: dict[str, MemberRows]


def read_labelled(
    run: Run, labelled: Labelled, notes: list[str], *, other_patients: bool = False, device: str = "cpu"
) -> Reading:
    """Answer as `evaluate` does. Adds to `notes`."""
    samples = labelled.dataset.samples
    predictor = Request(run.folder, None, None, device, members_left_out(run, labelled)).predictor()
    with_head = {name: member for name, member in predictor.members.items() if isinstance(member, LinearHeadMember)}
    features: dict[str, dict[Sample, np.ndarray]] = {name: {} for name in with_head}
    for name, member in with_head.items():
        member.features = _keeping(member.features, features[name])  # type: ignore[method-assign,assignment]
    answers = track(predictor.inspected_answers(samples), "adapting", len(samples))
    replies = [(answer, facts) for _, answer, facts in answers]
    try:
        answered = keep_unseen(run, samples, replies, notes, other_patients=other_patients)
    except GfuseError as error:
        raise GfuseError(
            f"adapt needs labelled photographs that are new to the model, such as your own hospital's. {error}"
        ) from error
    found = audit(Dataset(tuple(answered.facts), run.classes), list(answered.facts.values()))
    predictions = member_predictions(list(predictor.members), run.classes, answered, found.groups)

    def member_rows(name: str) -> MemberRows:
        if not (kept := features.get(name)):
            return MemberRows(predictions[name].probabilities)
        blank = np.zeros_like(next(iter(kept.values())))
        rows = np.array([kept.get(sample, blank) for sample in answered.answers])
        return MemberRows(predictions[name].probabilities, rows, with_head[name].fit_head)

    return Reading(answered, found, next(iter(predictions.values())), {name: member_rows(name) for name in predictions})


def _keeping(features: Features, kept: dict[Sample, np.ndarray]) -> Features:
    def compute(cases: Sequence[Case]) -> np.ndarray:
        values = features(cases)
        kept.update(zip((case.sample for case in cases), values, strict=True))
        return values

    return compute
