"""DS-CNN (Zhang et al., 2017): depthwise-separable 2D convolutions."""

from collections.abc import Sequence

from tcresnet.backend import keras
from tcresnet.models.blocks import (
    Size,
    Tensor,
    as_image,
    batch_norm,
    conv,
    depthwise,
    global_average,
    relu,
)


def ds_cnn(
    shape: tuple[int, int], classes: int, *, width: int, stem_stride: Size, strides: Sequence[int]
) -> keras.Model:
    """One block for each of `strides`."""
    features = keras.Input(shape, name="features")
    x = conv(as_image(features), width, (10, 4), stem_stride, "stem", use_bias=True)
    x = _bn_relu(x, "stem")
    for index, stride in enumerate(strides, start=1):
        spatial, pointwise = f"block{index}_depthwise", f"block{index}_pointwise"
        x = _bn_relu(depthwise(x, 3, stride, spatial, use_bias=True), spatial)
        x = _bn_relu(conv(x, width, 1, 1, pointwise, use_bias=True), pointwise)
    return keras.Model(features, keras.layers.Dense(classes, name="logits")(global_average(x)))


def _bn_relu(x: Tensor, name: str) -> Tensor:
    return relu(batch_norm(x, name, 0.96, scale=False), name)
