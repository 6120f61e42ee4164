"""TENet (Li et al., 2020): inverted bottlenecks that convolve over time alone."""

from tcresnet.backend import keras
from tcresnet.models.blocks import Tensor, batch_norm, conv, depthwise, global_average, relu

STAGES = 3
EXPANSION = 3


def tenet(shape: tuple[int, int], classes: int, *, width: int, stage_blocks: int) -> keras.Model:
    features = keras.Input(shape, name="features")
    x = relu(_bn(conv(features, width, 3, 1, "stem"), "stem"), "stem")
    for index in range(STAGES * stage_blocks):
        x = _bottleneck(x, 1 if index % stage_blocks else 2, f"block{index + 1}")
    x = keras.layers.Dropout(0.5, name="dropout")(global_average(x))
    return keras.Model(features, keras.layers.Dense(classes, use_bias=False, name="logits")(x))


def _bottleneck(x: Tensor, stride: int, name: str) -> Tensor:
    width, shortcut = x.shape[-1], x
    if stride > 1:
        shortcut = _bn(conv(x, width, 1, stride, f"{name}_shortcut"), f"{name}_shortcut")
    expand, temporal, project = f"{name}_expand", f"{name}_depthwise", f"{name}_project"
    x = relu(_bn(conv(x, EXPANSION * width, 1, 1, expand), expand), expand)
    x = relu(_bn(depthwise(x, 9, stride, temporal), temporal), temporal)
    x = _bn(conv(x, width, 1, 1, project), project)
    return keras.layers.Add(name=f"{name}_add")([x, shortcut])


def _bn(x: Tensor, name: str) -> Tensor:
    return batch_norm(x, name, 0.99)
