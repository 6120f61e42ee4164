"""Loads a stored Keras model."""

import importlib
from pathlib import Path

from tcresnet.backend import keras
from tcresnet.errors import InputError


def load_model(path: Path, *, trust: str | None = None) -> keras.Model:
    if trust:
        importlib.import_module(trust)
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:
        raise InputError(f"Cannot load {path}: {error}") from error
