"""All that is particular to a backbone, one entry each. No Keras."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SYMMETRIC = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
ACTIVATIONS = ("relu", "leaky_relu", "mish", "swish", "smish", "logish", "trish", "trish_trainable")
APACHE, BSD, MIT = "Apache-2.0", "BSD-3-Clause", "MIT"
GRAPHS = Path(__file__).with_name("graphs")
FastPath = Literal["bfloat16", "int8"]  # "int8" for the convolutions of its calibration file, bfloat16 for the rest


def middle_margin(side: int) -> int:
    """The cells to drop on each side of a map for its middle half."""
    return (side + 1) // 4


@dataclass(frozen=True)
class Backbone:
    name: str
    module: str  # full, or within this package; holds a function called `name`, from scaled pixels to `Stages`
    size: int  # side of the input, in pixels
    cost: int  # rough milliseconds of one core for a forward pass; budgets go by it
    parameters: int  # trainable, without the head
    licence: str | None = None  # of the pretrained weights, as their publisher states it
    hub: str | None = None  # repository on huggingface.co
    revision: str = "main"  # where none could be checked; a run records the one that it was given
    scaling: tuple[tuple[float, ...], tuple[float, ...]] = IMAGENET  # mean and deviation of RGB in 0..1
    scratch: bool = False  # no pretrained weights exist: every layer learns, under the published head
    fast_path: FastPath | None = None  # with its published weights this one keeps the rule in docs/speed.md
    takes_activation: bool = False  # its function also takes one of ACTIVATIONS

    @property
    def distilled(self) -> bool:
        """Whether the package holds its pretrained weights."""
        return not (self.hub or self.scratch)

    @property
    def graph_file(self) -> Path:
        """Its graph without weights, which ships for the published ensemble."""
        return GRAPHS / f"{self.name}.onnx"

    @property
    def calibration_file(self) -> Path:
        return GRAPHS / f"{self.name}-int8.safetensors"


# fmt: off
BACKBONES = {
    backbone.name: backbone
    for backbone in (
        Backbone("resnet50", "resnet", 224, 90, 23_508_032, APACHE,
                 "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", fast_path="bfloat16"),
        Backbone("vgg19", "vgg", 224, 430, 20_024_384, BSD, "timm/vgg19.tv_in1k"),
        Backbone("densenet201", "densenet", 224, 90, 18_092_928, APACHE,
                 "timm/densenet201.tv_in1k", "8d2e0f14ef7363343a1a15d6535db01e161ab3a9", fast_path="bfloat16"),
        Backbone("inception_resnet_v2", "inception", 299, 280, 54_306_464, APACHE,
                 "timm/inception_resnet_v2.tf_in1k", "836b07d7d599da247de92f148c7a07fda18afced", SYMMETRIC,
                 fast_path="int8"),
        Backbone("alexnet", "alexnet", 227, 15, 2_470_848, MIT),
        Backbone("resnet18", "resnet", 224, 40, 11_176_512, APACHE,
                 "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
        Backbone("dinov2_small", "dinov2", 224, 145, 21_628_800, APACHE,
                 "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
        Backbone("dinov2_base", "dinov2", 224, 520, 85_724_928, APACHE,
                 "facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415"),
        Backbone("convnext_tiny", "convnext", 224, 120, 27_818_592, APACHE,
                 "timm/convnext_tiny.fb_in22k", "342f2588bb2ea79d793d0712c9be16ec6ae0149a"),
        Backbone("squeezenet", "squeezenet", 227, 10, 722_496, MIT),
        Backbone("darknet53", "darknet", 256, 200, 40_584_928, APACHE, "timm/darknet53.c2ns_in1k"),
        Backbone("efficientnet_b0", "mobile", 224, 20, 4_007_548, APACHE,
                 "timm/efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"),
        Backbone("vgg16", "vgg", 224, 340, 14_714_688, BSD,
                 "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
        Backbone("inception_v3", "inception_v3", 299, 125, 21_785_568, APACHE,
                 "timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c", SYMMETRIC),
        Backbone("mobilenet_v2", "mobile", 224, 10, 2_223_872, APACHE,
                 "timm/mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481"),
        Backbone("cnn3", "small", 32, 2, 8_390_912, scaling=SYMMETRIC, scratch=True, takes_activation=True),
        Backbone("cnn6", "small", 32, 1, 42_936, scaling=SYMMETRIC, scratch=True, takes_activation=True),
    )
}
# fmt: on

PUBLISHED_ENSEMBLE = ("resnet50", "vgg19", "densenet201", "inception_resnet_v2", "alexnet")
