"""TC-ResNet (Choi et al., 2019): the MFCCs are channels, and convolution runs over time alone."""

from collections.abc import Sequence

from tcresnet.backend import keras


def tc_resnet(shape: tuple[int, int], classes: int, *, widths: Sequence[int]) -> keras.Model:
    features = keras.Input(shape, name="features")
    x = keras.layers.ReLU(name="stem_relu")(_conv_bn(features, widths[0], 3, 1, "stem"))
    for index, width in enumerate(widths[1:], start=1):
        x = _block(x, width, f"block{index}")
    x = keras.layers.GlobalAveragePooling1D(name="pool")(x)
    x = keras.layers.Dropout(0.5, name="dropout")(x)
    return keras.Model(features, keras.layers.Dense(classes, use_bias=False, name="logits")(x))


def _block(x: keras.KerasTensor, width: int, name: str) -> keras.KerasTensor:
    shortcut, stride = x, 1
    if width != x.shape[-1]:
        stride = 2
        shortcut = _conv_bn(x, width, 1, stride, f"{name}_shortcut")
        shortcut = keras.layers.ReLU(name=f"{name}_shortcut_relu")(shortcut)
    x = keras.layers.ReLU(name=f"{name}_a_relu")(_conv_bn(x, width, 9, stride, f"{name}_a"))
    x = keras.layers.Add(name=f"{name}_add")([_conv_bn(x, width, 9, 1, f"{name}_b"), shortcut])
    return keras.layers.ReLU(name=f"{name}_relu")(x)


def _conv_bn(
    x: keras.KerasTensor, width: int, size: int, stride: int, name: str
) -> keras.KerasTensor:
    x = keras.layers.Conv1D(width, size, stride, "same", use_bias=False, name=f"{name}_conv")(x)
    return keras.layers.BatchNormalization(momentum=0.997, name=f"{name}_bn")(x)
