"""How a user states the scaling of a network's input. No NumPy."""

import math

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.networks.registry import IMAGENET, SYMMETRIC

Scaling = tuple[tuple[float, ...], tuple[float, ...]]  # mean and deviation of RGB in 0..1

SCALINGS: dict[str, tuple[Scaling, str]] = {
    "imagenet": (IMAGENET, "standardised by ImageNet's mean and deviation"),
    "symmetric": (SYMMETRIC, "from -1 to 1"),
    "unit": (((0,) * 3, (1,) * 3), "from 0 to 1"),
    "pixels": (((0,) * 3, (1 / 255,) * 3), "from 0 to 255"),
}


def parse_scaling(text: str) -> tuple[Scaling, str]:
    """From a name in SCALINGS or R,G,B/R,G,B, to the numbers and the words for them."""
    if text in SCALINGS:
        return SCALINGS[text]
    try:
        mean, deviation = (tuple(map(float, half.split(","))) for half in text.split("/"))
    except ValueError:
        mean = deviation = ()
    if not (len(mean) == len(deviation) == 3 and all(map(math.isfinite, mean + deviation)) and min(deviation) > 0):
        raise UsageError(
            f"a scaling is {', '.join(SCALINGS)}, or the mean and deviation of RGB from 0 to 1, as in "
            f"0.5,0.5,0.5/0.25,0.25,0.25; not {text!r}"
        )
    return (mean, deviation), f"standardised by the mean {mean} and the deviation {deviation}"
