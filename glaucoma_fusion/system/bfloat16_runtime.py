"""Forward passes in bfloat16 on OpenVINO, for processors that multiply it natively. ONNX Runtime cannot, on x86."""

import sys
import threading
from collections.abc import Callable

import numpy as np

from glaucoma_fusion.system.cache import Cache, key_of
from glaucoma_fusion.system.threads import cores

# Importing OpenVINO imports its model converter if it can, and that sends usage events. gfuse needs no converter.
_CONVERTER = "openvino.tools.ovc"
_hidden = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
try:
    import openvino
finally:
    if _hidden:
        del sys.modules[_CONVERTER]


class Bfloat16Graph:
    """An ONNX graph with one input, for one image at a time. Each calling thread keeps one core busy."""

    def __init__(self, key: str, onnx: Callable[[], bytes]) -> None:
        """`key` names the graph, and `onnx` makes it if the cache holds no compiled form for this processor."""
        core, cache = openvino.Core(), Cache()
        options = {
            "INFERENCE_PRECISION_HINT": "bf16",
            "NUM_STREAMS": cores(),
            "INFERENCE_NUM_THREADS": cores(),
            "ENABLE_CPU_PINNING": False,
        }
        key = key_of(key, openvino.get_version(), core.get_property("CPU", "FULL_DEVICE_NAME"))
        if compiled := cache.get(key):
            self._compiled = core.import_model(compiled, "CPU", options)
        else:
            graph = core.read_model(onnx())
            graph.reshape([1, *(side.get_length() for side in graph.input().partial_shape[1:])])
            self._compiled = core.compile_model(graph, "CPU", options)
            cache.put(key, self._compiled.export_model().getvalue())
        self._of_thread = threading.local()

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        if not hasattr(self._of_thread, "request"):
            self._of_thread.request = self._compiled.create_infer_request()
        outputs = [self._of_thread.request.infer(image[None]).to_tuple() for image in images]
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]
