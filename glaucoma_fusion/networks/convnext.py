"""ConvNeXt (Liu et al., 2022)."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv
from glaucoma_fusion.networks.dinov2 import LayerScale, layer_norm
from glaucoma_fusion.system.backend import keras, layers

TINY = ((3, 96), (3, 192), (9, 384), (3, 768))  # blocks and width of each stage


@keras.saving.register_keras_serializable("gfuse")
class BlockScale(LayerScale):
    weight_name = "block_scale"


def convnext_tiny(x: Tensor) -> Stages:
    x = layer_norm(conv(x, "stem.0", TINY[0][1], 4, 4, pad=0, bias=True), "stem.1")
    maps = []
    for stage, (depth, width) in enumerate(TINY):
        if stage:
            name = f"stages.{stage}.downsample"
            x = conv(layer_norm(x, f"{name}.0"), f"{name}.1", width, 2, 2, pad=0, bias=True)
        for block in range(depth):
            cut, name = x, f"stages.{stage}.blocks.{block}"
            x = layer_norm(layers.DepthwiseConv2D(7, padding="same", name=f"{name}.conv_dw")(x), f"{name}.norm")
            x = layers.Dense(4 * width, "gelu", name=f"{name}.mlp.fc1")(x)
            x = layers.Dense(width, name=f"{name}.mlp.fc2")(x)
            x = layers.Add()([cut, BlockScale(name=name)(x)])
        maps.append(x)
    return Stages(maps, cut)
