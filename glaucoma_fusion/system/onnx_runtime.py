"""Forward passes on ONNX Runtime, which starts in a fraction of the time that TensorFlow needs."""

import os
from pathlib import Path

import numpy as np

from glaucoma_fusion.system.threads import cores

# Official builds upload usage events unless this is set before the library loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()


class Graph:
    """A compiled network, safe to call from several threads. Arrays are channels-last, as in Keras."""

    def __init__(self, model: Path | bytes, threads: int | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or cores()
        options.log_severity_level = 3
        # Graphs take turns on the same cores; an idle one must not keep them busy.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        feed = {name: np.ascontiguousarray(x, np.float32) for name, x in zip(self._inputs, inputs, strict=True)}
        return self._session.run(None, feed)
