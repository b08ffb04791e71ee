"""Where a backbone's pretrained weights come from. No Keras."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.registry import Backbone
from glaucoma_fusion.system.storage import file_digest, replacing

Tensors = dict[str, np.ndarray]  # named and laid out as PyTorch does it

DISTILLED = Path(__file__).parent / "distilled"


class WeightsUnavailable(GfuseError):
    """The hub did not give a backbone's weights."""


@dataclass(frozen=True)
class Weights:
    kind: Literal["hub", "distilled", "file", "random"]
    source: str
    revision: str  # the hub's commit, a file's SHA-256, or the seed
    path: Path | None = None

    @property
    def seed(self) -> int:
        return int(self.revision) if self.kind == "random" else 0

    def tensors(self) -> Tensors | None:
        return read_tensors(self.path) if self.path else None

    def to_json(self) -> dict[str, str]:
        return {"kind": self.kind, "source": self.source, "revision": self.revision}


def resolve(backbone: Backbone, choice: str | None = None, seed: int = 0) -> Weights:
    """Find the weights, and download them if need be. `choice` is a file, "none", or None for the published ones."""
    if choice == "none" or (choice is None and backbone.scratch):
        return Weights("random", "none", str(seed))
    if choice is None and backbone.hub:
        return from_hub(backbone, backbone.revision)
    path = Path(choice).expanduser() if choice else DISTILLED / f"{backbone.name}.safetensors"
    if not path.is_file():
        raise GfuseError(f"The weights for {backbone.name} are not at {path}")
    return Weights("file" if choice else "distilled", path.name, file_digest(path), path)


def from_hub(backbone: Backbone, revision: str) -> Weights:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    assert backbone.hub
    path = try_to_load_from_cache(backbone.hub, "model.safetensors", revision=revision)
    if not isinstance(path, str):
        try:
            path = hf_hub_download(backbone.hub, "model.safetensors", revision=revision)
        except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise WeightsUnavailable(f"{backbone.hub} could not be downloaded from huggingface.co ({cause})") from error
    return Weights("hub", backbone.hub, Path(path).parent.name, Path(path))


def read_tensors(path: Path) -> Tensors:
    # In the hub's cache, a large file links to its SHA-256, which may link on to a blob that repositories share.
    link = path.readlink() if path.is_symlink() else path
    if link.parent.name == "blobs" and len(link.name) == 64 and file_digest(path) != link.name:
        raise GfuseError(f"The download {path.resolve()} is damaged. Delete it, and it will be downloaded again.")
    try:
        return load_file(path)
    except (SafetensorError, TypeError) as error:
        raise GfuseError(f"{path} is damaged, or is not a float32 or float16 safetensors file ({error})") from error


def checked_tensor(tensors: Tensors, name: str, shape: tuple[int, ...], origin: str) -> np.ndarray:
    """In float32. `origin` names the file in errors."""
    if name not in tensors:
        raise GfuseError(f"{origin} holds weights of another network: it lacks {name}")
    tensor = tensors[name].astype(np.float32, copy=False)
    if tensor.shape != shape:
        raise GfuseError(f"{origin} holds weights of another network: {name} is {tensor.shape}, not {shape}")
    if not np.isfinite(tensor).all():
        raise GfuseError(f"{origin} is damaged: {name} holds values that are not numbers")
    return tensor


def write_tensors(path: Path, tensors: Tensors) -> None:
    with replacing(path) as partial:
        partial.write_bytes(save({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}))
