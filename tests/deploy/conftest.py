import shutil

import pytest

import tcbench
from tcresnet.backend import keras
from tcresnet.data.demo import demo_folder
from tests.rig.fixtures import emulator, rig  # noqa: F401


@pytest.fixture(autouse=True)
def seeded_weights():
    keras.utils.set_random_seed(0)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A seed's folder: TC-ResNet8 after a short run on a copy of the demo corpus. Read-only."""
    folder = tmp_path_factory.mktemp("trained")
    shutil.copytree(demo_folder(), folder / "corpus")
    tcbench.train(folder / "corpus", folder / "out", seeds=1, steps=200, workers=1)
    return folder / "out" / "tc-resnet8" / "seed-00"


@pytest.fixture
def run_folder(trained, tmp_path):
    """A copy of that run to write into."""
    return shutil.copytree(trained, tmp_path / "out" / "tc-resnet8" / "seed-00")
