"""The member of `--backbone`: a user's ONNX graph, frozen, under gfuse's linear head."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.members.entry import MemberEntry
from glaucoma_fusion.members.interface import Explainable
from glaucoma_fusion.members.linear import EmbeddingMember
from glaucoma_fusion.members.network_maps import without_edge_effect
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.networks.onnx_extractor import OnnxExtractor, pooled_regions
from glaucoma_fusion.networks.onnx_files import GRAPH_FILE, MAX_GRAPH_BYTES, OnnxFiles, onnx_files
from glaucoma_fusion.networks.onnx_weights import with_shuffled_kernels
from glaucoma_fusion.networks.scaling import parse_scaling
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import CROP_SIDE, View
from glaucoma_fusion.recipes.frozen_pass import FrozenPass
from glaucoma_fusion.recipes.jobs import Job
from glaucoma_fusion.recipes.training_data import TrainingData

FOLDER = Path("backbones")  # in a run
DEFAULT_SCALING = "imagenet"
BYTES_PER_MILLISECOND = 700_000  # of weights, for a pass on one core; about the ratio of ResNet50 and DINOv2


class OnnxBackbone(EmbeddingMember):
    def prepare(self, samples: Sequence[Sample]) -> tuple[MemberEntry, list[str]]:
        name, origin = self.spec.entry.name, self._scaling[1]
        count = self.network.forward([np.full((CROP_SIDE, CROP_SIDE, 3), 128, np.uint8)])[0].shape[1]
        if self.network.input.dtype is np.uint8:
            if self.options.scaling.get(name, "pixels") != "pixels":
                raise UsageError(f"--scaling has no effect on {name}, whose input is uint8")
            origin = "its input is uint8"
        given = f"RGB of {self.network.input.in_words()}, {self._scaling_in_words()} ({origin})"
        return self.spec.entry, [f"{name} is given {given}. It stays frozen, and gives {count:,} features."]

    @cached_property
    def _files(self) -> OnnxFiles:
        name, run = self.spec.entry.name, self.context.run
        if run is None:
            return onnx_files(Path(self.options.backbone[name]).expanduser())
        files = onnx_files(run / FOLDER / name / GRAPH_FILE, inside=run)
        if files.digest != self.spec.details.get("digest"):
            raise GfuseError(f"{run / FOLDER / name} is damaged, or is not the backbone that the run was trained with.")
        return files

    @property
    def _scaling(self) -> tuple[str, str]:
        """The scaling, and who chose it."""
        name = self.spec.entry.name
        if name in self.options.scaling:
            return self.options.scaling[name], "as --scaling says"
        if "scaling" in self._files.metadata:
            return self._files.metadata["scaling"], "as its file says"
        return DEFAULT_SCALING, f"the default; --scaling {name}=... changes it"

    def _scaling_in_words(self) -> str:
        return parse_scaling("pixels" if self.network.input.dtype is np.uint8 else self._scaling[0])[1]

    @cached_property
    def network(self) -> OnnxExtractor:
        title, scaling = f"the backbone {self.spec.entry.name}", parse_scaling(self._scaling[0])[0]
        return OnnxExtractor(self._files.paths[GRAPH_FILE], title, self._files.digest, scaling)

    @property
    def _bytes(self) -> int:
        return sum(path.stat().st_size for path in self._files.paths.values())

    def files(self) -> Mapping[Path, Path]:
        return {FOLDER / self.spec.entry.name / name: path for name, path in self._files.paths.items()}

    def details(self, data: TrainingData) -> dict[str, Any]:
        return {"digest": self._files.digest, "scaling": self._scaling[0]}

    def features(self, cases: Sequence[Case]) -> np.ndarray:
        return self.network.forward([case.crops[self.spec.view] for case in cases])[0]

    def training_features(self, data: TrainingData) -> np.ndarray:
        return self._frozen_pass(data, np.flatnonzero(data.pictures.usable(self.spec.view)))

    @property
    def has_frozen_pass(self) -> bool:
        return True

    def run_frozen_pass(self, data: TrainingData, rows: np.ndarray) -> None:
        self._frozen_pass(data, rows)

    def _frozen_pass(self, data: TrainingData, rows: np.ndarray) -> np.ndarray:
        frozen_pass = FrozenPass(self.network, data.pictures, self.spec.view)
        return frozen_pass.features(rows, 1, False, f"{self.spec.name}, frozen pass")[0]

    def estimate_seconds(self, data: TrainingData, jobs: Sequence[Job]) -> float:
        passes = int(data.pictures.usable(self.spec.view).sum())
        return passes * self._bytes / BYTES_PER_MILLISECOND / 1000 + super().estimate_seconds(data, jobs)

    def describe(self, data: TrainingData) -> str:
        form = self.network.input
        return (
            f"The backbone {self.spec.name} was given RGB of {form.width} × {form.height} px, "
            f"{self._scaling_in_words()}, and stayed frozen; an L2-regularised linear head was fitted on its "
            f"standardised, average-pooled outputs{self.head_in_words(data)}."
        )

    def explainable(self) -> Explainable:
        return OnnxMaps(self.network, self.head, self.spec.view, self._bytes)


@dataclass(frozen=True, eq=False)
class OnnxMaps:
    """Only the graph's outputs can be reached, so one that gives only vectors has no layer maps."""

    network: OnnxExtractor
    head: LinearHead
    view: View
    size: int  # bytes

    @property
    def cost(self) -> int:
        return max(self.size // BYTES_PER_MILLISECOND, 10)

    def logits(self, crops: np.ndarray) -> np.ndarray:
        return self.head.logits(self.network.forward(crops)[0])

    def layer_maps(self, crop: np.ndarray) -> list[np.ndarray]:
        return [output[0] for output in self.network.outputs([crop]) if output.ndim == 4]

    def gradcam(self, crop: np.ndarray, contrast: np.ndarray) -> list[np.ndarray]:
        """As `NetworkMaps.gradcam`. The share of a vector, such as the class token, has no place in the crop."""
        gradient = contrast @ (self.head.kernel / np.sqrt(self.head.variance))
        cams, start = [], 0
        for (output,) in self.network.outputs([crop]):
            if output.ndim == 1:
                start += len(output)
                continue
            for region in pooled_regions(*output.shape[:2]):
                own = slice(start, start := start + output.shape[2])
                cam = np.zeros(output.shape[:2])
                cam[region] = (output[region] - self.head.mean[own]) @ gradient[own] / cam[region].size
                cams.append(without_edge_effect(cam) if cam[region].size == cam.size else cam)
        return cams

    def randomised(self, rng: np.random.Generator) -> OnnxMaps:
        if self.size >= MAX_GRAPH_BYTES:
            raise GfuseError(f"The weights of {self.network.title} are over 2 GB, and cannot be shuffled in memory.")
        network = replace(self.network, source=with_shuffled_kernels(self.network.source, rng))
        return replace(self, network=network, head=replace(self.head, kernel=rng.permuted(self.head.kernel)))
