"""TC-ResNet-lite: a deep, narrow stack of separable convolutions over time, sized for int8.

Widths are multiples of 16, which fill the tiles of XNNPACK's Cortex-A53 kernels. The stem sees one
frame at a time: on held-out speakers that beat a stem that strides through time.
"""

from collections.abc import Sequence

from tcresnet.backend import keras
from tcresnet.models.blocks import Tensor, batch_norm, conv, depthwise, global_average, relu

_MOMENTUM = 0.98


def tc_resnet_lite(
    shape: tuple[int, int],
    classes: int,
    *,
    blocks: Sequence[tuple[int, int, int]],
    padding: str = "same",
) -> keras.Model:
    """Each block is a width, a kernel size and a stride.

    With "valid" padding the model is causal, and can be exported as a streaming step.
    """
    features = keras.Input(shape, name="features")
    x = conv(features, blocks[0][0], 1, 1, "stem")
    x = relu(batch_norm(x, "stem", _MOMENTUM), "stem")
    for index, block in enumerate(blocks, start=1):
        x = _block(x, *block, padding, f"block{index}")
    x = keras.layers.Dropout(0.1, name="dropout")(global_average(x))
    return keras.Model(features, keras.layers.Dense(classes, name="logits")(x))


def _block(x: Tensor, width: int, size: int, stride: int, padding: str, name: str) -> Tensor:
    y = depthwise(x, size, stride, f"{name}_depthwise", padding=padding)
    y = batch_norm(conv(y, width, 1, 1, name), name, _MOMENTUM)
    if stride == 1 and width == x.shape[-1]:
        if padding == "valid":  # keep the newest steps, which the branch ends on
            x = keras.layers.Cropping1D((size - 1, 0), name=f"{name}_crop")(x)
        y = keras.layers.Add(name=f"{name}_add")([y, x])
    return relu(y, name)
