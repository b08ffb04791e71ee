"""DenseNet (Huang et al., 2017)."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, norm, relu, stem_pool
from glaucoma_fusion.system.backend import layers

GROWTH = 32
TUNED_LAYERS = 4


def densenet201(x: Tensor) -> Stages:
    depths = (6, 12, 48, 32)
    x = stem = stem_pool(relu(norm(conv(x, "features.conv0", 64, 7, 2, pad=3), "features.norm0")))
    maps, inputs = [], []
    for block, depth in enumerate(depths, 1):
        for layer in range(1, depth + 1):
            inputs.append(x)
            name = f"features.denseblock{block}.denselayer{layer}"
            new = conv(relu(norm(x, f"{name}.norm1")), f"{name}.conv1", 4 * GROWTH)
            new = conv(relu(norm(new, f"{name}.norm2")), f"{name}.conv2", GROWTH, 3)
            x = layers.Concatenate()([x, new])
        if block < len(depths):
            name = f"features.transition{block}"
            maps.append(relu(norm(x, f"{name}.norm")))
            # A 1×1 convolution commutes with the average, and costs a quarter after it.
            x = conv(layers.AveragePooling2D(2)(maps[-1]), f"{name}.conv", x.shape[-1] // 2)
    return Stages([*maps, relu(norm(x, "features.norm5"))], inputs[-TUNED_LAYERS], stem=stem)
