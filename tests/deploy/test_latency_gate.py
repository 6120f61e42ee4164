"""The project's own gate, against its committed counts."""

import subprocess
from pathlib import Path

import pytest

from deploy.untrained import CLASSES, disturbed
from tcresnet.features.settings import FeatureSettings
from tcresnet.models.registry import MODELS, build_model
from tests.deploy.files import export_model

ROOT = Path(__file__).parents[2]


@pytest.mark.rig
@pytest.mark.skipif(
    not (ROOT / ".venv").is_dir(), reason="the script runs the .venv of `make venv`"
)
@pytest.mark.parametrize(("channels", "status"), [(40, 0), (56, 1)])
def test_ci_fails_when_an_export_does_5_percent_more_work(emulator, tmp_path, channels, status):
    """Sixteen more input channels add 75,264 MACs to TC-ResNet8's 1,522,560."""
    model = disturbed(build_model(MODELS["tc-resnet8"], (98, channels), CLASSES))
    path = tmp_path / "tc-resnet8.tflite"
    path.write_bytes(export_model(model, FeatureSettings(coefficients=channels))[0].content)
    done = subprocess.run([ROOT / ".ci/latency-gate", path], capture_output=True, text=True)
    assert (done.returncode, "by more than 2%: tc-resnet8" in done.stderr) == (status, bool(status))
