"""Keras, imported without TensorFlow's start-up chatter, and the device that it runs on."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# TensorFlow turns oneDNN on by itself only with AVX-512, yet training steps are 1.2 to 2 times faster with AVX2 too.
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

# Left alone, a GPU sums in any order and rounds float32 products to TF32. JAX reads its flags at its first computation.
if keras.backend.backend() == "jax":
    import jax

    os.environ["XLA_FLAGS"] = f"--xla_gpu_deterministic_ops=true {os.environ.get('XLA_FLAGS', '')}"
    jax.config.update("jax_default_matmul_precision", "highest")

__all__ = ["building", "gpus", "keras", "layers", "ops", "pad_single_batch"]


@contextmanager
def building(device: str, policy: str = "float32") -> Iterator[None]:
    """Layers made inside live on `device`, and have this dtype policy."""
    if keras.backend.backend() == "tensorflow" and gpus():
        import tensorflow as tf

        # Also for the CPU: beside a GPU, Keras would otherwise compile with XLA, and round differently.
        tf.config.experimental.enable_op_determinism()
        tf.config.experimental.enable_tensor_float_32_execution(False)
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        with keras.device(device):
            yield
    finally:
        keras.config.set_dtype_policy(before)


def pad_single_batch(batch: Any) -> Any:
    """Arrays of one row get it twice, which changes no mean.

    For a batch of one, TensorFlow asks oneDNN for a layout whose only kernel without AVX-512 is 100 times slower.
    """
    return keras.tree.map_structure(lambda rows: np.repeat(rows, 2, axis=0) if len(rows) == 1 else rows, batch)


def gpus() -> list[str]:
    if keras.backend.backend() == "jax":
        return [device.device_kind for device in jax.devices() if device.platform == "gpu"]
    import tensorflow as tf

    return [device.name for device in tf.config.get_visible_devices("GPU")]
