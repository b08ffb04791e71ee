"""The curves and worst errors that the report shows, stored so that it needs neither the images nor the members."""

import base64
import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from glaucoma_fusion.data.images import WORKING_SIDE, read_photo
from glaucoma_fusion.errors import UnreadableImage
from glaucoma_fusion.metrics.curves import calibration_bins, decision_curve, precision_recall, roc_points
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.scores import Outcomes

PLOT_DATA_FILE = "exhibits.json"  # the name in the run folder's format
WORST_ERRORS = 12
THUMBNAIL_SIDE = 256
CROP_SIDE = 448
CROP_DIAMETERS = 2  # the disc, and the atrophy and nerve fibres around it
DETAIL_SIDE = 4096  # of the photograph that a crop is cut from, at most

DiscPlace = tuple[float, float, float]  # x, y and diameter, in pixels of `read_photo(path).pixels`


def collect_plot_data(
    rows: Predictions,
    fusion: Outcomes,
    members: Mapping[str, Outcomes],
    paths: Mapping[str, Path],
    discs: Mapping[str, DiscPlace],
    prevalence: float | None,
) -> dict[str, Any]:
    """What exhibits.json holds. `paths` and `discs` are by image; an error without a path gets no picture."""

    def by_class(curve: Callable[[Outcomes, int], object]) -> dict[str, Any]:
        return {
            label: {"fusion": curve(fusion, index), "members": {name: curve(m, index) for name, m in members.items()}}
            for index, label in list(enumerate(rows.classes))[1 if len(rows.classes) == 2 else 0 :]
        }

    wrong = np.flatnonzero((fusion.prediction != fusion.truth) & (fusion.prediction != ABSTAINED))
    worst = wrong[np.argsort(fusion.probabilities[wrong, fusion.truth[wrong]], kind="stable")][:WORST_ERRORS]
    return {
        "roc": by_class(roc_points),
        "precision_recall": by_class(precision_recall),
        "decision": decision_curve(fusion, prevalence),
        "calibration": calibration_bins(fusion),
        "error_count": len(wrong),
        "errors": [
            {
                "image": rows.images[row],
                "label": rows.classes[fusion.truth[row]],
                "prediction": rows.classes[fusion.prediction[row]],
                "probability": float(fusion.probabilities[row, fusion.prediction[row]]),
                "right": [name for name, member in members.items() if member.prediction[row] == fusion.truth[row]],
                "abstained": sum(int(member.prediction[row] == ABSTAINED) for member in members.values()),
                **_pictures(paths.get(rows.images[row]), discs.get(rows.images[row])),
            }
            for row in worst
        ],
    }


def _pictures(path: Path | None, disc: DiscPlace | None) -> dict[str, str | None]:
    """The whole photograph in small, and its disc enlarged. None if the file has gone since it was scored."""
    pictures: dict[str, str | None] = {"thumbnail": None, "disc_crop": None}
    if path is not None:
        with suppress(UnreadableImage):
            pictures["thumbnail"] = _jpeg(Image.fromarray(read_photo(path, THUMBNAIL_SIDE).pixels))
            if disc is not None:
                pictures["disc_crop"] = _jpeg(_disc_crop(path, disc))
    return pictures


def _disc_crop(path: Path, disc: DiscPlace) -> Image.Image:
    """In the file's own colours and detail. What lies outside the photograph is black."""
    pixels = read_photo(path, DETAIL_SIDE).pixels
    longest = max(pixels.shape[:2])
    x, y, diameter = np.multiply(disc, longest / min(longest, WORKING_SIDE))
    side = max(round(CROP_DIAMETERS * diameter), 1)
    left, top = round(x - side / 2), round(y - side / 2)
    crop = Image.fromarray(pixels).crop((left, top, left + side, top + side))
    return crop.resize((CROP_SIDE, CROP_SIDE), Image.Resampling.LANCZOS)


def _jpeg(picture: Image.Image) -> str:
    """In base64, without the file's metadata."""
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=85)
    return base64.b64encode(stream.getvalue()).decode()
