"""Forward passes on OpenVINO, for processors that multiply bfloat16 natively. ONNX Runtime cannot use that, on x86."""

import sys
from collections.abc import Callable
from queue import SimpleQueue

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


PRECISIONS = ("f32", "bf16")  # of the stem and of the body, where that is not in 8 bits


class MixedGraph:
    """A network in two ONNX graphs, stem and body, for one image at a time. Each calling thread keeps one core busy.

    The graphs take a channels-last image, and give channels-first maps.
    """

    def __init__(self, key: str, translate: Callable[[], tuple[bytes, bytes]]) -> None:
        """`key` names the graphs, and `translate` makes them if the cache holds no compiled form for this processor."""
        core, cache, graphs = openvino.Core(), Cache(), None
        parts = []
        self._idle: SimpleQueue[list[openvino.InferRequest]] = SimpleQueue()
        for index, precision in enumerate(PRECISIONS):
            options = {
                "INFERENCE_PRECISION_HINT": precision,
                "NUM_STREAMS": cores(),
                "INFERENCE_NUM_THREADS": cores(),
                "ENABLE_CPU_PINNING": False,
            }
            part_key = key_of(key, precision, openvino.get_version(), core.get_property("CPU", "FULL_DEVICE_NAME"))
            if saved := cache.get(part_key):
                part = core.import_model(saved, "CPU", options)
            else:
                graphs = graphs or translate()
                graph = core.read_model(graphs[index])
                graph.reshape([1, *(side.get_length() for side in graph.input().partial_shape[1:])])
                part = core.compile_model(graph, "CPU", options)
                cache.put(part_key, part.export_model().getvalue())
            parts.append(part)
        for _ in range(cores()):
            self._idle.put([part.create_infer_request() for part in parts])
        # OpenVINO's bindings set up their tables of NumPy types in the first pass. Two threads doing so can deadlock.
        self(np.zeros(tuple(parts[0].input().shape), np.float32))

    def __call__(self, image: np.ndarray) -> list[np.ndarray]:
        """Arrays are channels-last, and batches of one."""
        stem, body = requests = self._idle.get()
        try:
            between = stem.infer(image, share_outputs=True)[0]
            return [np.moveaxis(output, 1, -1) for output in body.infer(between, share_inputs=True).to_tuple()]
        finally:
            self._idle.put(requests)
