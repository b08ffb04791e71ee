"""A frozen feature extractor from a user's ONNX file. What it takes and gives is read from the graph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.registry import middle_margin
from glaucoma_fusion.networks.scaling import Scaling
from glaucoma_fusion.system.cache import code_version, key_of
from glaucoma_fusion.system.devices import Device
from glaucoma_fusion.system.onnx_runtime import onnxruntime
from glaucoma_fusion.system.threads import in_threads

DEFAULT_SIDE = 224  # where the graph leaves it open
MAX_SIDE, MAX_BATCH, MAX_FEATURES = 2048, 256, 65_536
MAX_PREFIX_TOKENS = 9  # a class token and up to eight registers
FLOAT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
INPUT_TYPES = {**FLOAT_TYPES, "tensor(uint8)": np.uint8}


@dataclass(frozen=True)
class InputFormat:
    name: str
    dtype: type
    batch_size: int
    height: int
    width: int
    channels_first: bool
    size_is_open: bool

    def in_words(self) -> str:
        size = f"{self.width} × {self.height} px" + " (the graph leaves the size open)" * self.size_is_open
        return f"{size}, channels {'first' if self.channels_first else 'last'}"


@dataclass(frozen=True, eq=False)
class OnnxExtractor:
    """Always on the CPU. Safe to call from several threads."""

    source: Path | bytes
    title: str  # in errors
    digest: str
    scaling: Scaling  # of an input that is not uint8
    path: Device = "cpu"

    @property
    def key(self) -> str:
        return key_of(code_version("networks"), self.digest, self.scaling)

    @property
    def batch_size(self) -> int:
        return self.input.batch_size

    @cached_property
    def _session(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.add_session_config_entry("session.load_model_format", "ONNX")  # the one that `onnx_files` has checked
        try:
            return onnxruntime.InferenceSession(self.source, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            raise GfuseError(f"ONNX Runtime cannot load {self.title}: {error}") from error

    @cached_property
    def input(self) -> InputFormat:
        inputs = self._session.get_inputs()
        shape = [size if isinstance(size, int) and size > 0 else 0 for size in inputs[0].shape] if inputs else []
        if len(inputs) != 1 or inputs[0].type not in INPUT_TYPES or len(shape) != 4 or 3 not in shape[1::2]:
            found = ", ".join(f"{each.type} {each.shape}" for each in inputs) or "nothing"
            raise GfuseError(
                f"{self.title} must take one float or uint8 input of RGB images, as (batch, 3, height, width) or "
                f"(batch, height, width, 3). It takes {found}."
            )
        first = shape[1] == 3
        height, width = shape[2:] if first else shape[1:3]
        if max(height, width) > MAX_SIDE or shape[0] > MAX_BATCH:
            raise GfuseError(f"{self.title} takes {shape}. The limits are {MAX_SIDE} px and batches of {MAX_BATCH}.")
        sides = height or width or DEFAULT_SIDE, width or height or DEFAULT_SIDE
        dtype = INPUT_TYPES[inputs[0].type]
        return InputFormat(inputs[0].name, dtype, shape[0] or 1, *sides, first, not (height or width))

    def forward(self, crops: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and an empty cut, since no layer can be tuned."""
        step = self.batch_size
        chunks = [crops[start : start + step] for start in range(0, len(crops), step)]
        outputs = in_threads(self.outputs, chunks) if len(chunks) > 1 else map(self.outputs, chunks)
        features = np.concatenate([np.hstack([pooled(each) for each in chunk]) for chunk in outputs])
        if not 0 < features.shape[1] <= MAX_FEATURES:
            raise GfuseError(
                f"{self.title} gives {features.shape[1]:,} features; from 1 to {MAX_FEATURES:,} can be used."
            )
        if not np.isfinite(features).all():
            raise GfuseError(f"{self.title} gives values that are not numbers. Check its export and its --scaling.")
        return features, features[:, :0]

    def outputs(self, crops: Sequence[np.ndarray] | np.ndarray) -> list[np.ndarray]:
        """For up to a batch of crops: vectors (crops, channels) and maps (crops, height, width, channels)."""
        names = [each.name for each in self._session.get_outputs() if each.type in FLOAT_TYPES]
        if not names:
            raise GfuseError(f"{self.title} has no output of floats to use as features.")
        feed = {self.input.name: self._batch(crops)}
        try:
            outputs = self._session.run(names, feed)
        except Exception as error:
            raise GfuseError(f"{self.title} fails on images of {self.input.in_words()}: {error}") from error
        parts = []
        for name, output in zip(names, outputs, strict=True):
            if not 2 <= output.ndim <= 4 or len(output) != self.batch_size or not output.size:
                raise GfuseError(
                    f"The output {name} of {self.title} has the shape {output.shape}. For each image of the batch, "
                    "it must hold a vector, tokens or a map."
                )
            parts += _vectors_and_maps(output[: len(crops)].astype(np.float32), self.input.channels_first)
        return parts

    def _batch(self, crops: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        form, (mean, deviation) = self.input, self.scaling
        method = cv2.INTER_AREA if len(crops[0]) > max(form.height, form.width) else cv2.INTER_CUBIC
        images = np.array([cv2.resize(crop, (form.width, form.height), interpolation=method) for crop in crops])
        if form.dtype is not np.uint8:
            images = (images / 255 - mean) / deviation
        images = np.resize(images, (form.batch_size, *images.shape[1:]))
        return np.ascontiguousarray(images.transpose(0, 3, 1, 2) if form.channels_first else images, form.dtype)


def _vectors_and_maps(output: np.ndarray, channels_first: bool) -> list[np.ndarray]:
    if output.ndim == 3:
        side = math.isqrt(output.shape[1])
        prefix = output.shape[1] - side**2
        if side < 2 or prefix > MAX_PREFIX_TOKENS:
            return [output.mean(axis=1)]
        patches = output[:, prefix:].reshape(len(output), side, side, -1)
        return [output[:, 0], patches] if prefix else [patches]
    if output.ndim == 4:
        _, first, middle, last = output.shape
        # Two equal sides are those of the map, whatever the input's order: Swin's maps are channels-last.
        if middle == last != first or (channels_first and not first == middle != last):
            output = output.transpose(0, 2, 3, 1)
        return [output.mean(axis=(1, 2)) if min(output.shape[1:3]) == 1 else output]
    return [output]


def pooled_regions(height: int, width: int) -> list[tuple[slice, slice]]:
    """The whole of a map and its middle half, as for gfuse's own backbones."""
    top, left = middle_margin(height), middle_margin(width)
    return [np.s_[:, :], np.s_[top : height - top, left : width - left]]


def pooled(output: np.ndarray) -> np.ndarray:
    if output.ndim == 2:
        return output
    return np.hstack(
        [output[:, rows, columns].mean(axis=(1, 2)) for rows, columns in pooled_regions(*output.shape[1:3])]
    )
