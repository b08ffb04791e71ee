"""Keeping the photographs and patients that a run was trained on out of its score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from glaucoma_fusion.audit.auditing import ImageFacts
from glaucoma_fusion.data.fingerprints import FingerprintIndex
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.inference.prediction import Answer, Reply
from glaucoma_fusion.runs.folder import Run
from glaucoma_fusion.runs.seen import patient_marks, read_patients, read_seen
from glaucoma_fusion.system.wording import counted, some


@dataclass
class Answered:
    answers: dict[Sample, Answer] = field(default_factory=dict)  # of the rows to score
    facts: dict[Sample, ImageFacts] = field(default_factory=dict)  # of the readable ones among them
    seen: list[str] = field(default_factory=list)
    same_id: int = 0  # rows that are scored although a training patient had their id


def keep_unseen(run: Run, samples: Sequence[Sample], replies: Iterable[Reply], notes: list[str]) -> Answered:
    """Set aside the images and the patients that the run was trained on."""
    images, patients, result = FingerprintIndex(read_seen(run.folder)), read_patients(run.folder), Answered()
    for sample, (answer, facts) in zip(samples, replies, strict=True):
        if facts:
            matches = len(patients.intersection(patient_marks(sample, facts)))
            if matches == 2 or images.find(facts.fingerprint) is not None:
                result.seen.append(answer.image)
                continue
            result.same_id += matches
            result.facts[sample] = facts
        result.answers[sample] = answer
    if not result.facts:
        reason = f"the model was trained on {len(result.seen)} of the images, and {len(result.answers)} cannot be read"
        raise GfuseError(f"Nothing is left to score: {reason}. A run's own metrics.json holds its out-of-fold scores.")
    if result.seen:
        listing = f"{counted(len(result.seen), 'image')} ({some(result.seen, 3)})"
        notes.append(f"Kept out of the score, as the model was trained on them or on their patients: {listing}.")
    if result.same_id:
        notes.append(
            f"Patient ids of the training data recur, in another folder, for {counted(result.same_id, 'image')}. "
            "If those are the same people, the score is too high."
        )
    return result
