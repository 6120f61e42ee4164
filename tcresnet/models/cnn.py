"""CNN-1 and CNN-2 (after Sainath and Parada, 2015), as the TC-ResNet authors built them."""

from tcresnet.backend import keras
from tcresnet.models.blocks import Size, Tensor, as_image, conv, relu


def cnn_1(shape: tuple[int, int], classes: int) -> keras.Model:
    features = keras.Input(shape, name="features")
    x = _convolve(as_image(features), 64, (20, 8), 1, "stem")
    x = keras.layers.MaxPooling2D((1, 3), name="stem_pool")(x)
    x = keras.layers.Flatten(name="flatten")(_convolve(x, 64, (10, 4), 1, "block1"))
    x = _linear(_linear(x, 32, "dense1"), 128, "dense2")
    return keras.Model(features, _linear(x, classes, "logits"))


def cnn_2(shape: tuple[int, int], classes: int) -> keras.Model:
    features = keras.Input(shape, name="features")
    # The kernel spans the clip, whatever its length.
    x = _convolve(as_image(features), 186, (shape[0], 8), (1, 4), "stem")
    x = _linear(keras.layers.Flatten(name="flatten")(x), 32, "dense1")
    for name in ("dense2", "dense3"):
        x = _dropout(_linear(x, 128, name), name)
    return keras.Model(features, _linear(x, classes, "logits"))


def _convolve(x: Tensor, width: int, size: Size, stride: Size, name: str) -> Tensor:
    x = conv(x, width, size, stride, name, padding="valid", kernel_initializer=_initializer())
    return _dropout(relu(x, name), name)


def _linear(x: Tensor, width: int, name: str) -> Tensor:
    layer = keras.layers.Dense(width, use_bias=False, kernel_initializer=_initializer(), name=name)
    return layer(x)


def _dropout(x: Tensor, name: str) -> Tensor:
    return keras.layers.Dropout(0.5, name=f"{name}_dropout")(x)


def _initializer() -> keras.Initializer:
    # One for each layer: an initializer that is used twice draws the same numbers twice.
    return keras.initializers.TruncatedNormal(stddev=0.01)
