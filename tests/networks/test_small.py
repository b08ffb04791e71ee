import numpy as np
import pytest

from glaucoma_fusion.ensemble.registry import ENTRIES
from glaucoma_fusion.networks.activations import Trish, activate
from glaucoma_fusion.networks.classifier import build_classifier
from glaucoma_fusion.networks.onnx_export import to_onnx
from glaucoma_fusion.networks.porting import assign, tensors_of
from glaucoma_fusion.networks.registry import ACTIVATIONS, BACKBONES
from glaucoma_fusion.networks.weights import Weights, read_tensors, resolve, write_tensors
from glaucoma_fusion.system.backend import keras
from glaucoma_fusion.system.onnx_runtime import Graph

from .parity import seeded_image, seeded_tensor

POINTS = np.array([[-1000, -50, -9, -3, -1, -0.3, -0.01, 0.01, 0.3, 1, 3, 9, 50, 1000]], np.float32)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def trish(x, alpha=1.0, beta=1.0):
    with np.errstate(divide="ignore"):
        return alpha * x * sigmoid(np.log(1 + np.tanh(beta * x)))


FORMULAS = {
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.9 * x),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "swish": lambda x: x * sigmoid(x),
    "smish": lambda x: x * np.tanh(np.log(1 + sigmoid(x))),
    "logish": lambda x: x * np.log(1 + sigmoid(x)),
    "trish": trish,
    "trish_trainable": trish,
}


def slope(function, at, step=1e-5):
    return (function(at + step) - function(at - step)) / (2 * step)


def gradients(model):
    """Of the sum of the outputs at POINTS: by the input, and by each weight."""
    if keras.backend.backend() == "jax":
        import jax

        weights = [variable.value for variable in model.trainable_variables]
        return jax.grad(lambda x, w: model.stateless_call(w, [], x)[0].sum(), (0, 1))(POINTS, weights)
    import tensorflow as tf

    x = tf.Variable(POINTS)
    with tf.GradientTape() as tape:
        y = model(x)
    return tape.gradient(y, (x, model.trainable_variables))


def model_of(layer):
    x = keras.Input(POINTS.shape[1:])
    return keras.Model(x, layer(x))


def assert_follows(model, formula, folder):
    exact = POINTS.astype(float)
    model.save(folder / "model.keras")
    loaded = keras.saving.load_model(folder / "model.keras")
    for values in (model(POINTS), loaded(POINTS), Graph(to_onnx(model))(POINTS)[0]):
        np.testing.assert_allclose(values, formula(exact), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(gradients(model)[0], slope(formula, exact), atol=1e-4)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_has_the_values_and_slopes_of_its_formula_also_when_saved_and_in_onnx(name, tmp_path):
    assert_follows(model_of(lambda x: activate(x, name, "act")), FORMULAS[name], tmp_path)


def test_trish_takes_fixed_parameters(tmp_path):
    model = model_of(Trish(1.5, 0.4))
    assert not model.weights
    assert_follows(model, lambda x: trish(x, 1.5, 0.4), tmp_path)


def test_trainable_trish_keeps_its_parameters_and_has_their_gradients(tmp_path):
    model = model_of(lambda x: activate(x, "trish_trainable", "act"))
    model.set_weights([np.array([1.5]), np.array([0.4])])
    assert_follows(model, lambda x: trish(x, 1.5, 0.4), tmp_path)
    exact = POINTS.astype(float)
    expected = slope(lambda a: trish(exact, a, 0.4).sum(), 1.5), slope(lambda b: trish(exact, 1.5, b).sum(), 0.4)
    np.testing.assert_allclose(np.ravel(gradients(model)[1]), expected, rtol=1e-4)


@pytest.mark.parametrize(("name", "features"), [("cnn6", 512), ("ssgan", 64)])
def test_small_network_answers_alike_whole_in_parts_and_in_onnx_after_its_weights_are_saved(name, features, tmp_path):
    first, second = (build_classifier(ENTRIES[name].backbone, 3, activation="trish_trainable") for _ in range(2))
    assign(first.model.layers, {n: seeded_tensor(n, t.shape) for n, t in tensors_of(first.model.layers).items()}, "")
    write_tensors(tmp_path / "weights", tensors_of(first.model.layers))
    assign(second.model.layers, read_tensors(tmp_path / "weights"), "")
    image = seeded_image(ENTRIES[name].backbone.size)
    pooled, cut = Graph(to_onnx(second.trunk))(image)
    assert pooled.shape == (1, features)
    np.testing.assert_allclose(pooled, first.trunk(image)[0], rtol=1e-3, atol=1e-9)
    np.testing.assert_allclose(second.tail([cut]), first.model(image), rtol=1e-4)


def test_network_without_first_weights_starts_from_the_seed():
    assert resolve(BACKBONES["cnn3"], seed=7) == Weights("random", "none", "7")
