"""Traces a model on one clip, and charges each operation to the layer that made it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from tcresnet.backend import keras, tf
from tcresnet.profiling.operations import Cost, operation_costs, total
from tcresnet.profiling.records import LayerProfile


def count_weights(weights: Iterable[keras.Variable]) -> int:
    return sum(math.prod(weight.shape) for weight in weights)


def profile_layers(model: keras.Model) -> list[LayerProfile]:
    """A row for each layer, and for each `keras.ops` call between layers."""
    layers = [step for step in model.operations if not isinstance(step, keras.layers.InputLayer)]
    clip = tf.TensorSpec((1, *model.input_shape[1:]), model.inputs[0].dtype)
    with _scoped(layers) as shapes:
        infer = tf.function(lambda x: model(x, training=False), autograph=False)
        graph = infer.get_concrete_function(clip).graph
    costs: defaultdict[str | None, list[Cost]] = defaultdict(list)
    for name, cost in operation_costs(graph).items():
        costs[next((part for part in name.split("/") if part in shapes), None)].append(cost)
    rows = []
    for index, layer in enumerate(layers):
        params = count_weights(getattr(layer, "weights", ()))
        described = (layer.name, type(layer).__name__, shapes[_scope(index)], params)
        rows.append(_row(*described, total(costs[_scope(index)])))
    if (rest := total(costs[None])) != Cost():
        rows.append(_row("(between layers)", "", (), 0, rest))
    return rows


def _row(
    name: str, kind: str, shape: tuple[int | None, ...], params: int, cost: Cost
) -> LayerProfile:
    return LayerProfile(name=name, type=kind, output_shape=shape, params=params, **cost._asdict())


def _scope(index: int) -> str:
    return f"profiled-layer-{index}-"


@contextmanager
def _scoped(layers: list[keras.Operation]) -> Iterator[dict[str, tuple[int | None, ...]]]:
    """Run each layer under a name scope of ours, and collect its output shape by that scope.

    Keras's own scopes cannot be told apart: a second call of "dense" is scoped "dense_1".
    """
    shapes: dict[str, tuple[int | None, ...]] = {}

    def scoped(call: Any, scope: str) -> Any:
        def scoped_call(*args: Any, **kwargs: Any) -> Any:
            # A trailing slash enters the scope as it is named, however often that happens.
            with tf.name_scope(f"{scope}/"):
                outputs = call(*args, **kwargs)
            shapes[scope] = tuple(keras.tree.flatten(outputs)[0].shape[1:])
            return outputs

        return scoped_call

    with ExitStack() as patches:
        for index, layer in enumerate(layers):
            patches.enter_context(patch.dict(vars(layer), call=scoped(layer.call, _scope(index))))
            # With a GPU, a recurrent layer would be one opaque cuDNN operation.
            for part in ("forward_layer", "backward_layer"):
                if hasattr(recurrent := getattr(layer, part, layer), "use_cudnn"):
                    patches.enter_context(patch.dict(vars(recurrent), use_cudnn=False))
        yield shapes
