"""Run on the rig, or on the phone or emulator that $TCBENCH_TEST_SERIAL names."""

import hashlib
import json
import os
import subprocess
import sys

import pytest

from tests.rig.models import write_model

pytestmark = pytest.mark.rig
REAL_SERIAL = os.environ.get("TCBENCH_TEST_SERIAL")


@pytest.fixture(params=["real"] if REAL_SERIAL else ["adb-shell", "adb server"])
def phone(request):
    """Runs `tcbench COMMAND ... --json` on the phone, and returns the records."""

    def run_outside(*arguments):
        command = [sys.executable, "-m", "tcbench", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)

    serial, tcbench = REAL_SERIAL, run_outside
    if not REAL_SERIAL:
        rig = request.getfixturevalue("rig")
        serial = rig.start_adb_server() if request.param == "adb server" else rig.address
        tcbench = rig.tcbench

    def run(command, *arguments):
        device = [serial] if command == "devices" else ["--device", serial]
        done = tcbench(command, *arguments, *device, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_fifty_runs_on_the_core_that_devices_names(phone, model):
    [info] = phone("devices")
    [record] = phone("device-latency", model)
    assert (record["runs"], record["core"], record["kind"]) == (50, info["core"], "phone")
    assert info["core"] in info["clusters"][0]["cores"]
    assert record["min_us"] <= record["mean_us"]
    assert record["sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    assert "instructions" not in record


def test_a_50_mb_model(phone, tmp_path):
    path = write_model(tmp_path / "large.tflite", width=2500, outputs=5000, rows=1)
    [record] = phone("device-latency", path)
    assert record["bytes"] > 50_000_000
    assert record["runs"] == 50


def test_file_names_stay_text(phone, tmp_path):
    names = ["a b", 'it\'s "it"', "$(exit 1)`exit 1`", "x;exit 1,7", "모델"]
    paths = [write_model(tmp_path / f"{n}.tflite", width=64 + i) for i, n in enumerate(names)]
    assert [record["model"] for record in phone("device-latency", *paths)] == names


def test_rounds_operators_and_peak_memory(phone, model):
    options = ["--rounds=3", "--runs=7", "--core=big", "--no-xnnpack", "--operators"]
    [record] = phone("device-latency", model, *options, "--peak-memory")
    assert (record["runs"], len(record["round_means_us"]), record["delegate"]) == (7, 3, "none")
    assert record["interval_us"][0] <= record["mean_us"] <= record["interval_us"][1]
    assert [operator["type"] for operator in record["operators"]] == ["FULLY_CONNECTED"]
    assert record["peak_memory_mb"] > 1
