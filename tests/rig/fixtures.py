"""Fixtures for any test folder: `from tests.rig.fixtures import rig  # noqa: F401`."""

import os

import pytest

from android_bench.cache import cache_folder
from android_bench.emulator import install
from tests.rig import build
from tests.rig.phone import Rig


def _require(obstacle):
    if obstacle and os.environ.get("TCBENCH_REQUIRE_RIG") == "1":
        pytest.fail(f"TCBENCH_REQUIRE_RIG is set, but {obstacle}", pytrace=False)
    if obstacle:
        pytest.skip(obstacle)


def new_rig(**options):
    """For `with new_rig() as rig:`. Skips the test where the rig cannot run."""
    _require(build.obstacle())
    build.build()
    return Rig(**options)


@pytest.fixture
def rig():
    """A fresh phone: `rig.tcbench("device-latency", path, "--device", rig.address, "--json")`."""
    with new_rig() as started:
        yield started


@pytest.fixture
def emulator():
    """Makes `--device cortex-a53` use the copy that stays cached between test runs."""
    _require(install.obstacle())
    link = cache_folder(install.FOLDER_NAME)
    cached = install.install(build.CACHE / install.FOLDER_NAME)
    if not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(cached)


@pytest.fixture(autouse=True)
def no_real_phones(monkeypatch):
    """Fails a test that would look for a phone from this process, and so outside the rig."""

    def refuse(*_):
        pytest.fail("Tests reach phones only through the rig: use rig.tcbench(...)")

    monkeypatch.setattr("android_bench.transports.discovery.server_devices", refuse)
