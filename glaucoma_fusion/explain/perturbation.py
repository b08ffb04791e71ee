"""Maps from hiding parts of the crop: occlusion and LIME. They need forward passes only, so no Keras."""

import contextlib
import io
import math
from collections.abc import Iterable

import cv2
import numpy as np

from glaucoma_fusion.explain.target import ExplanationTarget
from glaucoma_fusion.members.interface import Explainable

# Counts follow from each backbone's stated cost, not a clock, so that a seed gives one picture on a busy machine too.
BUDGET_MS = 34_000  # of one core, for both methods together
FEWEST_SAMPLES, MOST_SAMPLES = 100, 400
OCCLUSION_SHARE = 0.4
SAMPLES_PER_SUPERPIXEL = 4
LIME_BATCH = 64


def affordable_samples(networks: Iterable[Explainable]) -> int:
    """How many altered crops each network can score within the budget."""
    cost = sum(each.cost for each in networks)
    return min(max(BUDGET_MS // max(cost, 1), FEWEST_SAMPLES), MOST_SAMPLES)


def windows_across(samples: int) -> int:
    return math.isqrt(int(samples * OCCLUSION_SHARE))


def occlusion(target: ExplanationTarget, samples: int) -> np.ndarray:
    """The fall of the score under a sliding square, which overlaps its neighbours by half."""
    across, side = windows_across(samples), len(target.crop)
    edges = np.linspace(0, side, across + 2).round().astype(int)
    whole = target.scores([target.crop])[0]
    falls = np.zeros((across + 1, across + 1))
    for row in range(across):
        hidden = np.repeat(target.crop[None], across, axis=0)
        for column in range(across):
            hidden[column, edges[row] : edges[row + 2], edges[column] : edges[column + 2]] = target.mean_colour
        for column, score in enumerate(target.scores(hidden)):
            falls[row : row + 2, column : column + 2] += whole - score
    # Four squares cover a cell. A mean over the fewer at the border would draw every peak near it outward.
    return cv2.resize(falls / 4, (side, side), interpolation=cv2.INTER_CUBIC)


def lime(target: ExplanationTarget, samples: int, seed: int) -> np.ndarray:
    """Each superpixel's weight in a linear model of the score, when random halves of them are hidden."""
    from lime.lime_image import LimeImageExplainer
    from skimage.segmentation import slic

    draws = samples - windows_across(samples) ** 2
    count = min(draws // SAMPLES_PER_SUPERPIXEL, 100)
    superpixels = slic(target.crop, n_segments=count, compactness=20, sigma=2, start_label=0)
    with contextlib.redirect_stderr(io.StringIO()):  # lime's progress bar has no switch
        explanation = LimeImageExplainer(feature_selection="none", random_state=seed).explain_instance(
            target.crop,
            lambda crops: target.scores(crops)[:, None],
            labels=(0,),
            top_labels=None,
            hide_color=target.mean_colour,
            num_samples=draws,
            batch_size=LIME_BATCH,
            segmentation_fn=lambda _: superpixels,
        )
    return np.array([weight for _, weight in sorted(explanation.local_exp[0])])[superpixels]
