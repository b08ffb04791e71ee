import json

import numpy as np
import pytest

from glaucoma_fusion.anatomy import segmenter
from glaucoma_fusion.anatomy.analysis import analyse
from glaucoma_fusion.anatomy.learning import locator_views, scenes, segmenter_views, self_training
from glaucoma_fusion.anatomy.learning.optimisation import overlap_loss
from glaucoma_fusion.anatomy.locator import Disc, read_maps
from glaucoma_fusion.anatomy.model_files import SEGMENTERS_FOLDER, load_weights
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.phantom import draw_eye, write_phantoms
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.evaluation.anatomy_scores import dice
from glaucoma_fusion.system.backend import keras, layers
from glaucoma_fusion.variants import anatomy_parts

EYE = draw_eye(1, area_cdr=0.4)
MARKED = scenes.MaskedPhoto(Photo(EYE.pixels, 512, 512), np.dstack([EYE.disc, EYE.cup]) * np.uint8(255), EYE.eye)


def tiny_encoder():
    """Stands in for the pretrained one, which would need a download."""
    image = keras.Input((segmenter.SIZE, segmenter.SIZE, 3))
    maps = [layers.AveragePooling2D(2)(layers.Rescaling(1 / 50, -2.4)(image))]
    for _ in range(3):
        maps.append(layers.AveragePooling2D(2)(maps[-1]))
    return image, maps


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.anatomy.learning.networks.pretrained_encoder", tiny_encoder)
    monkeypatch.setattr(scenes, "PHANTOMS", 2)


def test_masks_follow_the_picture_through_every_change_and_cups_vary():
    rng, scene = np.random.default_rng(0), MARKED.close_up()
    overlaps, ratios = [], []
    for _ in range(60):
        view, masks = segmenter_views.draw_view(rng, scene)
        green, cup = view[::2, ::2, 1], masks[..., 1] > 0.5
        overlaps.append(np.median(green[cup]) > np.median(green[(masks[..., 0] > 0.5) & ~cup]))
        ratios.append(masks[..., 1].sum() / masks[..., 0].sum())
    assert np.mean(overlaps) > 0.9
    assert min(ratios) < 0.15
    assert max(ratios) > 0.45


def test_locator_target_lies_on_the_bright_disc_and_mirroring_swaps_the_side():
    rng, scene = np.random.default_rng(0), MARKED.overview()
    views = [locator_views.draw_view(rng, scene) for _ in range(80)]
    shown = [view for view in views if view.disc]
    assert 50 < len(shown) < 80
    assert np.mean([view.pixels[int(view.disc.y), int(view.disc.x), 1] > 120 for view in shown]) > 0.75
    wide = [view for view in shown if view.side and view.disc.diameter < 22]
    assert np.mean([(view.disc.x > 64) == (view.side == 1) for view in wide]) > 0.9


def test_both_locator_targets_decode_to_the_disc():
    view = locator_views.View(np.zeros(0), Disc(45.3, 80.6, 24), side=1)
    target = locator_views.target_of(view)
    target[..., 0] = np.log(target[..., 0] + 1e-9) - np.log(1 - target[..., 0])
    found = next(read_maps(target)).disc
    assert (found.x, found.y, found.diameter) == pytest.approx((45.3, 80.6, 24), abs=0.6)
    assert anatomy_parts.log_peak(anatomy_parts.distance_target(view)[..., 0]) * 4 == pytest.approx((45.3, 80.6), abs=1)


def test_tukey_loss_is_quadratic_near_zero_and_flat_for_outliers():
    def loss(error):
        return float(anatomy_parts.tukey_loss(np.zeros(1, np.float32), np.full(1, error, np.float32)))

    assert loss(0.02) == pytest.approx(0.02**2 / 2, rel=0.01)
    assert loss(2) == loss(50) == pytest.approx(0.9**2 / 6)


def test_adversarial_training_of_the_two_encoder_network_learns(small):
    keras.utils.set_random_seed(0)
    model = anatomy_parts.y_network()
    view, masks = segmenter_views.draw_view(np.random.default_rng(0), MARKED.close_up())
    before = float(overlap_loss(masks[None], model(view[None], training=True)))
    anatomy_parts.fit_adversarially(model, lambda: (view, masks), steps=12, batch=1, rate=1e-2, title="test")
    assert float(overlap_loss(masks[None], model(view[None], training=True))) < before / 2


def test_model_labelled_masks_line_up_with_the_true_ones(tmp_path):
    (sample,) = load_inputs([write_phantoms(tmp_path, count=1)])
    weights = load_weights(SEGMENTERS_FOLDER)
    (taught,) = self_training.with_masks(weights.locator, weights.segmenters[0].network, [sample])
    assert dice(taught.masks[..., 0] > 127, scenes.read_masked(sample).close_up().masks[..., 0] > 127) > 0.95


def test_own_masks_give_weights_that_measure_uses_and_training_resumes(small, gfuse, tmp_path):
    table, out = write_phantoms(tmp_path / "eyes", count=2, size=256, whole_field=False), tmp_path / "weights"
    train = "anatomy", "train", table, "--out", out, "--name", "mine"
    gfuse(*train, "--steps", 2)
    first = (out / "mine.onnx").read_bytes()
    assert "already done" in gfuse(*train, "--steps", 2).stderr
    assert (out / "mine.onnx").read_bytes() == first
    assert "steps was [2], and is now [3]" in gfuse(*train, "--steps", 3, status=1).stderr
    assert len(json.loads((out / "mine.json").read_text())["seen"]) == 2

    photo = read_photo(load_inputs([table])[0].path)
    assert [each.name for each in load_weights(out).choose(photo)] == ["mine"]
    measure = "measure", table, "--ignore-masks"
    assert gfuse(*measure, "--weights", out).stdout != gfuse(*measure).stdout
    assert analyse(photo, weights=SEGMENTERS_FOLDER).segmenters == ("a", "b")


def test_data_without_masks_or_a_split_is_refused_before_training(gfuse, tmp_path):
    table = write_phantoms(tmp_path / "eyes", count=2, size=64)
    out = "--out", tmp_path / "weights"
    assert "no photograph has a mask" in gfuse("anatomy", "train", table.parent / "normal", *out, status=1).stderr
    assert "no row has the split" in gfuse("anatomy", "train", table, *out, "--split", "test", status=2).stderr
    assert "--name" in gfuse("anatomy", "train", table, *out, "--name", "../x", status=2).stderr
    assert "split" in gfuse("anatomy", "compare", table, status=1).stderr
