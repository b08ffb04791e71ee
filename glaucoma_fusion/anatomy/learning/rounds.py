"""Training in rounds: the first on masks alone, each later one also on what the last made of unmarked photographs."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from glaucoma_fusion.anatomy.learning import locator_views, networks, scenes, segmenter_views
from glaucoma_fusion.anatomy.learning.cameras import Random
from glaucoma_fusion.anatomy.learning.optimisation import Loss, fit, overlap_loss, runnable
from glaucoma_fusion.anatomy.learning.scenes import MaskedPhoto, Scene
from glaucoma_fusion.anatomy.locator import Network
from glaucoma_fusion.system.backend import keras
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.storage import replacing

PHANTOM_SHARE = 0.05
# A phantom's cup ends where its pallor does, and a real one reaches farther. Disguised phantoms teach the first round
# its shapes; later rounds must be able to tell the two kinds apart.
PHANTOM_STRENGTH = 0.15
TAUGHT_STRENGTH = 0.7  # other cameras' pictures come with their own blur and burnt-out colours


@dataclass(frozen=True)
class NetworkRecipe:
    """How one kind of network is trained."""

    build: Callable[[], keras.Model]
    loss: Loss
    scene_of: Callable[[MaskedPhoto], Scene]
    draw: Callable[[Random, Scene, float], tuple[np.ndarray, np.ndarray]]
    batch: int
    rates: tuple[float, float]  # of the first round, and of the later ones
    taught_share: float


def _locator_pair(rng: Random, scene: Scene, _strength: float) -> tuple[np.ndarray, np.ndarray]:
    view = locator_views.draw_view(rng, scene)
    return view.pixels, locator_views.target_of(view)


LOCATOR = NetworkRecipe(
    networks.locator_network,
    locator_views.locator_loss,
    MaskedPhoto.overview,
    _locator_pair,
    batch=16,
    rates=(4e-3, 3e-3),
    taught_share=0.7,
)
SEGMENTER = NetworkRecipe(
    networks.segmenter_network,
    overlap_loss,
    MaskedPhoto.close_up,
    segmenter_views.draw_view,
    batch=8,
    rates=(2e-3, 1.2e-3),
    taught_share=0.5,
)


def train_rounds(
    part: NetworkRecipe,
    marked: Sequence[Scene],
    label: Callable[[Network], Sequence[Scene]],
    steps: Sequence[int],
    seed: int,
    checkpoints: Path,
    key: str,
) -> keras.Model:
    """`key` names the data: a round that is in `checkpoints` is not run again."""
    keras.utils.set_random_seed(seed)
    model = part.build()
    synthetic = cache(lambda: [part.scene_of(each) for each in scenes.phantoms()])
    for index, count in enumerate(steps):
        title = f"Round {index + 1} of {len(steps)}"
        name = hashlib.sha256(repr((key, seed, tuple(steps[: index + 1]))).encode()).hexdigest()[:16]
        checkpoint = checkpoints / f"{name}.npz"
        if checkpoint.is_file():
            note(f"{title} is already done")
            with np.load(checkpoint) as saved:
                model.set_weights([saved[each] for each in saved.files])
        else:
            taught = label(runnable(model)) if index else []
            note(f"{title}: {len(marked)} photographs with masks, {len(taught)} model-labelled")
            draw = _mixture(part, np.random.default_rng([seed, index]), marked, synthetic(), taught)
            fit(model, part.loss, draw, steps=count, batch=part.batch, rate=part.rates[bool(index)], title=title)
            with replacing(checkpoint) as partial:
                np.savez(partial, *model.get_weights())
    return model


def _mixture(
    part: NetworkRecipe, rng: Random, marked: Sequence[Scene], synthetic: Sequence[Scene], taught: Sequence[Scene]
) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    sizes = Counter(scene.source for scene in taught)
    weights = np.array([sizes[scene.source] ** -0.5 for scene in taught])  # a small source still has a voice

    def draw() -> tuple[np.ndarray, np.ndarray]:
        choice = rng.random()
        if taught and choice > 1 - part.taught_share:
            return part.draw(rng, taught[rng.choice(len(taught), p=weights / weights.sum())], TAUGHT_STRENGTH)
        if choice < PHANTOM_SHARE:
            return part.draw(rng, synthetic[int(rng.integers(len(synthetic)))], PHANTOM_STRENGTH if taught else 1.0)
        return part.draw(rng, marked[int(rng.integers(len(marked)))], 1.0)

    return draw
