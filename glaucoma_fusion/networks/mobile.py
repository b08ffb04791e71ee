"""Networks of inverted residual blocks: MobileNetV2 (Sandler et al., 2018) and EfficientNet (Tan and Le, 2019)."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, norm
from glaucoma_fusion.system.backend import layers

Stage = tuple[int, int, int, int]  # blocks, filters, kernel, stride

MOBILENET_V2 = (
    (1, 16, 3, 1),
    (2, 24, 3, 2),
    (3, 32, 3, 2),
    (4, 64, 3, 2),
    (3, 96, 3, 1),
    (3, 160, 3, 2),
    (1, 320, 3, 1),
)
B0 = ((1, 16, 3, 1), (2, 24, 3, 2), (2, 40, 5, 2), (3, 80, 3, 2), (3, 112, 5, 1), (4, 192, 5, 2), (1, 320, 3, 1))
EXPANSION = 6  # in every stage but the first


def mobilenet_v2(x: Tensor) -> Stages:
    return _network(x, MOBILENET_V2, "relu6", gated=False)


def efficientnet_b0(x: Tensor) -> Stages:
    return _network(x, B0, "silu", gated=True)


def _network(x: Tensor, stages: tuple[Stage, ...], activation: str, gated: bool) -> Stages:
    x = layers.Activation(activation)(norm(conv(x, "conv_stem", 32, 3, 2, pad=1), "bn1"))
    maps = []
    for stage, (depth, filters, kernel, stride) in enumerate(stages):
        if stride > 1:
            maps.append(x)
        for block in range(depth):
            cut, name = x, f"blocks.{stage}.{block}"
            # The published names count the layers that a block has, and the first stage's does not expand.
            middle, projection, last = ("bn2", "conv_pwl", "bn3") if stage else ("bn1", "conv_pw", "bn2")
            if stage:
                x = conv(x, f"{name}.conv_pw", EXPANSION * x.shape[-1])
                x = layers.Activation(activation)(norm(x, f"{name}.bn1"))
            x = _depthwise(x, f"{name}.conv_dw", kernel, 1 if block else stride)
            x = layers.Activation(activation)(norm(x, f"{name}.{middle}"))
            if gated:
                x = _squeeze_and_excite(x, f"{name}.se", cut.shape[-1] // 4, activation)
            x = norm(conv(x, f"{name}.{projection}", filters), f"{name}.{last}")
            if block:
                x = layers.Add()([x, cut])
    return Stages([*maps, layers.Activation(activation)(norm(conv(x, "conv_head", 1280), "bn2"))], cut)


def _depthwise(x: Tensor, name: str, kernel: int, stride: int) -> Tensor:
    x, padding = (layers.ZeroPadding2D(kernel // 2)(x), "valid") if stride > 1 else (x, "same")
    return layers.DepthwiseConv2D(kernel, stride, padding, use_bias=False, name=name)(x)


def _squeeze_and_excite(x: Tensor, name: str, width: int, activation: str) -> Tensor:
    squeezed = conv(layers.GlobalAveragePooling2D(keepdims=True)(x), f"{name}.conv_reduce", width, bias=True)
    gate = conv(layers.Activation(activation)(squeezed), f"{name}.conv_expand", x.shape[-1], bias=True)
    return layers.Multiply()([x, layers.Activation("sigmoid")(gate)])
