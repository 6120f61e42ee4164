"""Builds an entry's model once before its seeds start, so that a mistake shows at once."""

import hashlib
import json
from typing import Any

from tcresnet.profiling import ModelProfile, profile_model
from tcresnet.training.fine_tuning import inherit_weights
from tcresnet.training.jobs import Entry
from tcresnet.training.trainer import seeded_model

# These differ from one build to the next, or from one Keras release to the next.
_INCIDENTAL = {"name", "keras_history", "shared_object_id", "module", "dtype", "seed"}


def inspect_entry(entry: Entry) -> tuple[ModelProfile, str]:
    """The model's cost, and a digest of its layers."""
    model = seeded_model(entry.experiment, seed=0)
    if entry.parent:
        inherit_weights(model, entry.experiment, entry.parent)
    is_own = entry.experiment.own_module
    layers = [
        (type(layer).__name__, _essentials(layer.get_config()) if is_own else None)
        for layer in model.operations
    ]
    shapes = [tuple(weight.shape) for weight in model.weights]
    digest = hashlib.sha256(json.dumps([layers, shapes], default=lambda _: None).encode())
    return profile_model(model, entry.name), digest.hexdigest()


def _essentials(config: Any) -> Any:
    if isinstance(config, dict):
        return {
            key: _essentials(value)
            for key, value in config.items()
            if key not in _INCIDENTAL and not key.endswith("put_layers")
        }
    return list(map(_essentials, config)) if isinstance(config, list | tuple) else config
