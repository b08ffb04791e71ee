"""Joining members' predictions by the names of their images and classes, never by position."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.reading import match_names
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.system.wording import counted, some

T = TypeVar("T")


def join_classes(members: Mapping[str, Predictions], classes: Sequence[str]) -> dict[str, Predictions]:
    """Give every member these classes, in this spelling and order."""
    joined = {}
    for name, member in members.items():
        columns = class_columns(name, member.classes, classes)
        renamed = {member.classes[column]: label for column, label in zip(columns, classes, strict=True)}
        labels = None if member.labels is None else [renamed[label] for label in member.labels]
        joined[name] = replace(member, classes=classes, labels=labels, probabilities=member.probabilities[:, columns])
    return joined


def class_columns(name: str, own: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Where each of `classes` stands among the `own` classes of the table called `name`."""
    matched = match_names(own, classes)
    if len(own) != len(classes) or set(matched.values()) != set(classes):
        raise GfuseError(f"the classes differ: {some([name])} has {some(own, 20)}, not {some(classes, 20)}")
    return [[matched[label] for label in own].index(label) for label in classes]


def join_rows(members: Mapping[str, Predictions]) -> tuple[dict[str, Predictions], list[str]]:
    """Give every member the first one's rows, and the same labels, groups and folds. Returns notes too."""
    leader, first = next(iter(members.items()))
    ordered = {name: _in_order(name, member, leader, first.images) for name, member in members.items()}
    labels = _labels(ordered)
    # The coarsest grouping is the safest: a tool that knows no patients puts each image in a group of its own.
    groups = min((m.groups for m in ordered.values() if m.groups is not None), key=_distinct, default=None)
    splits = [member.folds for member in ordered.values() if member.folds is not None]
    folds, notes = splits[0] if splits else None, []
    if not all(_distinct(splits[0]) == _distinct(other) == _distinct(splits[0], other) for other in splits):
        folds = None
        notes.append("The members were not split into the same folds, so their folds are not used.")
    if groups is not None and any(_distinct(groups, split) > _distinct(groups) for split in splits):
        notes.append("A group spans two folds: members were scored on patients they had seen, which inflates scores.")
    return {name: replace(m, labels=labels, groups=groups, folds=folds) for name, m in ordered.items()}, notes


def _distinct(*columns: Sequence[object]) -> int:
    return len(set(zip(*columns, strict=True)))


def _in_order(name: str, member: Predictions, leader: str, images: Sequence[str]) -> Predictions:
    position = {image: row for row, image in enumerate(member.images)}
    for lacking, other, missing in (
        (name, leader, set(images) - position.keys()),
        (leader, name, position.keys() - set(images)),
    ):
        if missing:
            raise GfuseError(
                f"{some([lacking])} has no row for {counted(len(missing), 'image')} of {some([other])}: "
                f"{some(sorted(missing), 3)}. A missing row is an error; a row with blank probabilities abstains"
            )
    rows = [position[image] for image in images]

    def take(column: Sequence[T] | None) -> list[T] | None:
        return None if column is None else [column[row] for row in rows]

    probabilities = np.asarray(member.probabilities, dtype=float)[rows]
    return Predictions(
        member.classes, images, take(member.labels), probabilities, take(member.groups), take(member.folds)
    )


def _labels(members: Mapping[str, Predictions]) -> Sequence[str] | None:
    labelled = {name: member.labels for name, member in members.items() if member.labels is not None}
    if not labelled:
        return None
    leader, labels = next(iter(labelled.items()))
    for name, others in labelled.items():
        for image, label, other in zip(members[name].images, labels, others, strict=True):
            if label != other:
                raise GfuseError(f"{image!r} is labelled {label!r} in {some([leader])} but {other!r} in {some([name])}")
    return labels
