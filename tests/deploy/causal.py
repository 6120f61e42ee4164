"""The form of model that streams: TC-ResNet8 with no padding of time."""

from tcresnet.backend import keras


def causal_tc_resnet(channels, classes, *, widths=(16, 24, 32, 48), kernel=9, head_steps=4):
    frames = head_steps
    for _ in widths[1:]:
        frames = 2 * (frames + kernel - 2) + kernel  # back through a block's two convolutions
    features = keras.Input((frames + 2, channels))
    x = keras.layers.ReLU()(_conv_bn(features, widths[0], 3, 1))
    for width in widths[1:]:
        branch = keras.layers.ReLU()(_conv_bn(x, width, kernel, 2))
        branch = _conv_bn(branch, width, kernel, 1)
        shortcut = keras.layers.Cropping1D((3 * (kernel - 1), 0))(x)
        shortcut = keras.layers.ReLU()(_conv_bn(shortcut, width, 1, 2))
        x = keras.layers.ReLU()(keras.layers.Add()([branch, shortcut]))
    x = keras.layers.Dropout(0.5)(keras.layers.GlobalAveragePooling1D()(x))
    return keras.Model(features, keras.layers.Dense(classes, use_bias=False)(x))


def _conv_bn(x, width, size, stride):
    x = keras.layers.Conv1D(width, size, stride, "valid", use_bias=False)(x)
    return keras.layers.BatchNormalization(momentum=0.9)(x)
