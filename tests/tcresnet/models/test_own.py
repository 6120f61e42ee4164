import re
import sys
import textwrap
import uuid
from pathlib import Path

import numpy as np
import pytest

from tcresnet.errors import InputError
from tcresnet.models.registry import build_model, model_spec
from tcresnet.profiling import profile_model

HEADER = """\
import keras
from keras import layers as L

def net(shape, *tail):
    return keras.Sequential([keras.Input(shape), L.GlobalAveragePooling1D(), *tail])

def build(shape, classes):
"""
DOUBLE = """
{}
class Double(L.Layer):
    def call(self, x):
        return 2 * x
return net(shape, Double(), L.Dense(classes))
"""
SUBCLASS = """
@keras.saving.register_keras_serializable()
class Net(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = L.Dense(5)
    def call(self, x):
        return self.dense(keras.ops.mean(x, axis=1))
return Net()
"""


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes a module in a package under the current folder, and returns its name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(source):
        package = tmp_path / f"nets_{uuid.uuid4().hex}"
        package.mkdir()
        (package / "mine.py").write_text(source)
        return f"{package.name}.mine"

    return write


@pytest.fixture
def build(write_module):
    def build_from(body):
        module = write_module(HEADER + textwrap.indent(body, "    "))
        return build_model(model_spec(f"{module}:build"), (98, 40), 5)

    return build_from


def test_the_documented_example_builds(write_module):
    page = (Path(__file__).parents[3] / "docs" / "models.md").read_text()
    (example,) = re.findall(r"```python\n(# my_models.py.*?)```", page, re.DOTALL)
    model = build_model(model_spec(f"{write_module(example)}:tiny"), (98, 40), 12)
    assert profile_model(model, "tiny").macs == 49 * 5 * 40 * 32 + 25 * 5 * 32 * 48 + 48 * 12


@pytest.mark.parametrize(
    "body",
    [
        "return net(shape, L.Dense(classes))",
        "return keras.Sequential([L.GlobalAveragePooling1D(), L.Dense(classes)])",
        "x = keras.Input(shape, name='x')\n"
        "return keras.Model({'x': x}, [L.Dense(classes)(keras.ops.mean(x, axis=1))])",
        DOUBLE.format("@keras.saving.register_keras_serializable()"),
        SUBCLASS,
    ],
)
def test_every_style_of_keras_model_is_taken(build, body):
    model = build(body)
    assert model(np.zeros((2, 98, 40))).shape == (2, 5)
    profile = profile_model(model, "mine")
    assert (profile.params, profile.macs, profile.uncounted) == (205, 200, ())


@pytest.mark.parametrize(
    "tail",
    [
        "L.Dense(classes, activation='softmax')",
        "L.Dense(classes), L.Softmax()",
        "L.Dense(classes), L.Activation('softmax')",
    ],
)
def test_a_last_softmax_is_taken_off(build, tail):
    model = build(f"return net(shape, {tail})")
    clips = np.random.default_rng(0).normal(size=(2, 98, 40))
    kernel, bias = model.get_weights()
    np.testing.assert_allclose(model(clips), clips.mean(axis=1) @ kernel + bias, atol=1e-5)
    assert "softmax" not in model.to_json().lower()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "must return a Keras 3 model, but returned None"),
        ("return 1 / 0", r"mine.py, line 8\): ZeroDivisionError"),
        ("return (", "Cannot import .* SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return net(shape, L.Dense(12))", r"output of shape \(None, 5\), but has \(None, 12\)"),
        ("return net((49, 10), L.Dense(classes))", r"input of shape \(None, 98, 40\)"),
        ("return keras.Sequential([L.Conv2D(4, 3)])", "cannot take input of shape"),
        ("return net(shape, L.Dense(classes, activation='sigmoid'))", "needs logits"),
        ("return net(shape, L.Dense(classes), L.Softmax(), L.Flatten())", "needs logits"),
        ("return net(shape, L.Dense(classes), L.Lambda(keras.ops.log))", "NaN"),
        ("return net(shape, L.Dense(classes), L.Lambda(lambda x: x))", "Replace Lambda"),
        (DOUBLE.format("").replace("Double", "Twice"), "register_keras_serializable"),
    ],
)
def test_a_model_that_would_fail_later_is_refused_now(build, body, message):
    with pytest.raises(InputError, match=message):
        build(body)


def test_a_missing_module_or_function_is_named(write_module):
    module = write_module("def build(shape, classes): ...")
    with pytest.raises(InputError, match=r"no function 'biuld'\. Did you mean 'build'"):
        build_model(model_spec(f"{module}:biuld"), (98, 40), 5)
    with pytest.raises(InputError, match="No module named 'absent'"):
        build_model(model_spec("absent.nets:build"), (98, 40), 5)


@pytest.mark.parametrize(
    "name",
    ["nets/tiny.py:build", "tiny.py:build", "tiny.py", "tiny:", ":build", ".tiny:f", "a:b:c"],
)
def test_a_malformed_name_gets_an_example(name):
    with pytest.raises(InputError, match=r"write nets\.tiny:build"):
        model_spec(name)
