"""Inception-v3 (Szegedy et al., 2016), without its auxiliary classifier."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, norm, relu
from glaucoma_fusion.networks.inception import EPSILON, Branch, unit
from glaucoma_fusion.system.backend import layers

ROW, COLUMN = (1, 7), (7, 1)


def inception_v3(x: Tensor) -> Stages:
    x = unit(unit(unit(x, "Conv2d_1a_3x3", 32, 3, 2, pad=0), "Conv2d_2a_3x3", 32, 3, pad=0), "Conv2d_2b_3x3", 64, 3)
    stem = unit(unit(layers.MaxPooling2D(3, 2)(x), "Conv2d_3b_1x1", 80, 1), "Conv2d_4a_3x3", 192, 3, pad=0)
    x = layers.MaxPooling2D(3, 2)(stem)
    for letter, pooled in zip("bcd", (32, 64, 64), strict=True):
        branches: dict[str, Branch] = {
            "1x1": [(64, 1)],
            "5x5": [(48, 1), (64, 5)],
            "3x3dbl": [(64, 1), (96, 3), (96, 3)],
        }
        x = _mixed(x, f"Mixed_5{letter}", branches, pooled)
    fine = x
    x = _reduce(x, "Mixed_6a", {"3x3": [(384, 3)], "3x3dbl": [(64, 1), (96, 3), (96, 3)]})
    for letter, width in zip("bcde", (128, 160, 160, 192), strict=True):
        branches = {
            "1x1": [(192, 1)],
            "7x7": [(width, 1), (width, ROW), (192, COLUMN)],
            "7x7dbl": [(width, 1), (width, COLUMN), (width, ROW), (width, COLUMN), (192, ROW)],
        }
        x = _mixed(x, f"Mixed_6{letter}", branches, 192)
    middle = x
    x = _reduce(x, "Mixed_7a", {"3x3": [(192, 1), (320, 3)], "7x7x3": [(192, 1), (192, ROW), (192, COLUMN), (192, 3)]})
    cut = _forked(x, "Mixed_7b")
    return Stages([stem, fine, middle, _forked(cut, "Mixed_7c")], cut)


def _branch(x: Tensor, name: str, branch: Branch, halve: bool = False) -> Tensor:
    for step, (filters, kernel) in enumerate(branch, 1):
        stride, pad = (2, 0) if halve and step == len(branch) else (1, None)
        x = unit(x, f"{name}_{step}" if len(branch) > 1 else name, filters, kernel, stride, pad)
    return x


def _pooled(x: Tensor, name: str, filters: int) -> Tensor:
    """The padding counts in this average. It commutes with the 1×1 convolution, after which it has fewer channels."""
    x = layers.ZeroPadding2D(1)(conv(x, f"{name}.branch_pool.conv", filters))
    return relu(norm(layers.AveragePooling2D(3, 1)(x), f"{name}.branch_pool.bn", EPSILON))


def _mixed(x: Tensor, name: str, branches: dict[str, Branch], pooled: int) -> Tensor:
    outputs = [_branch(x, f"{name}.branch{kind}", branch) for kind, branch in branches.items()]
    return layers.Concatenate()([*outputs, _pooled(x, name, pooled)])


def _reduce(x: Tensor, name: str, branches: dict[str, Branch]) -> Tensor:
    outputs = [_branch(x, f"{name}.branch{kind}", branch, halve=True) for kind, branch in branches.items()]
    return layers.Concatenate()([*outputs, layers.MaxPooling2D(3, 2)(x)])


def _forked(x: Tensor, name: str) -> Tensor:
    outputs = [unit(x, f"{name}.branch1x1", 320, 1)]
    single = unit(x, f"{name}.branch3x3_1", 384, 1)
    double = _branch(x, f"{name}.branch3x3dbl", [(448, 1), (384, 3)])
    for y, fork in ((single, f"{name}.branch3x3_2"), (double, f"{name}.branch3x3dbl_3")):
        outputs += [unit(y, f"{fork}a", 384, (1, 3)), unit(y, f"{fork}b", 384, (3, 1))]
    return layers.Concatenate()([*outputs, _pooled(x, name, 192)])
