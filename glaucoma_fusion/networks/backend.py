"""Keras, imported without TensorFlow's start-up chatter, and the device that it runs on."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# TensorFlow turns oneDNN on by itself only with AVX-512, yet it halves a training step's time with AVX2 too.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

# Its first notices come from C++ before any log level applies.
sys.stderr.flush()
_stderr, _null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
os.dup2(_null, 2)
try:
    import keras
    from keras import layers, ops
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
    os.close(_null)

# Each member has a model of its own, so new traces are meant; TensorFlow warns of them all the same.
logging.getLogger("tensorflow").setLevel(logging.ERROR)

__all__ = ["building", "gpus", "keras", "layers", "ops"]


@contextmanager
def building(device: str, half: bool) -> Iterator[None]:
    """Layers made inside live on `device`. With `half` they compute in float16, and keep float32 weights."""
    if device == "gpu" and keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        tf.config.experimental.enable_op_determinism()
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16" if half else "float32")
    try:
        with keras.device(device):
            yield
    finally:
        keras.config.set_dtype_policy(before)


def gpus() -> list[str]:
    if keras.backend.backend() == "jax":
        import jax

        return [device.device_kind for device in jax.devices() if device.platform == "gpu"]
    import tensorflow as tf

    return [device.name for device in tf.config.get_visible_devices("GPU")]
