"""Where the anatomy networks run: on a core for each photograph, or on a GPU for several at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.batching import Batcher
from glaucoma_fusion.system.devices import Device, keras_turn
from glaucoma_fusion.system.onnx_runtime import Graph
from glaucoma_fusion.system.threads import cores

GPU_PHOTOGRAPHS = 8  # in a batch

_device: ContextVar[Device] = ContextVar("device", default="cpu")


@contextmanager
def running_on(device: Device) -> Iterator[None]:
    """The device of every anatomy network that this thread calls inside."""
    token = _device.set(device)
    try:
        yield
    finally:
        _device.reset(token)


def threads_for(device: Device) -> int:
    """With a GPU, the cores stay busy while a batch gathers before each of locator, outliner and detector."""
    return cores() + 3 * GPU_PHOTOGRAPHS * (device == "gpu")


class AnatomyNetwork:
    """From the views of one photograph to the graph's outputs. Safe to call from several threads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            # From bytes, a graph cannot name other files. Threads pay across photographs, not within one.
            self._on_cpu = Graph(path.read_bytes(), threads=1)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise GfuseError(f"{path} is damaged or is no ONNX network") from error
        self._on_gpu = Batcher(self._run_in_keras, GPU_PHOTOGRAPHS, keras_turn)
        self._model: Any = None

    def __call__(self, views: np.ndarray) -> list[np.ndarray]:
        return self._on_gpu(views) if _device.get() == "gpu" else self._on_cpu(views)

    def _run_in_keras(self, views: np.ndarray) -> list[np.ndarray]:
        if self._model is None:
            from glaucoma_fusion.networks.onnx_in_keras import OnnxModel
            from glaucoma_fusion.system.backend import building

            try:
                with building("gpu"):
                    self._model = OnnxModel(self._path.read_bytes())
            except NotImplementedError as error:
                raise GfuseError(f"{self._path} cannot run on a GPU ({error}). Give --device cpu.") from error
        return self._model.predict_on_batch(views)
