"""ResNet (He et al., 2016), with the stride on the 3×3 convolution of a bottleneck."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, norm, relu, stem_pool
from glaucoma_fusion.system.backend import layers


def resnet18(x: Tensor) -> Stages:
    return _resnet(x, (2, 2, 2, 2), kernels=(3, 3), expansion=1)


def resnet50(x: Tensor) -> Stages:
    return _resnet(x, (3, 4, 6, 3), kernels=(1, 3, 1), expansion=4)


def _resnet(x: Tensor, depths: tuple[int, ...], kernels: tuple[int, ...], expansion: int) -> Stages:
    maps = [relu(norm(conv(x, "conv1", 64, 7, 2, pad=3), "bn1"))]
    x = stem_pool(maps[0])
    for stage, depth in enumerate(depths):
        for block in range(depth):
            cut = x
            stride = 2 if stage and not block else 1
            x = _block(x, f"layer{stage + 1}.{block}", 64 << stage, kernels, expansion, stride)
        maps.append(x)
    return Stages(maps, cut, stem=maps[1])


def _block(x: Tensor, name: str, width: int, kernels: tuple[int, ...], expansion: int, stride: int) -> Tensor:
    shortcut = x
    if stride > 1 or x.shape[-1] != width * expansion:
        shortcut = conv(x, f"{name}.downsample.0", width * expansion, 1, stride, pad=0)
        shortcut = norm(shortcut, f"{name}.downsample.1")
    for index, kernel in enumerate(kernels):
        last = index == len(kernels) - 1
        step, pad = (stride, 1) if stride > 1 and index == kernels.index(3) else (1, None)
        x = conv(x, f"{name}.conv{index + 1}", width * expansion if last else width, kernel, step, pad)
        x = norm(x, f"{name}.bn{index + 1}")
        x = x if last else relu(x)
    return relu(layers.Add()([x, shortcut]))
