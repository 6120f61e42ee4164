"""Res8 and Res15 (Tang and Lin, 2018): 3x3 residual networks that keep their resolution."""

from tcresnet.backend import keras
from tcresnet.models.blocks import Size, Tensor, as_image, batch_norm, conv, global_average, relu


def res8(shape: tuple[int, int], classes: int, *, width: int, pool_stride: Size) -> keras.Model:
    features = keras.Input(shape, name="features")
    x = _conv_relu(as_image(features), width, 1, "stem")
    x = keras.layers.AveragePooling2D((4, 3), pool_stride, name="stem_pool")(x)
    for block in range(3):
        x = _block(x, (1, 1), f"block{block + 1}")
    return keras.Model(features, _head(x, classes))


def res15(shape: tuple[int, int], classes: int, *, width: int) -> keras.Model:
    features = keras.Input(shape, name="features")
    x = _conv_relu(as_image(features), width, 1, "stem")
    dilations = [2 ** (index // 3) for index in range(13)]
    for block in range(6):
        x = _block(x, (dilations[2 * block], dilations[2 * block + 1]), f"block{block + 1}")
    x = _bn(_conv_relu(x, width, dilations[-1], "last"), "last")
    return keras.Model(features, _head(x, classes))


def _block(x: Tensor, dilations: tuple[int, int], name: str) -> Tensor:
    width = x.shape[-1]
    residual = _bn(_conv_relu(x, width, dilations[0], f"{name}_a"), f"{name}_a")
    residual = _conv_relu(residual, width, dilations[1], f"{name}_b")
    return _bn(keras.layers.Add(name=f"{name}_add")([residual, x]), name)


def _head(x: Tensor, classes: int) -> Tensor:
    return keras.layers.Dense(classes, use_bias=False, name="logits")(global_average(x))


def _conv_relu(x: Tensor, width: int, dilation: int, name: str) -> Tensor:
    return relu(conv(x, width, 3, 1, name, dilation_rate=dilation), name)


def _bn(x: Tensor, name: str) -> Tensor:
    return batch_norm(x, name, 0.997, center=False, scale=False)
