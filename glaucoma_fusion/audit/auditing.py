"""What would make a score on this data untrustworthy: copies, patients, conflicting labels and shortcuts."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glaucoma_fusion.audit.facts import ImageFacts
from glaucoma_fusion.audit.grouping import copy_links, group_numbers, patient_links
from glaucoma_fusion.audit.shortcuts import Shortcut, find_shortcuts
from glaucoma_fusion.data.samples import Dataset
from glaucoma_fusion.system.wording import counted, some


@dataclass(frozen=True)
class Copies:
    """Images of one eye: a photograph's copies, or photographs taken again."""

    images: tuple[str, ...]
    labels: tuple[str, ...]
    exact: bool  # the same bytes

    @property
    def conflicting(self) -> bool:
        return len(set(self.labels)) > 1


@dataclass(frozen=True)
class Audit:
    groups: tuple[str, ...]  # for each sample; numbered, so that no patient id reaches an output
    classes: Mapping[str, int]  # images in each
    sources: Mapping[str, int]
    patients: int
    without_patient: int  # images
    grey: int
    copies: tuple[Copies, ...]
    shortcuts: tuple[Shortcut, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...] = ()  # on how the data was read
    unreadable: Mapping[str, str] = field(default_factory=dict)  # image: reason

    def to_json(self) -> dict[str, Any]:
        return {
            "images": len(self.groups),
            "classes": dict(self.classes),
            "sources": dict(self.sources),
            "patients": self.patients,
            "without_patient": self.without_patient,
            "groups": len(set(self.groups)),
            "grey": self.grey,
            "unreadable": dict(self.unreadable),
            "copies": [
                {
                    "images": list(each.images),
                    "labels": list(each.labels),
                    "exact": each.exact,
                    "conflicting": each.conflicting,
                }
                for each in self.copies
            ],
            "shortcuts": {each.cue: each.auc for each in self.shortcuts},
            "warnings": list(self.warnings),
            "notes": list(self.notes),
        }


def audit(dataset: Dataset, facts: Sequence[ImageFacts]) -> Audit:
    """Join copies and patients into groups, and look for leaks. `facts` has an entry for each sample."""
    samples = dataset.samples
    same_eye, same_patient = copy_links(facts), patient_links(samples)
    without_patient = sum(not sample.patient for sample in samples)
    roots = group_numbers(len(samples), same_eye + same_patient).tolist()
    numbers = {root: number for number, root in enumerate(dict.fromkeys(roots), 1)}
    groups = tuple(f"g{numbers[root]}" for root in roots)

    alike = defaultdict(list)
    for index, root in enumerate(group_numbers(len(samples), same_eye).tolist()):
        alike[root].append(index)
    copies = tuple(
        Copies(
            tuple(samples[index].image for index in members),
            tuple(samples[index].label or "" for index in members),
            len({facts[index].digest for index in members}) == 1,
        )
        for members in alike.values()
        if len(members) > 1
    )
    sizes, colours = np.array([(each.width, each.height) for each in facts]), np.array([each.colour for each in facts])
    shortcuts = tuple(find_shortcuts(dataset, groups, sizes, colours))
    counts = Counter(sample.label for sample in samples)
    grey = sum(each.grey for each in facts)
    return Audit(
        groups=groups,
        classes={name: counts[name] for name in dataset.classes},
        sources=dict(Counter(sample.source for sample in samples)),
        patients=len({first for first, _ in same_patient}),
        without_patient=without_patient,
        grey=grey,
        copies=copies,
        shortcuts=shortcuts,
        warnings=(*_leaks(dataset, groups, copies, without_patient), *_biases(shortcuts, grey, len(samples))),
        notes=dataset.notes,
    )


def _leaks(dataset: Dataset, groups: Sequence[str], copies: Sequence[Copies], without_patient: int) -> list[str]:
    warnings = []
    if copies:
        sets = some((" = ".join(each.images[:3]) for each in copies), 3)
        eyes = counted(len(copies), "eye")
        warnings.append(f"Copies or repeated photographs of {eyes} are grouped, so no fold parts them: {sets}.")
    if conflicts := [each for each in copies if each.conflicting]:
        sets = some((_one_for_each_label(each) for each in conflicts), 3)
        warnings.append(f"The images of {counted(len(conflicts), 'eye')} have conflicting labels: {sets}.")
    if without_patient:
        warnings.append(
            f"No patient is known for {counted(without_patient, 'image')}, so two eyes of a person may fall into "
            "different folds and raise the score."
        )
    splits = defaultdict(set)
    for sample, group in zip(dataset.samples, groups, strict=True):
        if sample.split:
            splits[group].add(sample.split)
    if spanning := [
        sample.image for sample, group in zip(dataset.samples, groups, strict=True) if len(splits[group]) > 1
    ]:
        warnings.append(
            f"The data's own split leaks: {counted(len(spanning), 'image')} share a patient or an eye across it "
            f"({some(spanning, 3)}). With --split published, none of them is scored."
        )
    return warnings


def _one_for_each_label(copies: Copies) -> str:
    images = dict(zip(copies.labels, copies.images, strict=True))
    return " = ".join(f"{image} ({label})" for label, image in images.items())


def _biases(shortcuts: Sequence[Shortcut], grey: int, count: int) -> list[str]:
    warnings = []
    if strong := [f"{each.cue} (AUC {each.auc:.2f})" for each in shortcuts if each.strong]:
        warnings.append(
            f"Shortcut: without any look at the eye, the label is predicted by {'; '.join(strong)}. "
            "A score on this data may not hold elsewhere."
        )
    if 0 < grey < count:
        warnings.append(f"Grey (red-free) photographs are mixed with colour ones: {grey:,} of {count:,}.")
    return warnings
