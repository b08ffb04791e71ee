"""`gfuse anatomy score`: how well the outlines match given masks, and how steady and how telling the CDR is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from glaucoma_fusion.anatomy.analysis import Anatomy, analyse, masks_of
from glaucoma_fusion.anatomy.staging import cdr_of_masks
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.labels import is_glaucoma, is_healthy
from glaucoma_fusion.data.masks import read_masks
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import load_data
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.system.progress import track

Masks = tuple[np.ndarray, np.ndarray]
TINT = np.diag([0.85, 1.1, 1.25])
TIGHT = 1.25  # side of the tighter crop, in disc diameters
STEADINESS_SAMPLE = 100  # photographs, evenly spread


@dataclass(frozen=True)
class Scores:
    """None where the data lacks the masks, labels or sides that a figure needs."""

    images: int
    disc_found: dict[str, float]  # share, by label
    disc_dice: float | None
    cup_dice: float | None
    cdr_error: float | None  # vertical, mean absolute
    auc_vertical: float | None  # glaucoma against healthy, among the eyes whose disc was found
    auc_area: float | None
    side_told: float | None  # share of the found discs whose side the picture gave away
    side_right: float | None  # share of those that match the table
    cdr_change: dict[str, float | None]  # vertical, mean absolute, by what was done to the picture
    disc_lost: int  # changed pictures in which the disc was no longer found


def dice(a: np.ndarray, b: np.ndarray) -> float:
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(a & b) / total) if total else 1.0


def agreement(found: Masks, truth: Masks) -> tuple[float, float, float]:
    """Dice of disc and cup, and the error of the vertical CDR. A disc that was not found counts as a CDR of 0."""
    measured = cdr_of_masks(*found).vertical if found[0].any() else 0
    return dice(found[0], truth[0]), dice(found[1], truth[1]), abs(measured - cdr_of_masks(*truth).vertical)


def _tighter(pixels: np.ndarray, anatomy: Anatomy) -> np.ndarray:
    assert anatomy.disc
    x, y, half = round(anatomy.disc.x), round(anatomy.disc.y), round(anatomy.disc.diameter * TIGHT / 2)
    return pixels[max(y - half, 0) : y + half, max(x - half, 0) : x + half]


CHANGES: dict[str, Callable[[np.ndarray, Anatomy], np.ndarray]] = {
    "mirrored": lambda pixels, _: pixels[:, ::-1],
    "halved": lambda pixels, _: cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "tinted": lambda pixels, _: cv2.transform(pixels, TINT),
    "tighter": _tighter,
}


def in_split(samples: Sequence[Sample], split: str | None) -> list[Sample]:
    chosen = [sample for sample in samples if split is None or sample.split == split]
    if split and not chosen:
        known = ", ".join(sorted({sample.split for sample in samples if sample.split})) or "none"
        raise UsageError(f"no row has the split {split!r}; the splits are: {known}")
    return chosen


def score_anatomy(data: Sequence[Path], *, split: str | None = None, weights: Path | None = None) -> Scores:
    """Score the anatomy on `data`. As always, a photograph goes only to segmenters that never saw it, if any."""
    samples = in_split(load_data(data)[0], split)
    every = -(-len(samples) // STEADINESS_SAMPLE)
    found: dict[str, list[bool]] = {}
    overlaps, diagnosed, sides = [], [], []
    changes: dict[str, list[float]] = {name: [] for name in CHANGES}
    for index, sample in enumerate(track(samples, "Scoring", len(samples))):
        photo = replace(read_photo(sample.path), eye=None)
        anatomy = analyse(photo, weights=weights)
        label = sample.label or "unlabelled"
        found.setdefault(label, []).append(anatomy.disc is not None)
        if sample.disc_mask:
            truth = read_masks(sample.disc_mask, sample.cup_mask, (photo.width, photo.height))
            overlaps.append(agreement(masks_of(photo, anatomy), truth))
        if anatomy.cdr is None:
            continue
        if is_glaucoma(label) or is_healthy(label):
            diagnosed.append((is_glaucoma(label), anatomy.cdr.vertical, anatomy.cdr.area))
        sides.append((anatomy.eye, sample.eye))
        for name, change in CHANGES.items() if index % every == 0 else ():
            pixels = np.ascontiguousarray(change(photo.pixels, anatomy))
            changed = Photo(pixels, pixels.shape[1], pixels.shape[0])
            again = analyse(changed, segmenters=anatomy.segmenters, weights=weights).cdr
            changes[name].append(abs(again.vertical - anatomy.cdr.vertical) if again else np.nan)
    disc_dice, cup_dice, cdr_error = (_mean([row[column] for row in overlaps]) for column in range(3))
    return Scores(
        len(samples),
        {label: float(np.mean(flags)) for label, flags in found.items()},
        disc_dice,
        cup_dice,
        cdr_error,
        *_aucs(diagnosed),
        side_told=_mean([told is not None for told, _ in sides]),
        side_right=_mean([told == known for told, known in sides if told and known]),
        cdr_change={name: _mean([gap for gap in gaps if not np.isnan(gap)]) for name, gaps in changes.items()},
        disc_lost=sum(int(np.isnan(gaps).sum()) for gaps in changes.values()),
    )


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _aucs(rows: Sequence[tuple[bool, float, float]]) -> tuple[float | None, float | None]:
    if len({row[0] for row in rows}) < 2:
        return None, None
    from sklearn.metrics import roc_auc_score

    diseased, vertical, area = zip(*rows, strict=True)
    return float(roc_auc_score(diseased, vertical)), float(roc_auc_score(diseased, area))
