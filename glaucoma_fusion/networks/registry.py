"""All that is particular to a backbone, one entry each. No Keras."""

from dataclasses import dataclass

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SYMMETRIC = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
ACTIVATIONS = ("relu", "leaky_relu", "mish", "swish", "smish", "logish", "trish", "trish_trainable")


@dataclass(frozen=True)
class Backbone:
    name: str
    module: str  # of this package; holds a function called `name`, from scaled pixels to `Stages`
    size: int  # side of the input, in pixels
    cost: int  # rough milliseconds of one core for a forward pass; budgets go by it
    hub: str | None = None  # repository on huggingface.co
    revision: str = "main"
    scaling: tuple[tuple[float, ...], tuple[float, ...]] = IMAGENET  # mean and deviation of RGB in 0..1
    scratch: bool = False  # no first weights exist: every layer learns, under the published head
    takes_activation: bool = False  # its function also takes one of ACTIVATIONS
    parameters: int = 0  # without the head
    licence: str | None = None  # of the first weights

    @property
    def distilled(self) -> bool:
        """Whether the package holds its first weights."""
        return not (self.hub or self.scratch)


BACKBONES = {
    backbone.name: backbone
    for backbone in (
        Backbone("resnet50", "resnet", 224, 90, "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
        # No revision of these weights has been checked; a run records the one that it was given.
        Backbone("vgg19", "vgg", 224, 430, "timm/vgg19.tv_in1k"),
        Backbone(
            "densenet201", "densenet", 224, 90, "timm/densenet201.tv_in1k", "8d2e0f14ef7363343a1a15d6535db01e161ab3a9"
        ),
        Backbone(
            "inception_resnet_v2",
            "inception",
            299,
            280,
            "timm/inception_resnet_v2.tf_in1k",
            "836b07d7d599da247de92f148c7a07fda18afced",
            SYMMETRIC,
        ),
        Backbone("alexnet", "alexnet", 227, 15),
        Backbone("resnet18", "resnet", 224, 40, "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
        Backbone(
            "dinov2_small", "dinov2", 224, 145, "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
        ),
        Backbone("cnn3", "small", 48, 5, scaling=SYMMETRIC, scratch=True, takes_activation=True),
        Backbone("cnn6", "small", 64, 1, scaling=SYMMETRIC, scratch=True, takes_activation=True),
        Backbone("ssgan", "small", 64, 1, scaling=SYMMETRIC, scratch=True),
    )
}

PUBLISHED_ENSEMBLE = ("resnet50", "vgg19", "densenet201", "inception_resnet_v2", "alexnet")
