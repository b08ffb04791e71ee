"""Keeping the eyes and patients that a run was trained on out of its score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.audit.facts import ImageFacts
from glaucoma_fusion.audit.grouping import copy_links, group_numbers, patient_links
from glaucoma_fusion.audit.seen_eyes import seen_by_anatomy
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.inference.prediction import Answer, Reply
from glaucoma_fusion.runs.folder import Run
from glaucoma_fusion.runs.seen import of_seen_patients, read_seen
from glaucoma_fusion.system.wording import counted, some

OTHER_PATIENTS = "If those ids are other people's, add --other-patients."


@dataclass(frozen=True)
class Answered:
    answers: dict[Sample, Answer]  # of the rows to score
    facts: dict[Sample, ImageFacts]  # of the readable ones among them
    seen: list[str]  # the images that are kept out


def keep_unseen(
    run: Run, samples: Sequence[Sample], replies: Iterable[Reply], notes: list[str], *, other_patients: bool = False
) -> Answered:
    """Set aside the eyes that the run or its fundus network learned from, their patients, and known patient ids.

    `other_patients` says that an id which the training data had too is another person's here.
    """
    same_id = np.array([False] * len(samples) if other_patients else of_seen_patients(run.folder, samples), bool)
    eyes = read_seen(run.folder), seen_by_anatomy(run.framing.anatomy)
    rows = list(zip(samples, replies, strict=True))
    readable = np.array([facts is not None for _, (_, facts) in rows], bool)
    inspected = [facts for _, (_, facts) in rows if facts]
    places = np.flatnonzero(readable).tolist()
    links = [(places[first], places[second]) for first, second in copy_links(inspected)]
    groups = group_numbers(len(samples), links + patient_links(samples))
    same_eye = [
        place for place, facts in zip(places, inspected, strict=True) if any(each.contains(facts) for each in eyes)
    ]
    by_eye = readable & np.isin(groups, groups[same_eye])
    by_id = readable & np.isin(groups, groups[same_id]) & ~by_eye
    seen = by_eye | by_id

    def images(flags: np.ndarray) -> list[str]:
        return [samples[place].image for place in np.flatnonzero(flags).tolist()]

    if seen.sum() == readable.sum():
        counts = {
            "of eyes or patients that the model was trained on": by_eye.sum(),
            "with the id of a patient that the model was trained on": by_id.sum(),
            "that cannot be read": (~readable).sum(),
        }
        reasons = "; ".join(f"{counted(int(count), 'image')} {text}" for text, count in counts.items() if count)
        advice = OTHER_PATIENTS if by_id.any() else "Give photographs that are new to it."
        raise GfuseError(f"Nothing is left to score: {reasons}. {advice}")
    if names := images(by_eye):
        notes.append(
            "Kept out of the score, as the model was trained on these eyes or on their patients: "
            f"{counted(len(names), 'image')} ({some(names, 3)})."
        )
    if names := images(by_id):
        notes.append(
            "Kept out of the score, as the model was trained on patients with the same ids: "
            f"{counted(len(names), 'image')} ({some(names, 3)}). {OTHER_PATIENTS}"
        )
    if other_patients:
        notes.append("Patient ids were not compared with the training data's, as --other-patients was given.")
    kept = [row for row, out in zip(rows, seen, strict=True) if not out]
    answers = {sample: answer for sample, (answer, _) in kept}
    return Answered(answers, {sample: facts for sample, (_, facts) in kept if facts}, images(seen))
