"""AlexNet's five convolutions (Krizhevsky, 2014), with batch normalisation and without its dense layers."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, norm, relu
from glaucoma_fusion.system.backend import layers


def alexnet(x: Tensor) -> Stages:
    first = layers.MaxPooling2D(3, 2)(relu(norm(conv(x, "conv1", 64, 11, 4, pad=0), "bn1")))
    second = layers.MaxPooling2D(3, 2)(relu(norm(conv(first, "conv2", 192, 5), "bn2")))
    third = relu(norm(conv(second, "conv3", 384, 3), "bn3"))
    fourth = relu(norm(conv(third, "conv4", 256, 3), "bn4"))
    fifth = relu(norm(conv(fourth, "conv5", 256, 3), "bn5"))
    return Stages([first, second, third, fifth], fourth)
