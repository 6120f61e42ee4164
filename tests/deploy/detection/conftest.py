import pytest

from tests.deploy.detection.tones import tone_file


@pytest.fixture(scope="session")
def tflite(tmp_path_factory):
    path = tmp_path_factory.mktemp("tones") / "tones.tflite"
    path.write_bytes(tone_file())
    return path
