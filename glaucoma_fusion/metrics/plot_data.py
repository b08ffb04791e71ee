"""The curves and worst errors that the report shows, stored so that it needs neither the images nor the members."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.errors import UnreadableImage
from glaucoma_fusion.metrics.curves import calibration_bins, roc_points
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.scores import Outcomes

PLOT_DATA_FILE = "exhibits.json"  # the name in the run folder's format
WORST_ERRORS = 12
THUMBNAIL_SIDE = 256


def collect_plot_data(
    rows: Predictions, fusion: Outcomes, members: Mapping[str, Outcomes], paths: Mapping[str, Path]
) -> dict[str, Any]:
    sought = list(enumerate(rows.classes))[1 if len(rows.classes) == 2 else 0 :]
    wrong = np.flatnonzero((fusion.prediction != fusion.truth) & (fusion.prediction != ABSTAINED))
    worst = wrong[np.argsort(fusion.probabilities[wrong, fusion.truth[wrong]], kind="stable")][:WORST_ERRORS]
    return {
        "roc": {
            label: {
                "fusion": roc_points(fusion, index),
                "members": {name: roc_points(member, index) for name, member in members.items()},
            }
            for index, label in sought
        },
        "calibration": calibration_bins(fusion),
        "error_count": len(wrong),
        "errors": [
            {
                "image": rows.images[row],
                "label": rows.classes[fusion.truth[row]],
                "prediction": rows.classes[fusion.prediction[row]],
                "probability": float(fusion.probabilities[row, fusion.prediction[row]]),
                "right": [name for name, member in members.items() if member.prediction[row] == fusion.truth[row]],
                "thumbnail": _thumbnail(paths.get(rows.images[row])),
            }
            for row in worst
        ],
    }


def _thumbnail(path: Path | None) -> str | None:
    """A small JPEG in base64, without the file's metadata. None if the file has gone since it was scored."""
    if path is None:
        return None
    try:
        pixels = read_photo(path, THUMBNAIL_SIDE).pixels
    except UnreadableImage:
        return None
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=85)
    return base64.b64encode(stream.getvalue()).decode()
