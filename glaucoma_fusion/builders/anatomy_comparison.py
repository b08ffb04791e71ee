"""Each published part against its plain counterpart: the same views, seed and number of steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glaucoma_fusion.anatomy import locator, outlines, segmenter
from glaucoma_fusion.anatomy.learning import locator_views, networks, scenes, segmenter_views
from glaucoma_fusion.anatomy.learning.optimisation import fit, overlap_loss, runnable
from glaucoma_fusion.anatomy.learning.rounds import LOCATOR, SEGMENTER
from glaucoma_fusion.anatomy.learning.scenes import Scene
from glaucoma_fusion.anatomy.locator import Disc, Network
from glaucoma_fusion.builders.anatomy_training import with_masks
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.evaluation.anatomy_scores import agreement
from glaucoma_fusion.system.backend import keras
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.variants import anatomy_parts

VIEWS = 10  # random framings and cameras of each test photograph, for the locators
HIT = 0.5  # diameters: the guess lies on the disc


@dataclass(frozen=True)
class Comparison:
    part: str
    disc_dice: float | None = None
    cup_dice: float | None = None
    cdr_error: float | None = None  # vertical, mean absolute
    found: float | None = None  # share of views
    centre_error: float | None = None  # median, in disc diameters


@dataclass(frozen=True)
class Variant:
    name: str
    build: Callable[[], keras.Model] = networks.segmenter_network
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray
    adversarial: bool = False


VARIANTS = (
    Variant("plain U-Net"),
    Variant("vessel removal", prepare=anatomy_parts.remove_vessels),
    Variant("adversarial loss", adversarial=True),
    Variant("two encoders", build=anatomy_parts.y_network),
)


def compare_parts(data: Sequence[Path], *, steps: int = 300, seed: int = 0) -> Iterator[Comparison]:
    """Train on the rows of `data` outside its test split, and score on those within it."""
    samples = with_masks(load_inputs(data))
    tested = [sample.split == "test" for sample in samples]
    if all(tested) or not any(tested):
        raise GfuseError("the comparison needs a column `split` with `test` in some rows, but not in all")
    overviews: tuple[list[Scene], list[Scene]] = [], []
    close_ups: tuple[list[Scene], list[Scene]] = [], []
    for sample, is_test in zip(track(samples, "Reading masks", len(samples)), tested, strict=True):
        marked = scenes.read_masked(sample)
        overviews[is_test].append(marked.overview())
        close_ups[is_test].append(marked.close_up())
    for variant in VARIANTS:
        yield _segment(variant, *close_ups, steps, seed)
    for by_distance in (False, True):
        yield _locate(by_distance, *overviews, steps, seed)


def _segment(variant: Variant, train: Sequence[Scene], test: Sequence[Scene], steps: int, seed: int) -> Comparison:
    keras.utils.set_random_seed(seed)
    rng, model = np.random.default_rng(seed), variant.build()

    def draw() -> tuple[np.ndarray, np.ndarray]:
        view, masks = segmenter_views.draw_view(rng, train[int(rng.integers(len(train)))])
        return variant.prepare(view), masks

    batch, rate = SEGMENTER.batch, SEGMENTER.rates[0]
    if variant.adversarial:
        anatomy_parts.fit_adversarially(model, draw, steps=steps, batch=batch, rate=rate, title=variant.name)
    else:
        fit(model, overlap_loss, draw, steps=steps, batch=batch, rate=rate, title=variant.name)
    network = runnable(model)
    scores = [_score(lambda views: network(np.stack(list(map(variant.prepare, views)))), scene) for scene in test]
    return Comparison(variant.name, *np.mean(scores, axis=0).tolist())


def _score(network: Network, scene: Scene) -> tuple[float, float, float]:
    assert scene.masks is not None
    # A start that is a little off, as the locator's is, so that the true size cannot be read from the crop.
    start = Disc(scene.disc.x + 0.08 * scene.disc.diameter, scene.disc.y, scene.disc.diameter * 1.15)
    found = segmenter.segment([network], scene.pixels, start)
    size = scenes.SIZE, scenes.SIZE
    disc = cup = np.zeros(size, bool)
    if found:
        disc, cup = outlines.filled(found.disc_outline, size), outlines.filled(found.cup_outline, size)
    return agreement((disc, cup), (scene.masks[..., 0] > 127, scene.masks[..., 1] > 127))


def _locate(by_distance: bool, train: Sequence[Scene], test: Sequence[Scene], steps: int, seed: int) -> Comparison:
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    name = "distance map, Tukey, LoG" if by_distance else "plain locator"
    model = anatomy_parts.distance_network() if by_distance else LOCATOR.build()
    target_of = anatomy_parts.distance_target if by_distance else locator_views.target_of

    def draw() -> tuple[np.ndarray, np.ndarray]:
        view = locator_views.draw_view(rng, train[int(rng.integers(len(train)))])
        return view.pixels, target_of(view)

    loss = anatomy_parts.tukey_loss if by_distance else LOCATOR.loss
    fit(model, loss, draw, steps=steps, batch=LOCATOR.batch, rate=LOCATOR.rates[0], title=name)
    network, test_rng, errors = runnable(model), np.random.default_rng([seed, 1]), []
    for view in (locator_views.draw_view(test_rng, scene) for scene in test for _ in range(VIEWS)):
        if view.disc:
            maps = network(view.pixels[None])[0]
            guess = next(locator.read_maps(maps)).disc if not by_distance else None
            x, y = (guess.x, guess.y) if guess else anatomy_parts.log_peak(maps[..., 0]) * locator.STRIDE
            errors.append(np.hypot(x - view.disc.x, y - view.disc.y) / view.disc.diameter)
    return Comparison(name, found=float(np.mean(np.array(errors) < HIT)), centre_error=float(np.median(errors)))
