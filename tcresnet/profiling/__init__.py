"""What a model costs for one clip: parameters, multiply-accumulates and FLOPs."""

from typing import TYPE_CHECKING

from tcresnet.profiling.records import LayerProfile, ModelProfile

if TYPE_CHECKING:
    from tcresnet.backend import keras

__all__ = ["LayerProfile", "ModelProfile", "profile_model"]


def profile_model(model: "keras.Model", name: str) -> ModelProfile:
    """Count a model from `build_model` or from a run. Only this call imports TensorFlow."""
    from tcresnet.profiling.layers import count_weights, profile_layers

    layers = profile_layers(model)
    return ModelProfile(
        model=name,
        input_shape=model.input_shape[1:],
        classes=model.output_shape[-1],
        params=count_weights(model.weights),
        trainable_params=count_weights(model.trainable_weights),
        macs=sum(layer.macs for layer in layers),
        flops=sum(layer.flops for layer in layers),
        added_flops=sum(layer.added_flops for layer in layers),
        uncounted=sorted({operation for layer in layers for operation in layer.uncounted}),
        layers=layers,
    )
