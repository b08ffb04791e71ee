"""Runs the listings of docs/backbones.md with PyTorch, in the current folder, and saves the originals' outputs."""

import argparse
import re
from pathlib import Path

import numpy as np
import timm
import torch

PAGE = Path(__file__).parents[2] / "docs" / "backbones.md"
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
create_model = timm.create_model


def shallow(name, **options):
    """Two of ViT-L's 24 blocks."""
    return create_model(name, **options, **({"depth": 2} if name.startswith("vit") else {}))


def main():
    torch.manual_seed(0)
    encoder = shallow("vit_large_patch16_224", num_classes=0).eval()
    decoder = {"mask_token": torch.zeros(1, 1, 512), "decoder_embed.weight": torch.zeros(512, 1024)}
    torch.save({"model": encoder.state_dict() | decoder, "args": argparse.Namespace()}, "RETFound_mae_natureCFP.pth")
    timm.create_model = shallow
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)), {})

    crop = np.random.default_rng(0).integers(256, size=(1, 224, 224, 3), dtype=np.uint8)
    image = torch.tensor((crop / 255 - IMAGENET[0]) / IMAGENET[1]).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        tokens = encoder.forward_features(image)
        retfound = torch.hstack([tokens[:, 0], tokens[:, 1:].mean(1)])
        my_resnet = create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()(image)
    np.savez("expected.npz", crop=crop, retfound=retfound.numpy(), my_resnet=my_resnet.numpy())


if __name__ == "__main__":
    main()
