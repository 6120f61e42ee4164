"""Every built-in model by name. Looking one up imports no TensorFlow; building it does."""

import importlib
from typing import Any

from tcresnet.errors import InputError
from tcresnet.models.spec import Builder, ModelSpec
from tcresnet.settings import suggestion


def _builder(family: str, **preset: Any) -> Builder:
    def build(shape: tuple[int, int], classes: int) -> Any:
        module = importlib.import_module(f"tcresnet.models.{family}")
        return getattr(module, family)(shape, classes, **preset)

    return build


MODELS = {
    spec.name: spec
    for spec in [
        ModelSpec("tc-resnet8", "TC-ResNet", _builder("tc_resnet", widths=(16, 24, 32, 48))),
        ModelSpec("tc-resnet8-1.5", "TC-ResNet", _builder("tc_resnet", widths=(24, 36, 48, 72))),
    ]
}


def model_spec(name: str) -> ModelSpec:
    if name not in MODELS:
        raise InputError(f"Unknown model {name!r}. {suggestion(name, MODELS)}")
    return MODELS[name]
