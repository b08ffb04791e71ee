"""Which fold scores each image. A group (a patient, or the copies of a photograph) never spans two."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np

from glaucoma_fusion.data.samples import Dataset
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.wording import counted, some

Split = Literal["folds", "published", "sources"]

TRAIN_ONLY = -1


def assign_folds(
    dataset: Dataset, groups: Sequence[str], split: Split = "folds", folds: int = 5, seed: int = 0
) -> list[int]:
    """The fold of each sample, from 0, or TRAIN_ONLY. What is left to train on holds every class, for each fold."""
    if split == "folds":
        assigned = _stratified(dataset, groups, folds, seed)
    elif split == "published":
        assigned = _published(dataset, groups)
    elif split == "sources":
        assigned = _by_source(dataset, groups)
    else:
        raise UsageError(f"the split is {split!r}; it must be folds, published or sources")
    for name in dataset.classes:
        holders = {fold for sample, fold in zip(dataset.samples, assigned, strict=True) if sample.label == name}
        if len(holders) == 1 and TRAIN_ONLY not in holders:
            place = {"folds": "one fold", "published": "the test split", "sources": "one source"}[split]
            raise GfuseError(
                f"all images of the class {some([name])} are in {place}, so none is left to train on. "
                "Leave the class out with --classes, or change --task or --split"
            )
    return assigned


def stratified_group_folds(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int = 0) -> np.ndarray:
    """Each row's fold, from 0. Groups stay whole, and each class is spread as evenly as they allow.

    `labels` and `groups` hold a number from 0 for each row. With fewer groups than folds, the last folds stay empty.
    """
    counts = _class_counts(labels, groups, labels.max() + 1)
    # Greedy: the groups that weigh most in their classes go first, each to the fold that has least of those classes.
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    order = np.random.default_rng(seed).permutation(len(counts))
    filled, sizes = np.zeros((folds, counts.shape[1])), np.zeros(folds)
    chosen = np.zeros(len(counts), int)
    for group in order[np.argsort(-shares[order].max(axis=1), kind="stable")]:
        fold = np.lexsort((sizes, (filled @ shares[group]).round(14)))[0]
        chosen[group] = fold
        filled[fold] += shares[group]
        sizes[fold] += counts[group].sum()
    return chosen[groups]


def split_notes(dataset: Dataset, groups: Sequence[str], split: Split) -> list[str]:
    """What the user must be told about images that `assign_folds` moves to keep their group whole."""
    if split == "published":
        scored = _scored_split(dataset)
        pairs = zip(dataset.samples, _published(dataset, groups), strict=True)
        moved = [sample.image for sample, fold in pairs if sample.split == scored and fold == TRAIN_ONLY]
        text = f"Moved from {scored} to training, which has the same patient or eye"
    elif split == "sources":
        sources = _sources(dataset)
        pairs = zip(dataset.samples, _by_source(dataset, groups), strict=True)
        moved = [sample.image for sample, fold in pairs if sample.source != sources[fold]]
        text = "Held out with an earlier source, which has the same patient id or eye"
    else:
        return []
    return [f"{text}: {counted(len(moved), 'image')} ({some(moved, 3)})."] if moved else []


def _class_counts(labels: np.ndarray, groups: np.ndarray, classes: int) -> np.ndarray:
    """(groups, classes): the rows of each."""
    counts = np.zeros((groups.max() + 1, classes))
    np.add.at(counts, (groups, labels), 1)
    return counts


def _stratified(dataset: Dataset, groups: Sequence[str], folds: int, seed: int) -> list[int]:
    if folds < 2 or seed < 0:
        raise UsageError(f"--folds must be at least 2 and --seed at least 0, not {folds} and {seed}")
    # Numbered in order of image name, so that the order of a table's rows changes nothing.
    numbers: dict[str, int] = {}
    for _, group in sorted(zip((sample.image for sample in dataset.samples), groups, strict=True)):
        numbers.setdefault(group, len(numbers))
    members = np.array([numbers[group] for group in groups])
    labels = np.array([dataset.classes.index(sample.label) for sample in dataset.samples])
    counts = _class_counts(labels, members, len(dataset.classes))
    totals, spread = counts.sum(axis=0), (counts > 0).sum(axis=0)
    if spread.min() < folds:
        rare, fewest = int(spread.argmin()), int(spread.min())
        grouped = (
            f" in {counted(fewest, 'group')} (patients, or copies of a photograph)" if fewest < totals[rare] else ""
        )
        fewer = f"use --folds {fewest}, " if fewest > 1 else ""
        raise GfuseError(
            f"the class {some([dataset.classes[rare]])} has {counted(int(totals[rare]), 'image')}{grouped}, "
            f"too few for {folds} folds. Add images, {fewer}or leave it out with --classes"
        )
    return stratified_group_folds(labels, members, folds, seed).tolist()


def _scored_split(dataset: Dataset) -> str:
    odd = [sample.image for sample in dataset.samples if sample.split not in ("train", "val", "test")]
    if odd:
        raise UsageError(
            f"--split published needs train, val or test for every image, as a folder or in a split column. "
            f"That is missing for {counted(len(odd), 'image')} ({some(odd, 3)})"
        )
    splits = {sample.split for sample in dataset.samples}
    if len(splits) < 2:
        raise UsageError(
            f"--split published needs a split to train on and one to score, but all images are in {some(splits)}"
        )
    return "test" if "test" in splits else "val"


def _published(dataset: Dataset, groups: Sequence[str]) -> list[int]:
    scored = _scored_split(dataset)
    trained = {group for sample, group in zip(dataset.samples, groups, strict=True) if sample.split != scored}
    if trained == set(groups):
        raise GfuseError(f"every {scored} image shares a patient or an eye with the training split. Use --split folds")
    return [TRAIN_ONLY if group in trained else 0 for group in groups]


def _sources(dataset: Dataset) -> list[str]:
    return list(dict.fromkeys(sample.source for sample in dataset.samples))


def _by_source(dataset: Dataset, groups: Sequence[str]) -> list[int]:
    sources = _sources(dataset)
    if len(sources) < 2:
        raise UsageError("--split sources leaves one source out at a time, so it needs at least two DATA arguments")
    holders = defaultdict(set)
    for sample, group in zip(dataset.samples, groups, strict=True):
        holders[group].add(sources.index(sample.source))
    assigned = [min(holders[group]) for group in groups]
    empty = [source for fold, source in enumerate(sources) if fold not in assigned]
    if empty:
        raise GfuseError(
            f"every image of {some(empty)} shares a patient id or an eye with an earlier source, so it cannot be left "
            "out. Use --split folds or, if the ids are other people's, give each source ids of its own"
        )
    return assigned
