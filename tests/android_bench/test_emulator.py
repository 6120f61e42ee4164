import json

import pytest

import android_bench
from android_bench.emulator import install
from tests.rig.models import write_model


def count(*paths, **options):
    records = android_bench.measure(paths, "cortex-a53", android_bench.Options(**options))
    assert all(record.mean_us is None for record in records)
    return [record.instructions for record in records]


@pytest.mark.rig
def test_counts_repeat_and_follow_the_work(emulator, tmp_path):
    one, two = (write_model(tmp_path / f"{n}.tflite", width=256, inputs=n) for n in (1, 2))
    step = write_model(tmp_path / "int8 $tep 모델.tflite", dtype="int8", inputs=3)
    tiny = write_model(tmp_path / "tiny.tflite", width=1, outputs=1, rows=1)
    first = count(one, two, step, tiny)
    assert count(step, two, one) == pytest.approx(first[2::-1], rel=0.002)
    assert first[1] == pytest.approx(2 * first[0], rel=0.02)
    # A NEON instruction makes four multiply-adds, and a good kernel does little else.
    assert 1 < first[0] / (16 * 256 * 64 / 4) < 3
    assert first[3] < 2000  # Python's call alone takes more
    assert count(one, xnnpack=False) != pytest.approx(first[:1], rel=0.02)


@pytest.mark.rig
def test_the_gate_fails_a_model_made_5_percent_heavier(emulator, cli, tmp_path):
    path, baseline = write_model(tmp_path / "net.tflite", width=400), tmp_path / "counts.json"
    command = ["device-latency", path, "--device", "cortex-a53"]
    table = cli(*command, "--out", baseline).stdout
    assert "Instructions" in table
    assert "(ms)" not in table
    gate = [*command, "--baseline", baseline, "--max-regression", "2%", "--json"]
    assert cli(*gate).exit_code == 0
    write_model(path, width=420)
    failed = cli(*gate)
    assert failed.exit_code == 1
    assert "by more than 2%: net (+" in failed.stderr
    assert "mean_us" not in json.loads(failed.stdout)[0]


def test_another_system_is_told_what_is_needed(monkeypatch, tmp_path, model):
    monkeypatch.setenv("TCBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(install, "is_debian_12", lambda: False)
    with pytest.raises(android_bench.DeviceError, match=r"needs Debian 12.*container"):
        count(model)
