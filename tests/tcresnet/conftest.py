import pytest

from tcresnet.data.clips import DataSource
from tcresnet.data.load import load_dataset


@pytest.fixture(scope="session")
def demo():
    return load_dataset(DataSource())
