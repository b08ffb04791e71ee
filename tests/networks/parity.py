"""What the ports are compared on. `make parity` runs this file with PyTorch, and writes the reference outputs.

Names of backbones as arguments limit it to those.
"""

import sys
import zlib
from pathlib import Path

import numpy as np

from glaucoma_fusion.networks.registry import BACKBONES

ORIGINALS = {**{name: b.hub for name, b in BACKBONES.items() if b.hub}, "squeezenet": "torchvision/squeezenet1_1"}
REFERENCE = Path(__file__).parent / "reference"
KEPT = 512  # values of each map


def seeded_image(size):
    return np.random.default_rng(0).uniform(0, 255, (1, size, size, 3)).astype(np.float32)


def seeded_tensor(name, shape):
    """Weights that depend only on their name and shape, and keep activations near unit size."""
    generator = np.random.default_rng(zlib.crc32(name.encode()))
    if len(shape) in (2, 4):
        return generator.standard_normal(shape, np.float32) * np.float32(np.prod(shape[1:]) ** -0.5)
    positive = name.endswith(("weight", "running_var", "lambda1"))
    return generator.uniform(*((0.5, 1.5) if positive else (-0.1, 0.1)), shape).astype(np.float32)


def excerpt(channels_last):
    values = np.asarray(channels_last).ravel()
    return values[np.random.default_rng(0).integers(len(values), size=KEPT)]


def main():
    import timm
    import torch
    import torchvision
    import transformers
    from safetensors.torch import load_file

    from glaucoma_fusion.networks.weights import WeightsUnavailable, resolve

    for backbone in (BACKBONES[name] for name in sys.argv[1:] or ORIGINALS):
        publisher, name = ORIGINALS[backbone.name].split("/")
        mean, deviation = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
        if publisher == "torchvision":
            model = torchvision.models.get_model(name).eval()
            model.forward_features = model.features.forward
        elif publisher == "timm":
            model = timm.create_model(name).eval()
            mean, deviation = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
        else:
            model = transformers.AutoModel.from_pretrained(backbone.hub, revision=backbone.revision).eval()
        image = torch.tensor((seeded_image(backbone.size) / 255 - mean) / deviation).float().permute(0, 3, 1, 2)

        def last_map(model=model, image=image):
            with torch.no_grad():
                if hasattr(model, "forward_features"):
                    return excerpt(model.forward_features(image).permute(0, 2, 3, 1))
                return excerpt(model(image).last_hidden_state[:, 1:])

        outputs = {}
        try:
            if publisher == "timm":
                # Inception-v3's file also holds its auxiliary classifier.
                published = load_file(resolve(backbone).path)
                model.load_state_dict({n: t for n, t in published.items() if not n.startswith("AuxLogits")})
            if backbone.hub:
                outputs["published"] = last_map()
        except WeightsUnavailable as error:
            print(f"{backbone.name}: seeded weights only. {error}", file=sys.stderr)
        if publisher != "facebook":  # transformers renames weights as it loads them, so seeds by name would not match
            state = model.state_dict()
            model.load_state_dict({n: torch.tensor(seeded_tensor(n, tuple(t.shape))) for n, t in state.items()})
            outputs["seeded"] = last_map()
        np.savez(REFERENCE / f"{backbone.name}.npz", **outputs)


if __name__ == "__main__":
    main()
