"""Small groups of stock layers that several families share. Time is axis 1 throughout."""

from typing import TypeAlias

from tcresnet.backend import keras

Tensor: TypeAlias = keras.KerasTensor
Size: TypeAlias = int | tuple[int, int]


def as_image(features: Tensor) -> Tensor:
    """(frames, channels) as a one-channel picture, for 2D convolution."""
    return keras.layers.Reshape((*features.shape[1:], 1), name="image")(features)


def conv(x: Tensor, width: int, size: Size, stride: Size, name: str, **options: object) -> Tensor:
    """A convolution over time, or over both axes of a picture. Padded and bias-free by default."""
    layer = keras.layers.Conv1D if x.ndim == 3 else keras.layers.Conv2D
    options = {"padding": "same", "use_bias": False, **options}
    return layer(width, size, stride, name=f"{name}_conv", **options)(x)


def depthwise(x: Tensor, size: Size, stride: Size, name: str, **options: object) -> Tensor:
    """As `conv`, with one filter for each channel."""
    layer = keras.layers.DepthwiseConv1D if x.ndim == 3 else keras.layers.DepthwiseConv2D
    options = {"padding": "same", "use_bias": False, **options}
    return layer(size, stride, name=f"{name}_conv", **options)(x)


def batch_norm(x: Tensor, name: str, momentum: float, **options: object) -> Tensor:
    return keras.layers.BatchNormalization(momentum=momentum, name=f"{name}_bn", **options)(x)


def relu(x: Tensor, name: str) -> Tensor:
    return keras.layers.ReLU(name=f"{name}_relu")(x)


def global_average(x: Tensor) -> Tensor:
    layers = keras.layers
    layer = layers.GlobalAveragePooling1D if x.ndim == 3 else layers.GlobalAveragePooling2D
    return layer(name="pool")(x)
