"""The semi-supervised GAN (Salimans et al., 2016). Only its discriminator is kept."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from glaucoma_fusion.networks.classifier import Classifier
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.recipes.batch_loader import BatchLoader
from glaucoma_fusion.recipes.jobs import Job
from glaucoma_fusion.recipes.schedule import Schedule
from glaucoma_fusion.recipes.trainer import Batch, Trainer, TrainingSet
from glaucoma_fusion.system.backend import keras, layers, ops

UNSUPERVISED = 0.1  # its weight in the loss; at 1, so small a network has too little left for the classes
NOISE = 64  # numbers that the generator starts from
WIDTHS = (32, 32, 16)  # channels of its maps; each has twice the side of the one before


def discriminator_loss(targets: Any, outputs: Any) -> Any:
    """Supervised plus unsupervised. A row of `targets` holds a weight for each class, for "real" and for "generated".

    A row of `outputs` holds the classes' logits, and then that of "real".
    """
    logits, realness = outputs[:, :-1], outputs[:, -1]
    supervised = -ops.sum(targets[:, :-2] * ops.log_softmax(logits), axis=1)
    return supervised + targets[:, -2] * ops.softplus(-realness) + targets[:, -1] * ops.softplus(realness)


def _labelled_accuracy(targets: Any, outputs: Any) -> Any:
    labelled = ops.cast(ops.sum(targets[:, :-2], axis=1) > 0, "float32")
    right = ops.cast(ops.equal(ops.argmax(targets[:, :-2], axis=1), ops.argmax(outputs[:, :-1], axis=1)), "float32")
    return ops.sum(right * labelled) / ops.sum(labelled)


def _feature_gap(real: Any, generated: Any) -> Any:
    return ops.mean(ops.square(ops.mean(real, axis=0) - ops.mean(generated, axis=0)))


class Generator:
    """It learns to give the discriminator the same mean last map as real images do."""

    def __init__(self, classifier: Classifier, rate: float) -> None:
        self._features = keras.Model(classifier.trunk.input, classifier.trunk.outputs[1])
        # A frozen twin, because Keras has one `trainable` flag for a layer, whichever model holds it.
        self._twin = keras.models.clone_model(self._features)
        self._twin.trainable = False
        side = classifier.model.input_shape[1] // 2 ** len(WIDTHS)
        noise = keras.Input((NOISE,))
        x = layers.Reshape((side, side, WIDTHS[0]))(layers.Dense(side * side * WIDTHS[0], "relu")(noise))
        for width, activation in zip((*WIDTHS[1:], 3), (*["relu"] * len(WIDTHS[1:]), "sigmoid"), strict=True):
            x = layers.Conv2DTranspose(width, 4, 2, "same", activation=activation, kernel_initializer="he_normal")(x)
        images = layers.Rescaling(255)(x)
        self._sampler, self._feature_matcher = keras.Model(noise, images), keras.Model(noise, self._twin(images))
        optimizer = keras.optimizers.Adam(rate, beta_1=0.5)
        optimizer.build(self._feature_matcher.trainable_variables)
        self._feature_matcher.compile(optimizer, _feature_gap)
        self.variables = [*self._sampler.variables, *optimizer.variables]

    def step(self, real: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Take one step toward `real`, and return as many generated images."""
        first, second = generator.standard_normal((2, len(real), NOISE), np.float32)
        self._twin.set_weights(self._features.get_weights())
        self._feature_matcher.train_on_batch(first, self._features.predict_on_batch(real))
        return self._sampler.predict_on_batch(second)


class GANTrainer(Trainer):
    """An epoch has a step for each batch of a job's rows, labelled or not, so fewer labels are seen more often.

    Without `gan`, the same labelled batches come in the same order with the same augmentation, and nothing else.
    """

    def __init__(
        self,
        network: FeatureExtractor,
        loader: BatchLoader,
        schedule: Schedule,
        gan: bool,
        outside: BatchLoader | None,
        allowed: Callable[[Job], np.ndarray],
    ) -> None:
        """`allowed` gives the rows of `outside` that a job may see."""
        accuracy = keras.metrics.MeanMetricWrapper(_labelled_accuracy, name="accuracy")
        classifier = network.classifier
        keras.utils.set_random_seed(network.weights.seed + 1)  # for the layers below
        realness = layers.Dense(1, kernel_initializer="zeros")(layers.Flatten()(classifier.trunk.outputs[1]))
        both = keras.Model(classifier.model.input, layers.Concatenate()([classifier.model.output, realness]))
        super().__init__(both, loader, schedule, discriminator_loss, accuracy)
        self.classifier = classifier.model
        self._first_sizes = []  # all its batches have one size
        self._outside, self._allowed = outside, allowed
        self._generator = Generator(classifier, schedule.learning_rate) if gan else None
        if self._generator:
            self.remember(self._generator.variables)

    def begin(self, training_set: TrainingSet, job: Job) -> None:
        super().begin(training_set, job)
        self._own, self._others = np.union1d(job.rows, job.unlabelled), self._allowed(job)
        self._chance = job.generator().spawn(1)[0]

    def steps_per_epoch(self, job: Job) -> int:
        return math.ceil((len(job.rows) + len(job.unlabelled)) / self._schedule.batch_size)

    def _batches(self, count: int, per_epoch: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
        size, waiting = self._schedule.batch_size, np.empty(0, int)
        for _ in range(self._schedule.epochs * per_epoch):
            while len(waiting) < size:
                waiting = np.concatenate([waiting, generator.permutation(count)])
            batch, waiting = np.split(waiting, [size])
            yield batch

    def step(self, batch: Batch) -> dict[str, float]:
        parts, (count, classes) = [batch.inputs], batch.targets.shape
        if self._generator:
            real = self._unlabelled(count)
            parts += [real, self._generator.step(real, self._chance)]
        targets = np.zeros((len(parts), count, classes + 2), np.float32)
        targets[0, :, :-2] = batch.targets * batch.weights[:, None]
        targets[1:2, :, -2] = targets[2:, :, -1] = UNSUPERVISED
        # Keras takes the mean over all parts; the loss is the sum of each part's mean.
        return self.model.train_on_batch(np.concatenate(parts), np.concatenate(targets) * len(parts), return_dict=True)

    def _unlabelled(self, count: int) -> np.ndarray:
        drawn = self._chance.integers(len(self._own) + len(self._others), size=count) - len(self._own)
        images = self._inputs(self._own[drawn[drawn < 0]], self._chance)
        if self._outside is None:
            return images
        return np.concatenate([images, self._outside(self._others[drawn[drawn >= 0]], self._chance)])
