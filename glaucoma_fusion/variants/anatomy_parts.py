"""The published parts that the shipped networks were compared with."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from glaucoma_fusion.anatomy import locator, segmenter
from glaucoma_fusion.anatomy.learning import locator_views, networks
from glaucoma_fusion.anatomy.learning.optimisation import Draw, batch_of, optimiser, overlap_loss
from glaucoma_fusion.anatomy.vessels import without_vessels
from glaucoma_fusion.system.backend import keras, layers, ops
from glaucoma_fusion.system.progress import track

TUKEY_LIMIT = 0.9  # errors beyond this count as outliers; the map runs from 0 to 1
REACH = 0.3 * locator.SIZE  # px at which the nearness falls to 0
LOG_SIGMA = 2.5  # cells
ADVERSARIAL_WEIGHT = 0.02


def remove_vessels(view: np.ndarray) -> np.ndarray:
    """A standardised segmenter view with its vessels painted out."""
    pixels = np.clip((view - 120) / 2 + 120.5, 0, 255).astype(np.uint8)  # halved, so that nothing bright is clipped
    return (without_vessels(pixels, segmenter.SIZE / segmenter.SPAN).astype(np.float32) - 120) * 2 + 120


def distance_target(view: locator_views.View) -> np.ndarray:
    """The distance to the disc's centre, turned into a nearness that peaks there at 1."""
    if view.disc is None:
        return np.zeros((*locator_views.CELL_X.shape, 1), np.float32)
    distance = np.hypot(locator_views.CELL_X - view.disc.x, locator_views.CELL_Y - view.disc.y)
    return np.maximum(1 - distance / REACH, 0)[..., None]


def distance_network() -> keras.Model:
    image, features = networks.locator_features()
    return keras.Model(image, layers.Conv2D(1, 1, kernel_initializer="zeros")(features))


def tukey_loss(target: Any, output: Any) -> Any:
    """Tukey's biweight: quadratic for small errors and flat for outliers."""
    scaled = ops.minimum(ops.square((target - output) / TUKEY_LIMIT), 1)
    return TUKEY_LIMIT**2 / 6 * ops.mean(1 - (1 - scaled) ** 3)


def log_peak(nearness: np.ndarray) -> np.ndarray:
    """The (x, y), in cells, of the strongest bright blob under a Laplacian of Gaussian."""
    smooth = cv2.GaussianBlur(nearness.astype(np.float32), (0, 0), LOG_SIGMA, borderType=cv2.BORDER_REPLICATE)
    response = -cv2.Laplacian(smooth, cv2.CV_32F, borderType=cv2.BORDER_REPLICATE)
    finer = cv2.resize(response, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    return (np.array(cv2.minMaxLoc(finer)[3]) + 0.5) / 4


def y_network() -> keras.Model:
    """A U-Net with two encoders, one pretrained and one from random weights, summed at every depth."""
    image, pretrained = networks.pretrained_encoder()
    fresh = networks.small_encoder(image, (16, 24, 48, 96))
    maps = [layers.Add()([a, layers.Conv2D(a.shape[-1], 1)(b)]) for a, b in zip(pretrained, fresh, strict=True)]
    return keras.Model(image, networks.disc_and_cup(maps))


def critic_network() -> keras.Model:
    """Tells, patch by patch, a marked disc from a predicted one. Takes the small picture with the disc's mask."""
    x = pair = keras.Input((segmenter.CELLS, segmenter.CELLS, 4))
    for width in (16, 32, 64):
        x = layers.LeakyReLU(0.2)(layers.Conv2D(width, 4, 2, padding="same")(x))
    return keras.Model(pair, layers.Conv2D(1, 3)(x))


def fit_adversarially(model: keras.Model, draw: Draw, *, steps: int, batch: int, rate: float, title: str) -> None:
    """Alternate between the critic, and the segmenter with the critic's verdict added to its loss."""
    critic = critic_network()
    critic.compile(keras.optimizers.Adam(2e-4, beta_1=0.5), keras.losses.BinaryCrossentropy(from_logits=True))
    judge = critic_network()  # a frozen twin, since Keras reads `trainable` when a step first runs
    judge.trainable = False
    small = layers.Rescaling(1 / 50, -120 / 50)(layers.AveragePooling2D(2)(model.inputs[0]))
    pair = layers.Concatenate()([small, ops.sigmoid(model.outputs[0][..., :1])])
    joint = keras.Model(model.inputs[0], [model.outputs[0], judge(pair)])
    fooled = keras.losses.BinaryCrossentropy(from_logits=True)
    joint.compile(optimiser(rate, steps), [overlap_loss, fooled], loss_weights=[1, ADVERSARIAL_WEIGHT])
    paired: Callable[[np.ndarray], np.ndarray] = keras.Model(model.inputs[0], pair).predict_on_batch
    real = np.ones((batch, *critic.output.shape[1:]), np.float32)
    for step in track(range(steps), title, steps):
        views, masks = batch_of(draw, batch)
        if step % 2 == 0:  # the critic has the easier task, and wins outright if it learns at every step
            predicted = paired(views)
            marked = np.concatenate([predicted[..., :3], masks[..., :1]], axis=-1)
            critic.train_on_batch(np.concatenate([marked, predicted]), np.concatenate([real, 0 * real]))
            judge.set_weights(critic.get_weights())
        joint.train_on_batch(views, [masks, real])
