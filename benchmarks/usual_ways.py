"""The same work without gfuse, which this file never imports. Each function returns the seconds that count.

Run as `python usual_ways.py FUNCTION ARGUMENT...`. Forward passes take the same time whatever the weights.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

STOCK = {"resnet50": "ResNet50", "densenet201": "DenseNet201", "inception_resnet_v2": "InceptionResNetV2"}
SIDES = {"resnet50": 224, "densenet201": 224, "inception_resnet_v2": 299}
BATCHES = (4, 32)
TIMED_IMAGES = 32


def _per_image(forward: Callable[[np.ndarray], object], side: int) -> float:
    """At the better batch size, after a pass to warm up."""
    seconds = []
    for size in BATCHES:
        images = np.random.default_rng(0).uniform(-1, 1, (size, side, side, 3)).astype(np.float32)
        forward(images)
        start = time.monotonic()
        for _ in range(TIMED_IMAGES // size):
            forward(images)
        seconds.append((time.monotonic() - start) / TIMED_IMAGES)
    return min(seconds)


def keras_pass() -> float:
    """For one image through all three networks."""
    import keras

    models = {name: getattr(keras.applications, stock)(weights=None) for name, stock in STOCK.items()}
    return sum(_per_image(model.predict_on_batch, SIDES[name]) for name, model in models.items())


def resnet50_pass() -> float:
    import keras

    return _per_image(keras.applications.ResNet50(weights=None).predict_on_batch, SIDES["resnet50"])


def timm_pass() -> float:
    import timm
    import torch

    seconds = 0.0
    for name, side in SIDES.items():
        model = timm.create_model(name).eval().to(memory_format=torch.channels_last)
        with torch.inference_mode():
            seconds += _per_image(lambda x, model=model: model(torch.from_numpy(x).permute(0, 3, 1, 2)), side)
    return seconds


def one_image(exported: str, image: str) -> float:
    """Import TensorFlow, load the Keras files of `gfuse export`, and answer once."""
    start = time.monotonic()
    import keras

    for name in STOCK:
        model = keras.saving.load_model(Path(exported, f"{name}.keras"))
        model(_read(image, model.input_shape[1])[None])
    return time.monotonic() - start


def explain(image: str, draws: str, across: str) -> float:
    """Grad-CAM, LIME and occlusion for each network, from the start of the process."""
    start = time.monotonic()
    import keras
    from lime.lime_image import LimeImageExplainer
    from tf_keras_vis.gradcam import Gradcam
    from tf_keras_vis.utils.scores import CategoricalScore

    for name, side in SIDES.items():
        model, pixels = getattr(keras.applications, STOCK[name])(weights=None, classes=2), _read(image, side)
        Gradcam(model)(CategoricalScore(1), pixels[None], penultimate_layer=-1)
        LimeImageExplainer().explain_instance(
            pixels.astype(np.uint8), lambda x, model=model: model.predict(x, verbose=0), num_samples=int(draws)
        )
        edges = np.linspace(0, side, int(across) + 2).astype(int)
        for row, column in np.ndindex(int(across), int(across)):
            hidden = pixels.copy()
            hidden[edges[row] : edges[row + 2], edges[column] : edges[column + 2]] = 128
            model.predict(hidden[None], verbose=0)
    return time.monotonic() - start


def _read(image: str, side: int) -> np.ndarray:
    from PIL import Image

    return np.asarray(Image.open(image).convert("RGB").resize((side, side)), np.float32)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
