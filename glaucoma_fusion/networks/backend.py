"""Keras, imported without TensorFlow's start-up chatter, and the device that it runs on."""

import logging
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import keras
from keras import layers, ops

# Each member has a model of its own, so new traces are meant; TensorFlow warns of them all the same.
logging.getLogger("tensorflow").setLevel(logging.ERROR)

__all__ = ["gpus", "keras", "layers", "ops"]


def gpus() -> list[str]:
    if keras.backend.backend() == "jax":
        import jax

        return [device.device_kind for device in jax.devices() if device.platform == "gpu"]
    import tensorflow as tf

    return [device.name for device in tf.config.get_visible_devices("GPU")]
