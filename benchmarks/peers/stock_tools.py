"""Jobs on a trained TC-ResNet, with Keras and `tf.signal`.

python -m benchmarks.peers.stock_tools JOB PATH...
"""

import io
import sys
from contextlib import redirect_stdout
from pathlib import Path

import keras
import numpy as np
import soundfile
import tensorflow as tf

from tcresnet.features.settings import FeatureSettings

MFCC = FeatureSettings()


def features(audio: tf.Tensor, settings: FeatureSettings = MFCC) -> tf.Tensor:
    spectrum = tf.signal.stft(audio, settings.window, settings.hop, settings.fft_size)
    power = tf.math.real(spectrum * tf.math.conj(spectrum))
    bins = settings.fft_size // 2 + 1
    mel = tf.signal.linear_to_mel_weight_matrix(settings.mel_bands, bins, 16000, 80.0, 7600.0)
    log_mel = tf.math.log(tf.tensordot(power, mel, 1) + 1e-6)
    if settings.kind == "log-mel":
        return log_mel
    return tf.signal.mfccs_from_log_mel_spectrograms(log_mel)[..., : settings.coefficients]


def predict(model: Path, *files: Path) -> np.ndarray:
    clips = [soundfile.read(file, 16000, dtype="float32", fill_value=0)[0] for file in files]
    data = tf.data.Dataset.from_tensor_slices(np.stack(clips)).batch(100).map(features)
    return keras.saving.load_model(model).predict(data, verbose=0).argmax(axis=1)


def evaluate(model: Path, corpus: Path) -> np.ndarray:
    names = (corpus / "testing_list.txt").read_text().split()
    return predict(model, *(corpus / name for name in names))


def detect(model: Path, recording: Path) -> np.ndarray:
    """The scores of a second's window every 80 ms; frames are computed once."""
    frames = features(soundfile.read(recording, dtype="float32")[0])
    windows = tf.signal.frame(frames, 98, 8, axis=0)
    return keras.saving.load_model(model).predict(windows, batch_size=256, verbose=0)


def export(model: Path, out: Path) -> None:
    """Conversion alone; tcbench also checks the file, scores it and chooses its threshold."""
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.saving.load_model(model))
    with redirect_stdout(io.StringIO()):  # Keras lists every captured variable
        out.write_bytes(converter.convert())


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
