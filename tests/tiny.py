"""A model that compiles and trains in moments, as a user's own: `--model tests.tiny:build`."""

from tcresnet.backend import keras

NAME = "tests.tiny:build"
FOLDER = "tests.tiny-build"


def build(shape, classes, width=8):
    layers = keras.layers
    features = keras.Input(shape)
    x = layers.ReLU()(layers.BatchNormalization()(layers.Conv1D(width, 5, 4)(features)))
    x = layers.Dropout(0.1)(layers.Flatten()(x))
    return keras.Model(features, layers.Dense(classes)(x))


def wider(shape, classes):
    return build(shape, classes, width=12)
