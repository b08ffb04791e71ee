"""`gfuse anatomy score`: the outlines against masks, and the CDR against graders, diagnoses and itself."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from glaucoma_fusion.anatomy.analysis import Anatomy, analyse, masks_of
from glaucoma_fusion.anatomy.grading import Masks, given_masks
from glaucoma_fusion.anatomy.model_files import load_weights
from glaucoma_fusion.anatomy.staging import cdr_of_masks
from glaucoma_fusion.audit.facts import inspect
from glaucoma_fusion.audit.seen_eyes import seen_by_anatomy
from glaucoma_fusion.data.data_source import as_sources
from glaucoma_fusion.data.fingerprints import fingerprint
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.labels import is_glaucoma, is_healthy
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import OWN_SPLIT_NOTE, Paths, load_data, load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.evaluation import grader_agreement
from glaucoma_fusion.evaluation.grader_agreement import GradedPhoto
from glaucoma_fusion.metrics.agreement import FEWEST_PAIRS, Agreement, agreement_of
from glaucoma_fusion.system.output import ResultLayout, replacing_result
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.wording import counted, printable, some

TINT = np.diag([0.85, 1.1, 1.25])
TIGHT = 1.25  # side of the tighter crop, in disc diameters
STEADINESS_SAMPLE = 100  # photographs, evenly spread
LAYOUT = ResultLayout("anatomy score", grader_agreement.FILES)


@dataclass(frozen=True)
class Scores:
    """None where the data lacks the masks, labels, sides or graders' CDRs that a figure needs."""

    images: int  # that were scored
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
    seen_in_training: int  # photographs that were kept out
    unreadable: dict[str, str]  # image: reason
    graders: Agreement | None  # of the vertical CDR with `expert_cdr`, among the eyes whose disc was found
    worst_cases: dict[str, float]  # image: measured less graders' CDR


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


def score_anatomy(
    data: Paths, *, split: str | None = None, weights: Path | None = None, out: Path | str | None = None
) -> Scores:
    """Score the anatomy on those photographs of `data` that it did not learn from.

    `out` is a folder for the agreement with the column `expert_cdr`: a table, a Bland-Altman plot and the worst cases.
    """
    samples = in_split(_load(data), split)
    experts = grader_agreement.expert_cdrs(samples)
    if out and sum(each is not None for each in experts) < FEWEST_PAIRS:
        raise UsageError(
            f"--out needs the graders' CDRs of at least {FEWEST_PAIRS} photographs. "
            "Name their column with --column expert_cdr=NAME"
        )
    with (
        replacing_result(Path(out), LAYOUT, [*map(Path, as_sources(data)), weights]) if out else nullcontext() as folder
    ):
        scores, graded = _score(samples, experts, weights)
        if folder:
            if scores.graders is None:
                raise GfuseError(f"Only {len(graded)} of the graded photographs could be measured: too few to plot.")
            grader_agreement.write_agreement(folder, graded, scores.graders)
    return scores


def _load(data: Paths) -> list[Sample]:
    """Photographs need no labels if they have masks or graders' CDRs."""
    try:
        samples, notes = load_data(data)
    except UsageError:
        raise
    except GfuseError:
        notes = []
        samples = load_inputs(data, notes.append)
        if not any(sample.disc_mask or grader_agreement.expert_cell(sample) for sample in samples):
            raise
    for message in notes:
        if message != OWN_SPLIT_NOTE:  # it is about `train`
            note(message)
    return samples


def _seen_test(weights: Path | None) -> Callable[[Photo], bool]:
    """Tells whether every network that could outline a photograph learned from it."""
    model = load_weights(weights)
    if model.fundus:
        seen = seen_by_anatomy(weights)
        return lambda photo: seen.contains(inspect(photo))
    return lambda photo: model.choose(photo)[0].seen.find(fingerprint(photo)) is not None


def _score(
    samples: Sequence[Sample], experts: Sequence[float | None], weights: Path | None
) -> tuple[Scores, list[GradedPhoto]]:
    was_seen, every = _seen_test(weights), -(-len(samples) // STEADINESS_SAMPLE)
    found: dict[str, list[bool]] = {}
    overlaps, diagnosed, sides, graded, seen, unreadable = [], [], [], [], [], {}
    changes: dict[str, list[float]] = {name: [] for name in CHANGES}
    for index, (sample, expert) in enumerate(track(zip(samples, experts, strict=True), "Scoring", len(samples))):
        try:
            photo = replace(read_photo(sample.path), eye=None)
            truth = given_masks(sample, photo)
        except GfuseError as error:
            unreadable[sample.image] = str(error)
            note(printable(str(error)))
            continue
        if was_seen(photo):
            seen.append(sample.image)
            continue
        anatomy = analyse(photo, weights=weights)
        label = sample.label or "unlabelled"
        found.setdefault(label, []).append(anatomy.disc is not None)
        if truth:
            overlaps.append(agreement(masks_of(photo, anatomy), truth))
        if anatomy.cdr is None:
            continue
        if expert is not None:
            graded.append(GradedPhoto(sample, anatomy, anatomy.cdr.vertical, expert))
        if is_glaucoma(label) or is_healthy(label):
            diagnosed.append((is_glaucoma(label), anatomy.cdr.vertical, anatomy.cdr.area))
        sides.append((anatomy.eye, sample.eye))
        for name, change in CHANGES.items() if index % every == 0 else ():
            pixels = np.ascontiguousarray(change(photo.pixels, anatomy))
            changed = Photo(pixels, pixels.shape[1], pixels.shape[0])
            again = analyse(changed, segmenters=anatomy.segmenters, weights=weights).cdr
            changes[name].append(abs(again.vertical - anatomy.cdr.vertical) if again else np.nan)
    if not found:
        raise GfuseError(
            f"Nothing is left to score: the weights learned from {len(seen):,} of the photographs, "
            f"and {len(unreadable):,} cannot be read."
        )
    if seen:
        note(f"Kept out, as the weights learned from them: {counted(len(seen), 'photograph')} ({some(seen, 3)}).")
    worst = grader_agreement.worst_first(graded)[: grader_agreement.WORST_CASES]
    disc_dice, cup_dice, cdr_error = (_mean([row[column] for row in overlaps]) for column in range(3))
    scores = Scores(
        sum(map(len, found.values())),
        {label: float(np.mean(flags)) for label, flags in found.items()},
        disc_dice,
        cup_dice,
        cdr_error,
        *_aucs(diagnosed),
        side_told=_mean([told is not None for told, _ in sides]),
        side_right=_mean([told == known for told, known in sides if told and known]),
        cdr_change={name: _mean([gap for gap in gaps if not np.isnan(gap)]) for name, gaps in changes.items()},
        disc_lost=sum(int(np.isnan(gaps).sum()) for gaps in changes.values()),
        seen_in_training=len(seen),
        unreadable=unreadable,
        graders=agreement_of(np.array([each.measured for each in graded]), np.array([each.expert for each in graded])),
        worst_cases={each.sample.image: each.difference for each in worst},
    )
    return scores, graded


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _aucs(rows: Sequence[tuple[bool, float, float]]) -> tuple[float | None, float | None]:
    if len({row[0] for row in rows}) < 2:
        return None, None
    from sklearn.metrics import roc_auc_score

    diseased, vertical, area = zip(*rows, strict=True)
    return float(roc_auc_score(diseased, vertical)), float(roc_auc_score(diseased, area))
