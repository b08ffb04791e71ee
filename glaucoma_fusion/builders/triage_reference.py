"""Measures the healthy rim, and the CDR's error and noise, for the triage page. Run it for each new anatomy model:

python -m glaucoma_fusion.builders.triage_reference odir origa refuge --unseen origa --unseen refuge
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import click
import cv2
import numpy as np

from glaucoma_fusion.anatomy.analysis import analyse
from glaucoma_fusion.anatomy.grading import given_masks, grade
from glaucoma_fusion.anatomy.measurements import rim_profile
from glaucoma_fusion.anatomy.model_files import pin_of
from glaucoma_fusion.anatomy.staging import cdr_of_masks
from glaucoma_fusion.anatomy.statuses import OK
from glaucoma_fusion.audit.facts import inspect
from glaucoma_fusion.audit.seen_eyes import SeenEyes, seen_by_anatomy
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import Paths, load_data, load_inputs
from glaucoma_fusion.data.vocabulary import is_healthy
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.referral.reference import REFERENCE_FILE, Reference
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.storage import write_json
from glaucoma_fusion.system.threads import in_threads

T = TypeVar("T")

TURN, LIGHT = 7, 0.7  # of the copy: degrees to either side, and the share of the brightness that is left


def measure_reference(data: Paths, unseen: Paths, eyes: int = 150, held_out: Path | None = None) -> Reference:
    """From healthy eyes of `data`, and eyes of `unseen` with experts' masks, both drawn at random.

    The anatomy model must not have learned from `unseen`; eyes that a fundus network lists as seen are passed over. If
    it learned from all masks, `held_out` is a folder with one that was trained in the same way without these.
    """
    samples, masked = load_data(data)[0], [each for each in load_inputs(unseen) if each.has_outlines]
    for each in (samples, masked):
        random.Random(0).shuffle(each)
    healthy = _first(eyes, _measure_healthy, [s for s in samples if is_healthy(s.label or "")], "healthy eyes")
    rims, contrasts, healthy_changes = map(np.array, zip(*healthy, strict=True))
    compare = partial(_compare_with_masks, weights=held_out, seen=seen_by_anatomy(held_out))
    errors, changes = np.transpose(_first(eyes, compare, masked, "unseen eyes with masks"))
    percentiles = {str(each): np.percentile(rims, each, axis=0).round(3).tolist() for each in (5, 50, 95)}
    return Reference(
        anatomy=pin_of().digest,
        healthy_sources=sorted({sample.source for sample in samples}),
        healthy_eyes=eyes,
        rim_percentiles=percentiles,
        healthy_with_thin_sector=round(float((rims < percentiles["5"]).any(axis=1).mean()), 2),
        low_vessel_contrast=round(float(np.percentile(contrasts, 10)), 3),
        compared_sources=sorted({sample.source for sample in masked}),
        compared_eyes=eyes,
        cdr_error=round(float(np.percentile(errors, 95)), 2),
        cdr_noise=round(float(np.percentile([*healthy_changes, *changes], 99)), 2),
    )


def _first(count: int, measure: Callable[[Sample], T | None], samples: Sequence[Sample], what: str) -> list[T]:
    measured = (each for each in in_threads(measure, samples) if each is not None)
    found = list(track(islice(measured, count), f"Measuring {what}", count))
    if len(found) < count:
        raise GfuseError(f"DATA has {len(found)} {what} that can be measured, and {count} are needed")
    return found


def _measure_healthy(sample: Sample) -> tuple[np.ndarray, float, float] | None:
    """Rim, vessel contrast and the CDR's change. Only where the side is known and the photograph raises no flag."""
    photo = read_photo(sample.path)
    grading = grade(photo, sample.eye)
    anatomy, rim = grading.anatomy, rim_profile(grading.anatomy)
    if grading.status != OK or grading.flags or not (anatomy.eye and anatomy.cdr) or rim is None:
        return None
    copy = analyse(_turned_and_darker(photo)).cdr
    return (rim, anatomy.vessel_contrast or 0, abs(copy.vertical - anatomy.cdr.vertical)) if copy else None


def _compare_with_masks(sample: Sample, weights: Path | None, seen: SeenEyes) -> tuple[float, float] | None:
    """The CDR's error, and its change."""
    photo = read_photo(sample.path)
    if seen.contains(inspect(photo)):
        return None
    cdr, copy = (analyse(each, weights=weights).cdr for each in (photo, _turned_and_darker(photo)))
    masks = given_masks(sample, photo)
    if not (cdr and copy and masks):
        return None
    return abs(cdr.vertical - cdr_of_masks(*masks).vertical), abs(copy.vertical - cdr.vertical)


def _turned_and_darker(photo: Photo) -> Photo:
    height, width = photo.pixels.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), random.Random(photo.digest).choice((-TURN, TURN)), 1)
    return replace(photo, pixels=cv2.convertScaleAbs(cv2.warpAffine(photo.pixels, turn, (width, height)), alpha=LIGHT))


@click.command(help=measure_reference.__doc__)
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--unseen", multiple=True, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--eyes", type=click.IntRange(min=1), default=150)
@click.option("--held-out", type=click.Path(exists=True, path_type=Path))
def main(data: tuple[Path, ...], unseen: tuple[Path, ...], eyes: int, held_out: Path | None) -> None:
    try:
        write_json(REFERENCE_FILE, asdict(measure_reference(data, unseen, eyes, held_out)))
    except GfuseError as error:
        raise click.ClickException(str(error)) from error
    click.echo(REFERENCE_FILE)


if __name__ == "__main__":
    main()
